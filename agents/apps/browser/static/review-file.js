// The start of the one-file review page, which holds its replay and its review.

import { costliestOf, Review } from "./review.js";

const saved = JSON.parse(document.getElementById("data").textContent);
const savedDeals = saved.replay.deals;

const savedSource = {
  replay: (number) => ({
    ...saved.replay,
    deal_numbers: savedDeals.map((deal) => deal.number),
    deals: savedDeals.filter((deal) => deal.number === number),
  }),
  review: () => ({
    ...saved.review,
    finished_deals: savedDeals.filter((deal) => deal.ledger).length,
  }),
};

const page = { felt: document.getElementById("felt"), side: document.getElementById("side") };
// It opens at the move that the text names, but at the person's own if the person was reviewed.
const reviewedSeats = saved.review.seats.map(({ seat }) => seat);
const personsSeat = reviewedSeats.find((seat) => saved.replay.players[seat] === null);
const firstMistake = costliestOf(
  saved.review.moves.filter(({ seat }) => seat === (personsSeat ?? seat)),
);
const firstSeat = personsSeat ?? firstMistake?.seat ?? reviewedSeats[0];
const savedView = new Review(page, savedSource, { seat: firstSeat });
savedView.open(savedSource.replay(firstMistake?.deal ?? savedDeals[0].number));
