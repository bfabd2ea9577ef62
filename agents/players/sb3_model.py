"""A trained Stable-Baselines3 model as a policy. This needs the `train` extra."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from sb3_contrib.ars.policies import ARSPolicy
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.vec_env import VecNormalize

from fantan_env import FanTanError, Rules, slices
from fantan_env.arrays import Array
from fantan_env.envs import spaces
from fantan_env.notation import ACTIONS
from fantan_env.observation.choice_view import MOST_PICKS
from fantan_env.rules import CHOICE_GYM_ID, GYM_ID, resolve_rules

from ..agent import one_hot
from .choice_policy import ChoicePolicy, chances_by_action, choices_under


class ModelPolicy:
    """A model from either environment, in the form that `load` and `evaluate` make of it.

    One from `FanTan-v0` plays its best legal action, even if its algorithm reads no mask. A
    `VecNormalize` round the model's environment is applied too. If the model no longer has its
    environment, or other wrappers changed its observations, give `preprocess`: that
    `VecNormalize`, or a function of rows of the environment's observations. `rules` overrule those
    that the model says it trained under.
    """

    def __init__(
        self,
        model: BaseAlgorithm,
        *,
        sample: bool = False,
        preprocess: VecNormalize | Callable[[Array], Array] | None = None,
        rules: Rules | None = None,
    ) -> None:
        self._policy = model.policy
        self.rules = trained_rules(model) if rules is None else resolve_rules(rules, {})
        self._in_choice_view = _is_of_the_choice_view(self._policy.action_space)
        self._is_as_it_comes = preprocess is None
        if preprocess is None:
            preprocess = _normalizer_of(model)
        self._preprocess: Any = getattr(preprocess, "normalize_obs", preprocess) or np.asarray
        self._set_sample(sample)

    def _set_sample(self, sample: bool) -> None:
        if sample and not hasattr(self._policy, "get_distribution"):
            kind = type(self._policy).__name__
            raise FanTanError(f"a {kind} has no probabilities to draw from; use sample=False")
        self.sample = sample

    def ready(self, name: str, rules: Rules, sample: bool | None) -> Any:
        # What `load` seats, once it has checked the rules that the model says it is for.
        self._require_spaces(name, self.rules or rules)
        twin = copy.copy(self)
        twin.rules = rules
        twin._set_sample(self.sample if sample is None else sample)
        if not isinstance(self._policy, RecurrentActorCriticPolicy):
            return twin
        if not self._in_choice_view:
            raise FanTanError(
                f"{name} is recurrent and reads no mask, so train it on {CHOICE_GYM_ID}"
            )
        return _Recurrent(twin)

    def _require_spaces(self, name: str, rules: Rules) -> None:
        env_id, seen, actions = GYM_ID, spaces.observation_space(rules), spaces.action_space()
        if self._in_choice_view:
            view = choices_under(rules)
            env_id, seen, actions = CHOICE_GYM_ID, view.observation_space, view.action_space
        own: Any = self._policy.observation_space
        fits = not self._is_as_it_comes or np.array_equal(
            [own.low, own.high], [seen.low, seen.high]
        )
        if not fits or self._policy.action_space != actions:
            raise FanTanError(
                f"{name} was not trained on the observations of {env_id} under {rules}. Give its "
                "rules, or if a wrapper changed what it saw, use ModelPolicy(model, preprocess=...)"
            )

    def act_batch(self, observations: Array, masks: Array) -> Array:
        """An action for each row."""
        if isinstance(self._policy, RecurrentActorCriticPolicy):
            raise FanTanError("a recurrent model holds one seat at a time; give it to load")
        if self._in_choice_view:
            pick = ChoicePolicy(lambda views: self._predict(views)[0])
            return pick.act_batch(observations, masks, self.rules)
        if isinstance(self._policy, MaskableActorCriticPolicy):
            return self._predict(observations, action_masks=masks.astype(bool))[0]
        scores = self._scores(observations, masks)
        drawn = torch.multinomial(scores.softmax(1), 1)[:, 0] if self.sample else scores.argmax(1)
        return drawn.numpy()

    def probabilities(self, observations: Array, masks: Array) -> Array:
        """How likely it is to take each action."""
        if not self.sample:
            return one_hot(self.act_batch(observations, masks))
        if self._in_choice_view:
            return chances_by_action(self._softmax, observations, masks, self.rules)
        return self._softmax(observations, masks)

    def _softmax(self, seen: Array, masks: Array | None = None) -> Array:
        return self._scores(seen, masks).softmax(1).numpy()

    def _predict(self, seen: Array, **keywords: Any) -> tuple[Array, Any]:
        seen = self._preprocess(seen)
        return self._policy.predict(seen, deterministic=not self.sample, **keywords)

    @torch.no_grad()
    def _scores(self, seen: Array, masks: Array | None) -> torch.Tensor:
        """Logits or action values, with minus infinity where the mask forbids the action."""
        policy: Any = self._policy
        policy.set_training_mode(False)
        inputs, _ = policy.obs_to_tensor(self._preprocess(seen))
        if hasattr(policy, "get_distribution"):
            scores = policy.get_distribution(inputs).distribution.logits
        elif hasattr(policy, "quantile_net"):
            scores = policy.quantile_net(inputs).mean(1)
        elif isinstance(policy, ARSPolicy):
            scores = policy.action_net(inputs.float())
        else:
            scores = policy.q_net(inputs)
        forbidden = torch.as_tensor(masks is not None and masks == 0)
        return scores.cpu().masked_fill(forbidden, -torch.inf)


class _Recurrent:
    """A recurrent model in one seat. Its state lasts for an episode, as it did in training."""

    keeps_notes = True  # Without this, a `deal_begins` of ours is not called.

    def __init__(self, model: ModelPolicy) -> None:
        self._model, self._state, self.sample = model, None, model.sample
        self._begins_deal = False

    def __deepcopy__(self, memo: object) -> "_Recurrent":
        return copy.copy(self)  # The seats share the weights, and a state is never written to.

    def deal_begins(self) -> None:
        self._begins_deal = True

    def act(self, observation: dict[str, Array], rules: Rules) -> int:
        if self._begins_deal and not observation["observation"][slices(rules)["scores"]].any():
            self._state = None  # Nobody has scored, so it is an episode's first deal.
        self._begins_deal = False
        turn = observation["observation"][None], observation["action_mask"][None]
        return ChoicePolicy(self._pick).act_batch(*turn, rules).item()

    def _pick(self, views: Array) -> Array:
        picks, self._state = self._model._predict(views, state=self._state)
        return picks


def trained_rules(model: BaseAlgorithm) -> Rules | None:
    """A model keeps its first observation space, even when it is given another environment."""
    of_its_env = spaces.rules_of(getattr(model.get_env(), "observation_space", None))
    return of_its_env or spaces.rules_of(model.observation_space)


def _is_of_the_choice_view(actions: object) -> bool:
    if not isinstance(actions, Discrete) or not (actions.n == ACTIONS or actions.n <= MOST_PICKS):
        raise FanTanError(
            f"this model's actions are {actions}, which fit neither {GYM_ID} nor {CHOICE_GYM_ID}"
        )
    return bool(actions.n != ACTIONS)


def _normalizer_of(model: BaseAlgorithm) -> VecNormalize | None:
    """Its `VecNormalize`, if any. Raises if its observations were changed in a way now unknown."""
    space: Any = model.observation_space
    is_flat = isinstance(space, Box) and len(space.shape) == 1
    # Each of ours begins with a 0 or a 1, and has larger numbers too.
    if not is_flat or (space.low[0], space.high[0]) != (0, 1) or not space.high.max() > 1:
        raise FanTanError(
            f"this model's observations fit neither {GYM_ID} nor {CHOICE_GYM_ID}. If a wrapper "
            "changed them, use ModelPolicy(model, preprocess=...) with a function that does too"
        )
    # A model has no public record of a VecNormalize, but it saves the last rows that it was fed.
    fed, raw = vars(model).get("_last_obs"), vars(model).get("_last_original_obs")
    if normalizer := model.get_vec_normalize_env():
        statistics: Any = normalizer.norm_obs and normalizer.obs_rms
        is_lost = statistics and statistics.count < model.num_timesteps  # They are not its own.
    elif fed is None and raw is not None:
        raise FanTanError(
            "giving this model a new environment has hidden whether it learned under VecNormalize. "
            "Load it without env=, or use ModelPolicy(model, preprocess=...) with that "
            "VecNormalize, or with numpy.asarray if it had none"
        )
    else:
        is_lost = fed is not None and not all(row in space and row[0] in (0, 1) for row in fed)
    if is_lost:
        raise FanTanError(
            "this model learned from observations that a wrapper had changed. In Python, use "
            "ModelPolicy(model, preprocess=...) with the VecNormalize that it trained under, or "
            "with a function that makes the same change"
        )
    return normalizer


class _Archive:
    """As much of a model as playing needs. An archive does not say which algorithm wrote it."""

    def __init__(self, path: Path) -> None:
        data: Any
        data, weights, _ = load_from_zip_file(path, device="cpu")
        vars(self).update(data)
        kind, given = data["policy_class"], [data["observation_space"], data["action_space"]]
        no_learning = [] if issubclass(kind, ARSPolicy) else [lambda progress: 0.0]
        self.policy = kind(*given, *no_learning, **data["policy_kwargs"])
        self.policy.load_state_dict(weights["policy"])

    def get_env(self) -> None:
        return None

    get_vec_normalize_env = get_env


def read_archive(path: Path) -> Any:
    """Unpickle a saved model, which can run any code that the file holds."""
    try:
        return _Archive(path)
    except Exception as error:
        raise FanTanError(f"cannot load {path} as a Stable-Baselines3 model: {error}") from error
