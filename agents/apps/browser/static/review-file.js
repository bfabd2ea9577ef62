// The start of the one-file review page, which holds its replay and its review.

import { address, followAddress } from "./address.js";
import { costliestOf, Review } from "./review.js";

const saved = JSON.parse(document.getElementById("data").textContent);
const savedDeals = saved.replay.deals;
const savedReview = {
  ...saved.review,
  finished_deals: savedDeals.filter((deal) => deal.ledger).length,
};

// It opens at the move that the text names, but at the person's own if the person was reviewed.
const reviewedSeats = saved.review.seats.map(({ seat }) => seat);
const personsSeat = reviewedSeats.find((seat) => saved.replay.players[seat] === null);
const firstMistake = costliestOf(
  saved.review.moves.filter(({ seat }) => seat === (personsSeat ?? seat)),
);
const firstSeat = personsSeat ?? firstMistake?.seat ?? reviewedSeats[0];

followAddress((signal) => {
  const wanted = address.deal ?? firstMistake?.deal;
  const replay = {
    ...saved.replay,
    deal_numbers: savedDeals.map((deal) => deal.number),
    deals: [savedDeals.find((deal) => deal.number === wanted) ?? savedDeals[0]],
  };
  const page = { felt: document.getElementById("felt"), side: document.getElementById("side") };
  new Review(page, replay, { review: () => savedReview }, { signal, firstSeat });
  scrollTo(0, 0);
});
