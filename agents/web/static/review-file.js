// The start of the one-file review page, which holds its replay and its review.

import { costliestOf, Review, seatOfThePerson } from "./review.js";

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
const reviewedSeat = saved.review.seats.length === 1 ? saved.review.seats[0].seat : null;
const savedView = new Review(page, savedSource, { seat: reviewedSeat });
const firstSeat = reviewedSeat ?? seatOfThePerson(saved.replay);
const firstMistake = costliestOf(saved.review.moves.filter((move) => move.seat === firstSeat));
savedView.open(savedSource.replay(firstMistake?.deal ?? savedDeals[0].number));
