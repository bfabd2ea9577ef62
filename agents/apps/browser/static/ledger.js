// The accounts of a finished deal.

import { seatBadge } from "./cards.js";
import { html } from "./dom.js";
import { signed } from "./figures.js";
import { counted, listed, seatName, seatWithin } from "./words.js";

export function ledgerHeading(ledger, players) {
  const names = ledger.starred.map((seat) => seatName(players, seat));
  const verb = names.length > 1 || names[0] === "You" ? "win" : "wins";
  const prize = ledger.series_winners.length ? "series" : "deal";
  return `${listed(names)} ${verb} the ${prize}`;
}

export function ledgerTable(ledger, players, setting) {
  const series = Boolean(setting.series_to);
  const columns = [
    setting.has_chips && ["Net chips", (seat) => signed(seat.chips)],
    setting.has_chips && series && ["Total chips", (seat) => signed(seat.total_chips)],
    setting.about_points && ["Points", (seat) => seat.points],
    series && ["Total points", (seat) => seat.total_points],
  ].filter(Boolean);

  const item = ({ chips, reason, other }) => {
    const way = chips < 0 ? "to" : "from";
    const party = other === null ? "" : ` (${way} ${seatWithin(players, other)})`;
    return html("span", {}, `${reason}${party} `, html("b", {}, signed(chips)));
  };
  const rows = ledger.seats.map((seat, number) => {
    const name = players[number] || seatName(players, number);
    const who = html("div.who", { title: name }, seatBadge(number), html("span.agent", {}, name));
    const items = setting.has_chips ? seat.items.map(item) : `${counted(seat.cards, "card")} left`;
    const figures = columns.map(([, cell]) => html("td", {}, cell(seat)));
    return html(
      ledger.starred.includes(number) ? "tbody.won" : "tbody",
      {},
      html("tr", {}, html("th", { scope: "rowgroup" }, who), figures),
      html("tr", {}, html("td.items", { colspan: 1 + columns.length }, items)),
    );
  });
  const headings = ["Player", ...columns.map(([heading]) => heading)];
  return html(
    "table.ledger",
    {},
    html("caption", {}, setting.has_chips && "Payments are in chips. ", setting.about_points),
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        headings.map((text) => html("th", { scope: "col" }, text)),
      ),
    ),
    rows,
  );
}
