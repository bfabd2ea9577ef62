"""Any Stable-Baselines3 model as an agent, from either environment; and our network inside one."""

import functools
import pickle
import random
import zipfile

import gymnasium
import numpy as np
import pytest
import torch
from helpers import positions
from sb3_contrib import ARS, QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import fantan_agents
from fantan_agents import ChoicePolicy, evaluate, load
from fantan_agents.sb3 import ArmPolicy, FanTanVecEnv, ModelPolicy
from fantan_env import Choices, FanTanError, Rules

FULL, CHOICE = "fantan_env:FanTan-v0", "fantan_env:FanTanChoice-v0"
ON_POLICY, OFF_POLICY = {"n_steps": 16, "batch_size": 16}, {"buffer_size": 99, "learning_starts": 8}
SETTINGS = {
    PPO: ON_POLICY,
    A2C: {},
    DQN: OFF_POLICY,
    MaskablePPO: ON_POLICY,
    TRPO: ON_POLICY,
    QRDQN: OFF_POLICY | {"policy_kwargs": {"n_quantiles": 4}},
    ARS: {"n_delta": 2, "zero_policy": False},
    RecurrentPPO: ON_POLICY | {"policy_kwargs": {"lstm_hidden_size": 8}, "n_epochs": 1},
}
pytestmark = pytest.mark.filterwarnings("ignore:.*forfeit")


def trained(algorithm, env, policy="MlpPolicy", **more):
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else policy
    model = algorithm(policy, env, seed=0, **SETTINGS[algorithm] | more).learn(16)
    with torch.no_grad():  # So that its moves depend on what it sees.
        for weights in model.policy.parameters():
            weights.normal_(0, 0.2 * (weights.dim() > 1))
    return model


@functools.cache
def real_choices(rules=Rules()):  # noqa: B008
    seen, masks = positions(rules, tables=8)
    return seen[masks.sum(1) > 1], masks[masks.sum(1) > 1]


def name_of(given):
    return getattr(given, "__name__", str(given))


@pytest.mark.filterwarnings("error")
def test_the_choice_view_passes_its_check():
    check_env(gymnasium.make(CHOICE).unwrapped)


@pytest.mark.parametrize("name", [CHOICE, FULL])
@pytest.mark.parametrize("algorithm", [*SETTINGS][:-1], ids=name_of)
def test_a_model_plays_as_it_predicts_in_memory_and_from_its_archive(algorithm, name, tmp_path):
    model, (seen, masks) = trained(algorithm, name), real_choices()
    model.save(path := tmp_path / "model.zip")
    before = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    agents = load(model), load(path, allow_pickle=True)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        torch.get_rng_state().tolist(),
    )
    actions, again = (agent.act_batch(seen, masks) for agent in agents)
    assert (actions == again).all()
    if name == CHOICE:
        picks = model.predict(Choices().observe(seen), deterministic=True)[0]
        assert (actions == Choices().actions(seen, picks)).all()
    else:  # Where its own move is legal, that is the one.
        own = model.predict(seen, deterministic=True)[0]
        assert (actions == own)[masks[np.arange(len(own)), own] != 0].all()
        anything = ModelPolicy(model).act_batch(seen, np.ones_like(masks))
        assert (anything == own).all()


@pytest.mark.parametrize("name", [CHOICE, FULL])
def test_a_model_draws_its_moves_by_its_probabilities(name):
    agent = load(trained(PPO, name), sample=True, seed=0)
    seen, masks = (part[:1].repeat(2000, 0) for part in real_choices())
    drawn = np.bincount(agent.act_batch(seen, masks), minlength=53) / 2000
    chances = agent.probabilities(seen[:1], masks[:1])[0]
    assert chances.max() < 0.99
    np.testing.assert_allclose(drawn, chances, atol=0.04)
    with pytest.raises(FanTanError, match="no probabilities"):
        load(trained(DQN, name), sample=True)


def test_a_recurrent_model_keeps_its_state_through_an_episode():
    rules = Rules(players=3, series_to=4)
    model = trained(RecurrentPPO, gymnasium.make(CHOICE, rules=rules))
    with torch.no_grad():
        for weights in model.policy.parameters():
            weights.normal_()
    env, choices, differs = gymnasium.make(FULL, rules=rules), Choices(rules), 0
    agent = load(model)
    for seed in range(3):
        (seen, info), state, done = env.reset(seed=seed), None, False
        agent.deal_begins()
        while not done:
            action = agent.act(seen, info["action_mask"])
            if info["action_mask"].sum() > 1:
                forgetful = model.predict(choices.observe(seen), deterministic=True)[0]
                pick, state = model.predict(choices.observe(seen), state, deterministic=True)
                assert action == choices.actions(seen, pick)
                differs += pick != forgetful
            seen, _, done, _, info = env.step(action)
    assert differs
    assert evaluate(model, deals=2).rules == rules
    with pytest.raises(FanTanError, match="train it on FanTanChoice-v0"):
        load(trained(RecurrentPPO, FULL))


