"""RLlib's contract. No Ray is started."""

import copy

import pytest
import torch
from helpers import positions
from ray.rllib.core.rl_module import RLModuleSpec
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

import fantan_agents
from fantan_agents.rllib import FanTanMultiAgentEnv, MaskedModule, ModulePolicy
from fantan_env import Rules


class Lowest(torch.nn.Module):
    def forward(self, observations):
        return -torch.arange(53.0).repeat(len(observations), 1), torch.zeros(len(observations))


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_its_own_check_and_a_whole_game():
    env = FanTanMultiAgentEnv({"players": 3, "render_mode": "ansi"})
    check_multiagent_environments(env)
    (seen, _), ended = env.reset(seed=0), {"__all__": False}
    while not ended["__all__"]:
        actions = {agent: one["action_mask"].argmax() for agent, one in seen.items()}
        seen, rewards, ended, _, _ = env.step(actions)
    assert [rewards[agent] for agent in sorted(rewards)] == env.env.game.returns()
    assert "won the deal" in env.render()


def test_copies_are_dealt_different_cards():
    env = FanTanMultiAgentEnv()
    assert len({str(copy.deepcopy(env).reset()[0]) for _ in range(4)}) == 4


def test_our_network_is_a_module_that_plays_as_it_does():
    env = FanTanMultiAgentEnv()
    spaces = env.observation_spaces["player_0"], env.action_spaces["player_0"]
    settings = {"network": fantan_agents.ArmNetwork}
    module = RLModuleSpec(MaskedModule, *spaces, model_config=settings).build()
    with torch.no_grad():
        for weights in module.parameters():
            weights.normal_(0, 0.2, generator=torch.Generator().manual_seed(weights.numel()))
    turns = positions(Rules(), tables=8)
    actions = ModulePolicy(module).act_batch(*turns)
    # Arms that look alike tie, and the two may break a tie differently.
    chances = fantan_agents.load(module.network, sample=True).probabilities(*turns)
    assert (chances.max(1) - chances.min(1, where=turns[1] > 0, initial=1) > 0.1).any()
    assert chances[range(len(actions)), actions] == pytest.approx(chances.max(1), abs=1e-4)


def test_a_module_is_masked_and_scored():
    env = FanTanMultiAgentEnv()
    spaces = env.observation_spaces["player_0"], env.action_spaces["player_0"]
    module = RLModuleSpec(MaskedModule, *spaces, model_config={"network": Lowest}).build()
    policies = ModulePolicy(module), lambda seen: seen["action_mask"].argmax()
    ours, plain = (fantan_agents.evaluate(one, deals=10).chips for one in policies)
    assert ours == plain
