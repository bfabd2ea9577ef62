"""The training loop: learn, log, and at intervals validate and save."""

import dataclasses
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from fantan_env.errors import FanTanError

from ..agent import Agent
from ..evaluation.statistics import headline
from ..files import write_atomically
from ..loading import load, split_agents
from ..network.agent import NetworkAgent
from ..network.checkpoint import load_model, save_model
from ..runs import checkpoint_path, checkpoints_of
from . import validation
from .config import Config
from .curve import draw_curve
from .folder import CURVE, Progress, RunFolder
from .ppo import SeatPPO
from .tables import PracticeTables

_SECONDS_BETWEEN_SAVES = 30


class Trainer:
    """Making one checks the whole config, and writes nothing."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.progress = Progress()
        names = [validation.YARDSTICK] if config.self_play else split_agents(config.opponents)
        self._yardsticks = [load(name, rules=config.rules) for name in names]
        self._tables = PracticeTables(config, [] if config.self_play else self._yardsticks)
        self._ppo = SeatPPO(config, self._tables)
        if config.init:
            self._start_from(load(config.init, rules=config.rules))
        self._pool: list[Agent] = []
        # Compile now, while the clock is stopped.
        self._tables.reset()
        validation.score(
            dataclasses.replace(config, validation_deals=2), self._player(), self._yardsticks
        )

    def run(
        self,
        folder: RunFolder,
        report: Callable[[Progress, dict[str, float]], None],
        stop: Callable[[], bool],
    ) -> None:
        """Train until the end, or until told to stop. `restore` must come first."""
        config, progress = self.config, self.progress
        started = time.monotonic() - progress.seconds
        saved_at = progress.seconds
        while not progress.finished and not stop():
            row = self._update()
            progress.seconds = row["seconds"] = time.monotonic() - started
            folder.append_metrics(row)
            done = config.progress(progress.steps, progress.seconds)
            progress.finished = done >= 1
            is_due = progress.finished or done * config.checkpoints >= len(progress.validation) + 1
            if is_due:
                self._checkpoint(folder)
            if is_due or progress.seconds - saved_at > _SECONDS_BETWEEN_SAVES:
                folder.save(progress, self._state())
                saved_at = progress.seconds
            report(progress, row)
        if not progress.finished:
            if progress.steps and not checkpoint_path(folder.path, progress.steps).exists():
                self._checkpoint(folder)
            folder.save(progress, self._state())

    def restore(self, folder: RunFolder) -> None:
        """Take up a folder's run where it was last saved, which for a new one is the start."""
        self.progress, tensors = folder.recover()
        if not tensors:
            return
        self._tables.episodes[:] = tensors.pop("episodes")
        self._ppo.load_tensors(tensors)
        self._pool = [self._rival(path) for path in checkpoints_of(folder.path)]

    def _update(self) -> dict[str, float]:
        config, progress = self.config, self.progress
        draws = np.random.default_rng([config.seed, progress.updates])
        torch.manual_seed(int(draws.integers(2**63)))
        if config.self_play and config.pool_share and self._pool:
            self._tables.seat_rival(self._pool[draws.integers(len(self._pool))])
        measured = self._ppo.learn_once(config.progress(progress.steps, progress.seconds))
        if not math.isfinite(measured["loss"]) or not self._ppo.weights_are_finite():
            raise FanTanError(
                f"the loss is not a number at update {progress.updates + 1}; the last checkpoint "
                "is untouched. A lower learning_rate may help"
            )
        progress.updates += 1
        progress.steps += config.tables * config.rollout
        return {"update": progress.updates, "steps": progress.steps, "seconds": 0} | measured

    def _checkpoint(self, folder: RunFolder) -> None:
        config, progress, player = self.config, self.progress, self._player()
        path = checkpoint_path(folder.path, progress.steps)
        save_model(path, player.model, progress.steps)
        self._pool.append(self._rival(path))

        score = validation.score(config, player, self._yardsticks)
        against = validation.YARDSTICK if config.self_play else config.opponents
        point = {"steps": progress.steps, "seconds": progress.seconds, "against": against}
        progress.validation.append(
            point | {"metric": headline(config.rules)} | dataclasses.asdict(score)
        )
        write_atomically(folder.path / CURVE, draw_curve(progress.validation))
        if progress.best_steps is not None:
            best = load(checkpoint_path(folder.path, progress.best_steps), rules=config.rules)
            table = [best] if config.self_play else self._yardsticks
            if validation.is_clearly_worse(config, player, best, table):
                return
        progress.best_steps = progress.steps

    def _player(self) -> NetworkAgent:
        return NetworkAgent(self.config.rules, self._ppo.policy.actor.export())

    def _rival(self, path: Path) -> Agent:
        return NetworkAgent(self.config.rules, load_model(path), sample=True)

    def _state(self) -> dict[str, Tensor]:
        return self._ppo.tensors() | {"episodes": torch.from_numpy(self._tables.episodes)}

    def _start_from(self, agent: Agent) -> None:
        wanted = self.config.architecture
        if not isinstance(agent, NetworkAgent) or agent.model.architecture != wanted:
            raise FanTanError(f"init needs a network with {wanted}, which {agent.name} is not")
        self._ppo.policy.actor.adopt(agent.model)
