"""Who pays whom in a deal, and why. Every amount comes from the rules core."""

import dataclasses
from collections.abc import Iterator

from ..core import chips
from ..core.state import NOBODY, Table, pack
from ..notation import counted
from ..rules import Rules

POT = -1  # as a payer or a payee


@dataclasses.dataclass(frozen=True)
class Payment:
    """Chips that change hands. `payer` and `payee` are seats, or `POT`."""

    payer: int
    payee: int
    chips: int
    reason: str
    is_fine: bool = False  # and so unseen until the deal is settled


def payments_at(rules: Rules, table: Table) -> list[Payment]:
    finished = table.winner != NOBODY
    paid = []
    for seat in range(rules.players):
        amounts = chips.pot_payments(pack(rules), table, seat)
        ante, short_hand, passes, fines, cards_left = map(int, amounts)
        paid += [
            Payment(seat, POT, ante, "ante"),
            Payment(seat, POT, short_hand, "short hand"),
            Payment(seat, POT, passes, counted(table.passes[seat], "pass")),
        ]
        if finished:
            chosen = counted(table.fined_passes[seat], "voluntary pass")
            paid += [
                Payment(seat, POT, fines, f"rest of the fine for {chosen}", is_fine=True),
                Payment(seat, POT, cards_left, f"{counted(table.hand_sizes[seat], 'card')} left"),
            ]
    if finished:
        pot = sum(payment.chips for payment in paid)
        paid += _seven_fines(rules, table)
        paid.append(Payment(POT, int(table.winner), pot, "first out"))
    return [payment for payment in paid if payment.chips]


def _seven_fines(rules: Rules, table: Table) -> Iterator[Payment]:
    for offender in range(rules.players):
        for claimant in range(rules.players):
            amount = int(chips.seven_fines(pack(rules), table, offender, claimant))
            times = counted(table.sevens_withheld[offender, claimant], "time")
            reason = f"blocked by a withheld {rules.start_rank}, {times}"
            yield Payment(offender, claimant, amount, reason, is_fine=True)
