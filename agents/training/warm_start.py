"""`init`: a warm start from another network, so that a run begins as strong as that one is."""

import dataclasses
from typing import Any

import numpy as np
import torch

from fantan_env.errors import FanTanError

from ..agent import Player
from ..network.actor import Actor
from ..network.agent import NetworkAgent
from ..network.checkpoint import check_rules
from ..network.inputs import NOBODY
from .envs import TrainingEnv

_SHAPE_OF_THE_GAME = ("players", "ranks", "start_rank", "suits")
_POSITIONS = 4096


def warm_start(source: Player, actor: Actor, tables: TrainingEnv) -> None:
    wanted = actor.architecture
    without_beliefs = dataclasses.replace(wanted, beliefs=False)
    fitting = (wanted, without_beliefs) if wanted.kind == "arms" else (wanted,)
    if not isinstance(source, NetworkAgent) or source.model.architecture not in fitting:
        raise FanTanError(f"init needs a network with {wanted}, which {source.name} is not")
    trained, rules = source.model.rules, actor.rules
    others = tuple(name for name in vars(rules) if name not in _SHAPE_OF_THE_GAME)
    check_rules(source.name, trained, rules, ignoring=others)
    # The tables are on the CPU, and not every device has the float64 that fitting the pass needs.
    device = next(actor.parameters()).device
    actor.cpu().adopt(source.model)
    if rules.series_to and not trained.series_to:
        _ignore_scores(actor, tables)
    if rules.voluntary_pass and not trained.voluntary_pass:
        _rank_the_pass_second(actor, tables)
    actor.to(device)


@torch.no_grad()
def _ignore_scores(actor: Actor, tables: TrainingEnv) -> None:
    """The weights on the series' scores only ever met zeros, so they are still random."""
    unscored = tables.positions().tables[:1].copy()
    scored = unscored.copy()
    unscored["scores"], scored["scores"] = 0, np.arange(scored["scores"].shape[1])
    columns = np.flatnonzero(actor.read(scored) != actor.read(unscored))
    # The table's features come last, in the first layer of either kind of network.
    first_layer: Any = next(iter(actor.layers.values()))
    first_layer.weight[:, columns - actor.read(scored).shape[1]] = 0


@torch.no_grad()
def _rank_the_pass_second(actor: Actor, tables: TrainingEnv) -> None:
    """Set the untrained pass just below the best card: tried now and then, but not preferred."""
    head: Any = list(actor.layers.values())[-1]
    inputs: list[torch.Tensor] = []
    head.weight[-1], head.bias[-1] = 0, 0
    hook = head.register_forward_pre_hook(lambda layer, given: inputs.append(given[0]))
    leads, seen = [], tables.reset()
    for _ in range(-(-_POSITIONS // tables.num_envs)):
        legal = torch.from_numpy(seen["choices"] != NOBODY)
        logs = actor(
            torch.from_numpy(seen["features"]),
            legal | torch.eye(legal.shape[1], dtype=torch.bool)[-1],
        )
        best = logs[:, :-1].max(1)
        leads.append(best.values - logs[:, -1])
        seen = tables.step(best.indices.numpy())[0]  # type: ignore[assignment]
    hook.remove()
    context, lead = torch.cat(inputs).double(), torch.cat(leads).double()
    context = torch.nn.functional.pad(context, (0, 1), value=1.0)
    ridge = context.T @ context + torch.eye(context.shape[1])
    fit = torch.linalg.solve(ridge, context.T @ lead)
    head.weight[-1] = fit[:-1]
    head.bias[-1] = fit[-1] - (context @ fit - lead).quantile(0.998)
