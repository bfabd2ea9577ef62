"""`fantan check`."""

import argparse
import tempfile
from pathlib import Path

from fantan_env import Rules
from fantan_env.settings import setting_types

from ..apps.contests.api import LOGS, hold
from ..apps.contests.deals import STAND_IN
from ..apps.contests.entries import entry_at
from ..apps.contests.standings import as_seen
from ..players.programs.process import Limits
from ..support.console import printable
from . import flags

_LINES_SHOWN, _WIDEST = 15, 200
# By the kind of fault: what to try in Python, and in a program that speaks the protocol itself.
_ADVICE = {
    "start": (
        "Mend that, and check again. Code outside act runs when the file is loaded, so keep it "
        'quick, and put any test of your own under `if __name__ == "__main__":`.',
        "After each move message, print one line and flush it. Do not wait for the input to end.",
    ),
    "late": (
        "Look for a loop that never ends or a sleep, or do less for each move.",
        "Look for a loop that never ends, and flush the output after each reply.",
    ),
    "illegal": (
        'Return a whole number whose place in observation["action_mask"] is 1. '
        'rules.action("7h") gives the number of a card.',
        "Print one of the message's legal moves, and only in reply to a move message. Print "
        "anything else to stderr.",
    ),
    "crashed": (
        "Mend the line that is named, and do not call exit. It is asked even if it must pass.",
        "Keep reading lines until the input ends, and pass over types that you do not need.",
    ),
    "memory": ("Look for a list or a cache that keeps growing.",) * 2,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("entry", type=Path, metavar="ENTRY", help="NAME.py, or the entry's folder")
    add("--deals", type=int, default=20, metavar="N", help="deals to play (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="N", help="chooses the shuffles (default: 0)")
    flags.add_settings(parser.add_argument_group("limits"), Limits, without=["max_faults"])
    flags.add_rules(parser, without=["series_to"])


def run(arguments: argparse.Namespace) -> int:
    entry, rules = entry_at(arguments.entry), Rules(**flags.given_rules(arguments))
    limits = Limits(max_faults=1, **flags.given(arguments, setting_types(Limits)))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        options = {"against": STAND_IN, "seed": arguments.seed}
        standings = hold([entry], rules, limits, arguments.deals, Path(folder), **options)
        printed = b"".join(log.read_bytes() for log in Path(folder, LOGS).iterdir())
    (row,), lines = standings.document["standings"], []
    if printed:
        last = printed.decode(errors="replace").splitlines()[-_LINES_SHOWN:]
        lines += _quoted("The last that it printed:", [line[:_WIDEST] for line in last])
    for fault in row["fault_details"]:
        if record := fault["record"]:
            lines += _quoted("The record, which `fantan replay` reads:", record.splitlines())
            lines += _quoted("It had been asked to move here:", as_seen(record).splitlines())
        lines.append(f"{entry.name} is not ready: {fault['message']}")
        lines.append(_ADVICE.get(fault["kind"], _ADVICE["crashed"])[not entry.is_python])
    if not row["faults"]:
        lines.append(f"{entry.name} is ready: it played {row['deals']} deals without a fault.")
    print("\n".join(map(printable, lines)))
    return row["faults"]


def _quoted(heading: str, lines: list[str]) -> list[str]:
    return [heading, *(f"    {line}".rstrip() for line in lines), ""]
