// The accounts of a finished deal.

import { seatBadge } from "./cards.js";
import { html } from "./dom.js";
import { counted, seatName, signed } from "./words.js";

export function ledgerHeading(ledger, players) {
  const names = ledger.starred.map((seat) => seatName(players, seat));
  const verb = names.length > 1 || names[0] === "You" ? "win" : "wins";
  const prize = ledger.series_winners.length ? "series" : "deal";
  return `${new Intl.ListFormat("en-GB").format(names)} ${verb} the ${prize}`;
}

export function ledgerTable(ledger, players, setting) {
  const series = Boolean(setting.series_to);
  const columns = [
    setting.has_chips && ["Chips", (seat) => signed(seat.chips)],
    setting.has_chips && series && ["All deals", (seat) => signed(seat.total_chips)],
    setting.counts_points && ["Points", (seat) => seat.points],
    series && ["Total", (seat) => seat.total_points],
  ].filter(Boolean);

  const item = ({ chips, reason, other }) => {
    const party = other === null ? "" : ` (${chips < 0 ? "to" : "from"} seat ${other})`;
    return html("span", {}, `${reason}${party} `, html("b", {}, signed(chips)));
  };
  const rows = ledger.seats.map((seat, number) => {
    const who = html(
      "div.who",
      {},
      seatBadge(number),
      players[number] || seatName(players, number),
    );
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
