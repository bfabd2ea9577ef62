"""What happens around the updates: logging, validating, choosing the best, and saving."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from time import monotonic as clock
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from fantan_env.errors import FanTanError

from ..agent import Agent
from ..evaluation.metrics import headline
from ..loading import load
from ..network.checkpoint import check_rules
from ..network.custom import ModuleActor, ModuleAgent
from ..network.seeding import seeded_torch
from ..runs import checkpoint_path, checkpoints_of
from ..statistics import estimate
from . import validation
from .actor import Actor
from .critic import Critic
from .folder import Progress, RunFolder
from .own_critic import OwnCritic
from .plan import Plan
from .ppo import SeatPPO
from .starting import start_from
from .tables import PracticeTables

Row = dict[str, float]

_SECONDS_BETWEEN_SAVES, _SECONDS_BETWEEN_CURVES = 30, 60
_ENDLESS = 2**62


class Trainer:
    """Making one checks the whole plan, and writes nothing. `start` or `restore` comes next."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self.config = plan, plan.config
        self.folder: RunFolder | None = None
        self.progress = Progress()
        self.metrics: list[Row] = []
        config, own, opponents = plan.config, plan.objects, plan.opponents()
        self._yardsticks = opponents or [load(validation.YARDSTICK, rules=config.rules)]
        with seeded_torch(config.seed):
            self._actor: Any = (
                ModuleActor(own["network"], config.rules, config.samples)
                if "network" in own
                else Actor(config.rules, config.architecture, config.samples)
            )
        self._tables = PracticeTables(config, self._actor, opponents)
        with seeded_torch(config.seed + 1):
            trial = self._tables.positions()
            critic = OwnCritic(own["critic"], trial) if "critic" in own else Critic(config)
        self.model = SeatPPO(self.config, self._tables, self._actor, critic)
        self._pool: list[Agent] = []
        self._best: Any = None

    @property
    def best(self) -> Agent:
        return self._best or self._actor.agent()

    def start(self) -> None:
        source = self._plan.source() if self.config.init else None
        if isinstance(source, ModuleAgent) and isinstance(self._actor, ModuleActor):
            # Which of its weights other rules would newly use, only its author knows.
            check_rules(source.name, source.model.rules, self.config.rules, ignoring=("reward",))
            self._actor.adopt(source.model)
        elif source and isinstance(self._actor, Actor):
            start_from(source, self._actor, self._tables)
        elif source:
            raise FanTanError(f"init needs a run of {self._actor.name}, which {source.name} is not")
        self._warm_up()

    def restore(self, folder: RunFolder) -> None:
        """Take up a folder's run where it was last saved."""
        self.folder, (self.progress, tensors) = folder, folder.recover()
        self.metrics = folder.read_metrics()
        if not tensors:
            return self.start()
        # Past every deal that any table has had, however many tables there were.
        self._tables.episodes[:] = int(tensors.pop("episodes").max())
        self.model.policy.load_tensors(tensors)
        self.model.updates, self.model.num_timesteps = self.progress.updates, self.progress.steps
        network, best_steps = self._plan.objects.get("network"), self.progress.best_steps
        if self.config.pool_share:
            paths = checkpoints_of(folder.path)
            self._pool = [load(path, network=network, sample=True) for path in paths]
        if best_steps is not None:
            self._best = load(checkpoint_path(folder.path, best_steps), network=network)
        return self._warm_up()

    def run(self, callbacks: list[BaseCallback], watchers: list[Callable[[Row], Any]]) -> None:
        """Train until the end, or until a callback or a watcher returns False, and save."""
        if self.progress.finished:
            return self._draw()
        self._save()
        self._drawn_at = self.progress.seconds
        self._started = clock() - self.progress.seconds
        self._prepare_update()
        self.model.after_update = lambda measured: self._after_update(measured, watchers)
        to_go = max(1, self.config.steps - self.progress.steps) if self.config.steps else _ENDLESS
        try:
            self.model.learn(to_go, callbacks, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            if self.model.settled:
                self._save()
            if self.model.settled and isinstance(error, Exception):
                with contextlib.suppress(FanTanError):  # A faulty opponent spoils validation too.
                    self._stop_early()
            raise
        finally:
            self.model.after_update = None  # A cycle, which would keep the buffers alive.
        self._stop_early()
        return self._draw()

    def _warm_up(self) -> None:
        """Compile while the clock is stopped, and score the network that the run begins with."""
        self._score = float(
            validation.values(self.config, self._actor.agent(), self._yardsticks).mean()
        )

    def _prepare_update(self) -> None:
        self.model.set_progress(self._done())
        if self.config.self_play and self.config.pool_share and self._pool:
            draws = np.random.default_rng([self.config.seed, self.progress.updates])
            self._tables.seat_rival(self._pool[draws.integers(len(self._pool))])

    def _after_update(self, measured: Row, watchers: list[Callable[[Row], Any]]) -> bool:
        config, progress, model = self.config, self.progress, self.model
        if not math.isfinite(measured["loss"]) or not model.policy.is_finite():
            raise FanTanError(
                f"the loss is not a number at update {progress.updates + 1}; the last checkpoint "
                "is untouched. A lower learning_rate may help"
            )
        was_due = int(self._done() * config.checkpoints)
        progress.updates, progress.steps = model.updates, model.num_timesteps
        progress.seconds = clock() - self._started
        progress.finished = self._done() >= 1
        is_due = int(self._done() * config.checkpoints) > was_due
        if is_due:
            self._checkpoint()
        counts = {"update": progress.updates, "steps": progress.steps, "seconds": progress.seconds}
        row = counts | measured | {"validation": self._score}
        self.metrics.append(row)
        if self.folder:
            self.folder.append_metrics(row)
        if is_due or progress.seconds - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save()
        model.settled = True
        if is_due and progress.seconds - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            self._draw()
        model.dump_logs(progress.updates)
        self._prepare_update()
        answers = [watch(dict(row)) for watch in watchers]
        return not progress.finished and all(one is None or bool(one) for one in answers)

    def _stop_early(self) -> None:
        """Save, and then keep the newest weights as a checkpoint outside the schedule."""
        progress = self.progress
        if not progress.finished:
            self._save()
            if progress.steps > max((point["steps"] for point in progress.validation), default=0):
                self._checkpoint()
                self._save()

    def _done(self) -> float:
        return self.config.progress(self.progress.steps, self.progress.seconds)

    def _checkpoint(self) -> None:
        config, progress, player = self.config, self.progress, self._actor.agent()
        values = validation.values(config, player, self._yardsticks)
        is_best = self._best is None or not validation.is_clearly_worse(
            config,
            validation.lead_head_to_head(config, player, self._best)
            if config.self_play
            else values - validation.values(config, self._best, self._yardsticks),
        )
        if self.folder:
            self.folder.add_checkpoint(player.model, progress.steps)
        if is_best:
            self._best, progress.best_steps = player, progress.steps
        if config.pool_share:
            self._pool.append(self._actor.agent(sample=True))

        score, metric = estimate(values), headline(config.rules)
        against = validation.YARDSTICK if config.self_play else config.opponents
        point = {"steps": progress.steps, "seconds": progress.seconds, "against": against}
        progress.validation.append(point | {"metric": metric} | dataclasses.asdict(score))
        self._score = score.mean
        self.model.logger.record(f"validation/{metric}", score.mean)

    def _save(self) -> None:
        self._saved_at = self.progress.seconds
        if self.folder:
            episodes = {"episodes": torch.from_numpy(self._tables.episodes)}
            self.folder.save(self.progress, self.model.policy.tensors() | episodes)

    def _draw(self) -> None:
        self._drawn_at = self.progress.seconds
        if self.folder:
            self.folder.draw(self.progress)