@pytest.mark.parametrize("name", [CHOICE, FULL])
def test_a_model_plays_the_rules_that_it_trained_on_and_no_others(name, fantan):
    """The spaces of these two games are equal."""
    rules = Rules(variant="sevens")
    model = trained(A2C, gymnasium.make(name, rules=rules))
    model.save("model.zip")
    for given in (model, ModelPolicy(model), "model.zip"):
        assert evaluate(given, deals=2, allow_pickle=True).rules == rules
        with pytest.raises(FanTanError, match="other rules: opening_card='7d', not '7h'"):
            load(given, rules=rules, opening_card="7h", allow_pickle=True)
    assert "chips" not in fantan("evaluate", "model.zip", "--deals", 2, "--allow-pickle")


def test_a_model_that_moves_to_other_rules_can_play_them(tmp_path):
    model, sevens = trained(A2C, CHOICE), Rules(variant="sevens")
    model.set_env(gymnasium.make(CHOICE, rules=sevens))
    model.learn(5).save(path := tmp_path / "model.zip")
    for given in (model, ModelPolicy(A2C.load(path), rules=sevens)):
        assert evaluate(given, deals=2).rules == sevens


def test_a_policy_in_a_file_pickles_and_a_subclass_may_change_its_moves(tmp_path):
    trained(A2C, gymnasium.wrappers.DtypeObservation(gymnasium.make(FULL), np.float32)).save(
        path := tmp_path / "model.zip"
    )
    (tmp_path / "bot.py").write_text(
        "from stable_baselines3 import A2C\nfrom fantan_agents.sb3 import ModelPolicy\n"
        "class Lowest(ModelPolicy):\n    def act_batch(self, seen, masks): return masks.argmax(1)\n"
        f"policy = Lowest(A2C.load({str(path)!r}))\n"
    )
    agent, (seen, masks) = load(f"{tmp_path / 'bot.py'}:policy"), real_choices()
    chances = pickle.loads(pickle.dumps(agent)).probabilities(seen, masks)
    assert (chances.argmax(1) == masks.argmax(1)).all()


def test_a_model_whose_space_has_no_label_is_judged_by_the_space(tmp_path):
    """So are those of earlier releases."""
    env = gymnasium.make(FULL)
    del env.observation_space.fantan
    trained(MaskablePPO, env).save(path := tmp_path / "model.zip")
    assert evaluate(path, deals=2, allow_pickle=True).rules == Rules()
    with pytest.raises(FanTanError, match="not trained on the observations of FanTan-v0 under"):
        load(path, players=3, allow_pickle=True)


@pytest.mark.parametrize("name", [CHOICE, FULL])
@pytest.mark.parametrize("algorithm", [PPO, DQN], ids=name_of)
def test_a_model_plays_with_its_statistics_or_is_refused(algorithm, name, tmp_path):
    env, (seen, masks) = VecNormalize(make_vec_env(name, 2)), real_choices()
    model, path = trained(algorithm, env), tmp_path / "model.zip"
    model.save(path)
    actions = load(model).act_batch(seen, masks)
    for preprocess, is_right in [(env, True), (env.normalize_obs, True), (np.asarray, False)]:
        policy = ModelPolicy(algorithm.load(path), preprocess=preprocess)
        assert (load(policy).act_batch(seen, masks) == actions).all() == is_right
    assert (load(algorithm.load(path, env)).act_batch(seen, masks) == actions).all()
    (other := VecNormalize(make_vec_env(name, 2))).reset()
    for lost in (path, *(algorithm.load(path, env) for env in (None, other, other.venv))):
        with pytest.raises(FanTanError, match="preprocess="):
            load(lost, allow_pickle=True)

    trained(algorithm, VecNormalize(make_vec_env(name), norm_obs=False)).save(path)
    assert evaluate(path, deals=2, allow_pickle=True).chips


