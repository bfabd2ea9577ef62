"""Networks with random weights, and what they make of a position."""

import numpy as np

from fantan_agents.network.forward import score_choices
from fantan_agents.network.model import Architecture, Model
from fantan_env.compile.jit import compiled
from fantan_env.core.state import pack
from fantan_env.game.game import table_of

_score_choices = compiled(score_choices)


def random_model(rules, kind="arms", width=24, beliefs=False):
    architecture = Architecture(kind, width, history=True, beliefs=beliefs)
    draws, tensors = np.random.default_rng(0), {}
    for layer, (inputs, outputs) in architecture.layers(rules).items():
        tensors[f"{layer}.weight"] = 0.2 * draws.standard_normal((outputs, inputs), np.float32)
        tensors[f"{layer}.bias"] = 0.2 * draws.standard_normal(outputs, np.float32)
    return Model(rules, architecture, tensors)


def scored(agent, game):
    net = agent.new_net()
    legal = sum(1 << action for action in game.legal_actions())
    _score_choices(pack(game.rules), net, table_of(game)[0], legal)
    return net


def logits_by_action(agent, game):
    net = scored(agent, game)
    return {
        int(a): float(logit) for a, logit in zip(net.choices, net.logits, strict=True) if a >= 0
    }
