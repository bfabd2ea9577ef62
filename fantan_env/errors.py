"""The errors that bad input raises, and the checks that many modules share."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral


class FanTanError(ValueError):
    """Bad input. The message names the cause, and nothing has been changed."""


class MalformedError(FanTanError):
    """Text or an action that cannot be read as a card, a deal or a record."""


class IllegalMoveError(FanTanError):
    """A well-formed move that the rules do not allow in this position."""


class PolicyError(FanTanError):
    """A supplied policy raised, or gave an action that cannot be played."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row  # of the batch that it was asked about
        self.record: str | None = None  # of the game so far, if it was seated at a table


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Word a complaint about an unknown name, with the nearest known one."""
    known = list(known)
    nearest = get_close_matches(str(name).lower(), known, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"
    return f"unknown {kind} {name!r}; {hint}"


def needs_extra(what: str, extra: str, missing: object) -> str:
    """Word a complaint about a missing library, with how to install it."""
    return (
        f"{what} needs the {extra} extra ({missing} is missing). "
        f'In the Fan Tan checkout, run: pip install ".[{extra}]"'
    )


def one_of(kind: str, name: object, known: Iterable[str]) -> str:
    """Return `name` in lower case if it is among `known`."""
    known = list(known)
    if not isinstance(name, str) or name.lower() not in known:
        raise FanTanError(unknown(kind, name, known))
    return name.lower()


def true_or_false(name: str, value: object) -> bool:
    """Return `value` as a bool if it equals one."""
    if value not in (True, False):
        raise FanTanError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an int if it is a whole number from `low` to `high`."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if low <= number and (high is None or number <= high):
            return number
    span = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise FanTanError(f"{name} must be a whole number {span}, not {value!r}")