def test_a_model_of_something_else_is_refused(tmp_path):
    for env in ("CartPole-v1", "Pendulum-v1", "FrozenLake-v1"):
        with pytest.raises(FanTanError, match="fit neither FanTan-v0 nor FanTanChoice-v0"):
            load(A2C("MlpPolicy", make_vec_env(env)))
    with pytest.raises(FanTanError, match="not trained on the observations of FanTanChoice-v0"):
        load(A2C("MlpPolicy", VecFrameStack(make_vec_env(CHOICE), 2)))
    with zipfile.ZipFile(path := tmp_path / "photos.zip", "w") as archive:
        archive.writestr("data", "[]")
    for unfit in (path, tmp_path / "absent.zip"):
        with pytest.raises(FanTanError, match="cannot load"):
            load(unfit, allow_pickle=True)


def test_a_model_goes_to_workers_without_its_environment_and_sits_at_any_table():
    model = trained(PPO, CHOICE)
    model.env.cannot_travel = (step for step in ())
    alone, shared = (evaluate(model, deals=8, workers=n, batch_size=4) for n in (1, 2))
    assert (alone.agent, alone.chips) == ("PPO", shared.chips)
    env = gymnasium.make(CHOICE, opponents=fantan_agents.Population([model, "greedy"]))
    env.reset(seed=0)
    assert env.step(0)[0] in env.observation_space


def test_a_function_of_the_view_is_asked_only_about_choices():
    def first(views):
        assert views[:, 5].all()
        return np.zeros(len(views), int)

    ours, greedy = (evaluate(one, deals=20, players=5) for one in (ChoicePolicy(first), "greedy"))
    assert (ours.values == greedy.values).all()
    sure = load(ChoicePolicy(first, lambda views: np.eye(8)[first(views)]))
    turns = positions(Rules(), tables=4)
    assert (sure.probabilities(*turns) == load("greedy").probabilities(*turns)).all()
    assert not load(ChoicePolicy(first)).knows_probabilities
    for pick, complaint in [(lambda v: np.full(len(v), 8), "range 0 to 7"), (len, "shape")]:
        with pytest.raises(fantan_agents.PolicyError, match=complaint):
            evaluate(ChoicePolicy(pick), deals=2)
    with pytest.raises(FanTanError, match="takes a function"):
        ChoicePolicy(3)


@pytest.mark.parametrize("algorithm", [MaskablePPO, PPO, A2C], ids=name_of)
def test_our_network_trains_in_a_stock_learner_and_never_errs(algorithm, tmp_path):
    rules = Rules(variant="cinquillo", players=3)
    env = VecNormalize(FanTanVecEnv(2, rules=rules, on_illegal="raise"), norm_obs=False)
    settings = {"width": 8} | ({"optimizer_class": fantan_agents.Soap} if algorithm is PPO else {})
    model, turns = trained(algorithm, env, ArmPolicy, policy_kwargs=settings), real_choices(rules)
    model.save(tmp_path / "model.zip")
    model.policy.save(tmp_path / "policy")
    model.policy.network.save(tmp_path / "arm.safetensors")
    expected = ModelPolicy(model, sample=True).probabilities(*turns)
    alone = ArmPolicy.load(tmp_path / "policy").network
    moved = algorithm.load(tmp_path / "model.zip", env.venv)
    for saved in (model, moved, alone, tmp_path / "model.zip", tmp_path / "arm.safetensors"):
        agent = load(saved, sample=True, allow_pickle=True)
        np.testing.assert_allclose(agent.probabilities(*turns), expected, atol=1e-5)
    assert load(f"{tmp_path / 'model.zip'}@4", allow_pickle=True).slow
    resumed = algorithm.load(tmp_path / "model.zip", env).learn(16)
    assert (ModelPolicy(resumed, sample=True).probabilities(*turns) != expected).any()


def test_our_network_needs_the_observation_as_it_comes():
    flattened = gymnasium.wrappers.FlattenObservation(gymnasium.make(FULL))
    told = gymnasium.wrappers.FlattenObservation(gymnasium.make(FULL, fine=2))
    assert (
        load(trained(A2C, told, ArmPolicy, policy_kwargs={"rules": Rules(fine=2)})).rules.fine == 2
    )
    for env, settings, complaint in [
        (flattened, {}, "give policy_kwargs"),
        (CHOICE, {}, "use 'MlpPolicy'"),
        (FULL, {"rules": Rules(ante=2)}, "its environment plays"),
        (VecNormalize(FanTanVecEnv(2)), {}, "as they come"),
    ]:
        with pytest.raises(FanTanError, match=complaint):
            trained(A2C, env, ArmPolicy, policy_kwargs=settings)
