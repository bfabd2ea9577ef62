"""What it took to get a text agent's moves."""

import dataclasses
from typing import NamedTuple

_MOST_EXAMPLES, _EXAMPLE_CHARACTERS = 3, 200


class Answer(NamedTuple):
    """One move."""

    action: int
    illegal: int = 0  # replies before it
    fallback: bool = False
    example: str = ""  # the start of the last illegal reply


@dataclasses.dataclass
class Replies:
    """How a text agent's replies went.

    Attributes:
        moves: Turns on which it had a choice.
        illegal: Replies that gave no legal move.
        fallbacks: Moves that the fallback made, because the tries ran out.
        examples: How the first few illegal replies began.
    """

    moves: int = 0
    illegal: int = 0
    fallbacks: int = 0
    examples: list[str] = dataclasses.field(default_factory=list)

    @property
    def calls(self) -> int:
        """Prompts that were answered."""
        return self.moves - self.fallbacks + self.illegal

    def count(self, answer: Answer) -> None:
        self.moves += 1
        self.illegal += answer.illegal
        self.fallbacks += answer.fallback
        is_new = answer.illegal and answer.example not in self.examples
        if is_new and len(self.examples) < _MOST_EXAMPLES:
            self.examples.append(answer.example)


def excerpt(reply: object) -> str:
    """The start of a reply, as text that can be written to any file."""
    text = reply if isinstance(reply, str) else repr(reply)
    return text[:_EXAMPLE_CHARACTERS].encode(errors="replace").decode()
