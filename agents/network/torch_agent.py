"""A policy that torch runs, as a player."""

from typing import Any

import numpy as np
import torch

from fantan_env.arrays import Array
from fantan_env.errors import PolicyError
from fantan_env.notation import PASS
from fantan_env.observation.reading import recalled
from fantan_env.rules import Rules

from .agent import SoftmaxAgent
from .inputs import NOBODY, choices_of
from .torch_generators import seeded_torch

ILLEGAL = -1e9  # a logit; finite, so that an illegal choice adds 0 to the entropy, not NaN
_ROWS_AT_ONCE = 2048


class TorchAgent(SoftmaxAgent):
    """Its actor has the `rules` that it trained under, `read(tables)`, and `log_probabilities`."""

    def __init__(self, rules: Rules, actor: Any, *, sample: bool = False) -> None:
        super().__init__(rules, sample=sample)
        self._actor = actor

    def logits(self, observations: Array, masks: Array) -> Array:
        allowed = masks != 0
        if not self._actor.rules.voluntary_pass:  # It never learned when to pass.
            allowed[:, PASS] &= ~allowed[:, :PASS].any(axis=1)
        logits = np.where(allowed, 0.0, -np.inf)
        open_rows = np.flatnonzero(allowed.sum(axis=1) > 1)
        for start in range(0, len(open_rows), _ROWS_AT_ONCE):
            rows = open_rows[start : start + _ROWS_AT_ONCE]
            tables = recalled(self.rules, observations[rows])
            if not self._actor.rules.series_to:  # Nor did it ever see a score.
                tables["scores"] = 0
            choices = choices_of(self.rules, tables)
            with torch.no_grad(), seeded_torch(0):
                inputs = map(torch.from_numpy, (self._actor.read(tables), choices))
                logs = self._actor.log_probabilities(*inputs).numpy()
            for row in rows[np.isnan(logs).any(axis=1)][:1]:
                raise PolicyError(f"{self.name} gave a NaN", int(row))
            row, choice = (choices != NOBODY).nonzero()
            logits[rows[row], choices[row, choice]] += logs[row, choice]
        return logits
