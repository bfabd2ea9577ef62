"""Moves that come one at a time, and what it took to get them."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

_MOST_EXAMPLES = 3


class Answer(NamedTuple):
    """One move, with a note of the tries that failed."""

    action: int
    illegal: int = 0  # replies before it
    fallback: bool = False
    example: str = ""  # the start of the last illegal reply
    cut_off: int = 0  # illegal replies that ran into the token limit
    token_limit: str = ""  # which limit that was


@dataclasses.dataclass
class Replies:
    """How a text agent's replies went.

    Attributes:
        moves: Turns on which it had a choice.
        illegal: Replies that gave no legal move.
        fallbacks: Moves that the fallback made, because the tries ran out.
        examples: How the first few illegal replies began.
        cut_off: How many of the illegal replies ran into the token limit.
        token_limit: That limit, such as `max_tokens=200`, if any reply ran into it.
    """

    moves: int = 0
    illegal: int = 0
    fallbacks: int = 0
    examples: list[str] = dataclasses.field(default_factory=list)
    cut_off: int = 0
    token_limit: str = ""

    @classmethod
    def of(cls, answers: Iterable[Answer]) -> "Replies":
        replies = cls()
        for answer in answers:
            replies.count(answer)
        return replies

    @property
    def calls(self) -> int:
        """Prompts that were answered."""
        return self.moves - self.fallbacks + self.illegal

    def since(self, before: "Replies", action: int) -> Answer:
        """How the one move went that has been counted since then."""
        illegal, cut_off = self.illegal - before.illegal, self.cut_off - before.cut_off
        fallback, example = self.fallbacks > before.fallbacks, "".join(self.examples[-1:])
        return Answer(action, illegal, fallback, example, cut_off, self.token_limit * bool(cut_off))

    def count(self, answer: Answer) -> None:
        self.moves += 1
        self.illegal += answer.illegal
        self.fallbacks += answer.fallback
        self.cut_off += answer.cut_off
        self.token_limit = self.token_limit or answer.token_limit
        is_new = answer.illegal and answer.example not in self.examples
        if is_new and len(self.examples) < _MOST_EXAMPLES:
            self.examples.append(answer.example)
