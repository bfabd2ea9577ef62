"""Networks with random weights, and what they make of a position."""

import torch

from fantan_agents.network.forward import score_choices
from fantan_agents.network.model import Architecture
from fantan_agents.training.actor import Actor
from fantan_env.compile.jit import compiled
from fantan_env.core.state import pack
from fantan_env.game.game import table_of

_score_choices = compiled(score_choices)


def random_actor(rules, kind="arms", width=24, beliefs=False):
    torch.manual_seed(0)
    actor = Actor(rules, Architecture(kind, width, history=True, beliefs=beliefs))
    for weights in actor.parameters():
        torch.nn.init.normal_(weights, std=0.2)
    return actor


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
