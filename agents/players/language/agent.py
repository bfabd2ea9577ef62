"""`TextAgent`: a player that is sent a prompt, and replies in words."""

import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

import numpy as np

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError, IllegalMoveError, PolicyError, one_of, whole_number
from fantan_env.observation.layout import Observation
from fantan_env.render.describe import describe, describe_rules
from fantan_env.rules import Rules, resolve_rules

from ...agent import Player
from ...support.answers import Answer, Replies
from ...support.seeding import borrowed_generators
from ...support.user_code import blamed
from ..bots import BOTS, Bot
from .stated_move import move_in

PROMPT = """You are playing the card game Fan Tan, also called Sevens.

{rules}

{position}

Choose one of the legal moves. End your reply with "Move:" and that move."""
STOP = "stop"

_AGAIN = "{prompt}\n\nYour last try failed: {fault}. Reply with exactly one of: {legal}"
_MOST_TRIES, _MOST_AT_ONCE = 100, 256
_EXAMPLE_CHARACTERS = 200


class Unfinished(NamedTuple):
    """A reply that the server stopped, at a token limit or for another cause. It makes no move."""

    text: str
    token_limit: str = ""

    @property
    def fault(self) -> str:
        cause = f"the token limit ({self.token_limit})" if self.token_limit else "the server"
        return f"the reply was cut off by {cause}"


class TextAgent(Player):
    """A player made of `ask(prompt)`, which returns a reply. It plays under any rules.

    It is asked only when it has a choice. A reply must state exactly one move, as in `Move: 7h`.

    Args:
        ask: A function from the prompt to the reply.
        prompt: Text with `{position}` in it, and `{rules}` if you wish; or a function of the
            observation and the rules.
        tries: How many times to ask for one move. Each new try says what was wrong.
        fallback: Who moves when the tries run out: random, greedy or heuristic. Or stop, which
            raises `PolicyError`.
        concurrency: How many threads may call `ask` at once, for different games.
        name: Its name in results. It stands for the model, so saved moves are reused only with it.

    Attributes:
        replies: Counts for this process: `moves`, `calls`, `illegal` replies, those of them
            that were `cut_off`, and `fallbacks`.
    """

    slow = runs_users_code = True
    replies: Replies

    def __init__(
        self,
        ask: Callable[[str], str],
        *,
        prompt: str | Callable[[Observation, Rules], str] = PROMPT,
        tries: int = 3,
        fallback: str = "random",
        concurrency: int = 1,
        name: str | None = None,
        rules: Rules | None = None,
        **rule_keywords: Any,
    ) -> None:
        super().__init__(resolve_rules(rules, rule_keywords))
        if not callable(ask):
            raise FanTanError("ask must be a function from the prompt to the reply")
        if not (callable(prompt) or (isinstance(prompt, str) and "{position}" in prompt)):
            raise FanTanError(
                "prompt must be text with {position} in it, or a function of the observation "
                "and the rules"
            )
        self.ask, self.prompt, self.replies = ask, prompt, Replies()
        self.tries = whole_number("tries", tries, 1, _MOST_TRIES)
        self.fallback = one_of("fallback", fallback, [*BOTS, STOP])
        self.concurrency = whole_number("concurrency", concurrency, 1, _MOST_AT_ONCE)
        self.name = name or getattr(ask, "__name__", None) or type(ask).__name__
        self.version = self.version or name

    def settings(self) -> dict[str, Any]:
        """What a result records of it."""
        prompt = self.prompt
        text = prompt if isinstance(prompt, str) else getattr(prompt, "__name__", "a function")
        return {"prompt": text, "tries": self.tries, "fallback": self.fallback}

    def prompt_for(self, observation: Observation) -> str:
        """What it is first sent in a position."""
        if callable(self.prompt):
            return self.prompt(observation, self.rules)
        stated = self.prompt.replace("{rules}", describe_rules(self.rules))
        return stated.replace("{position}", describe(observation, self.rules))

    def question(self, observation: Array, mask: Array, row: int) -> tuple[str, ...]:
        """Which model is asked in a position, and what. A saved move is good only for these."""
        return str(self.version), self._first_prompt(observation, mask, row)

    def _decide(self, observations: Array, masks: Array, keys: Array) -> Array:
        """An action for each row, with a warning if the fallback has to make one."""
        actions = masks.argmax(1)
        for row, answer in self.answers(observations, masks, keys):
            actions[row] = answer.action
            if answer.fallback:
                limit = f" within the token limit ({answer.token_limit})" if answer.cut_off else ""
                message = f"{self.name} gave no legal move{limit}, so {self.fallback} moved for it"
                warnings.warn(f"{message}; its `replies` count how often", stacklevel=1)
        return actions

    def answers(
        self, observations: Array, masks: Array, keys: Array, notes: object = None
    ) -> Iterator[tuple[int, Answer]]:
        """Each row that offers a choice, as soon as it is answered.

        After a fault no more are asked, but those in hand are still given: they are paid for.
        """
        rows, faults = np.flatnonzero(masks.sum(1) > 1).tolist(), []
        stopped = threading.Event()

        def attempt(row: int) -> tuple[int, Answer | None]:
            try:
                if not stopped.is_set():
                    return row, self._answer(row, observations[row], masks[row], keys[row])
            except BaseException as error:
                faults.append(error)
                stopped.set()
            return row, None

        # These threads are daemons, so Ctrl-C need not wait for a reply.
        threads = min(self.concurrency, len(rows))
        pool = ThreadPool(threads) if threads > 1 else None
        try:
            for row, answer in (pool.imap_unordered if pool else map)(attempt, rows):
                if answer:
                    self.replies.count(answer)
                    yield row, answer
        finally:
            stopped.set()
            if pool:
                pool.terminate()
        if faults:
            raise faults[0]

    def _first_prompt(self, observation: Array, mask: Array, row: int) -> str:
        with blamed(self.name, row):
            return self.prompt_for({"observation": observation.copy(), "action_mask": mask.copy()})

    def _reply_to(self, prompt: str, legal: Collection[str], key: int, row: int) -> object:
        with borrowed_generators(key), blamed(self.name, row):
            return self.ask(prompt)

    def _answer(self, row: int, observation: Array, mask: Array, key: int) -> Answer:
        legal = {self.rules.name(action): action for action in np.flatnonzero(mask).tolist()}
        prompt = first = self._first_prompt(observation, mask, row)
        answer, fault = Answer(action=-1), ""
        for attempt in range(self.tries):
            reply = self._reply_to(prompt, legal, int(key) ^ attempt, row)
            if isinstance(reply, Unfinished):
                fault = reply.fault
                if limit := reply.token_limit:
                    answer = answer._replace(cut_off=answer.cut_off + 1, token_limit=limit)
            else:
                try:
                    return answer._replace(action=legal[move_in(reply, legal)])
                except IllegalMoveError as error:
                    fault = str(error)
            answer = answer._replace(illegal=attempt + 1, example=_excerpt(reply))
            prompt = _AGAIN.format(prompt=first, fault=fault, legal=", ".join(legal))
        if self.fallback == STOP:
            raise PolicyError(f"{self.name} ran out of tries: {fault}", row)
        rows = observation[None], mask[None], np.array([key])
        action = int(Bot(self.rules, self.fallback).decide(*rows)[0])
        return answer._replace(action=action, fallback=True)


def _excerpt(reply: object) -> str:
    """The start of a reply, as text that can be written to any file."""
    reply = reply.text if isinstance(reply, Unfinished) else reply
    text = reply if isinstance(reply, str) else repr(reply)
    return text[:_EXAMPLE_CHARACTERS].encode(errors="replace").decode()
