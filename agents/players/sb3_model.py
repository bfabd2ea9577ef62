"""A trained Stable-Baselines3 model as a policy. This needs the `train` extra."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from fantan_env import FanTanError, Rules
from fantan_env.arrays import Array
from fantan_env.envs import spaces

from ..agent import one_hot


class ModelPolicy:
    """A MaskablePPO model in the form that `load` and `evaluate` take. It always gets its mask.

    A `VecNormalize` round the model's environment is applied too. If the model no longer has its
    environment, or other wrappers changed its observations, give `preprocess`: that
    `VecNormalize`, or a function of rows of observations.
    """

    def __init__(
        self,
        model: MaskablePPO,
        *,
        sample: bool = False,
        preprocess: VecNormalize | Callable[[Array], Array] | None = None,
    ) -> None:
        self._policy, self._sample = model.policy, sample
        normalizer = model.get_vec_normalize_env()
        if preprocess is None and not _saw_our_observations(model, normalizer):
            raise FanTanError(
                "this model learned from observations that a wrapper had changed. In Python, use "
                "ModelPolicy(model, preprocess=...) with its VecNormalize, or with a function that "
                "makes the same change"
            )
        preprocess = preprocess or normalizer
        self._preprocess: Any = getattr(preprocess, "normalize_obs", preprocess) or np.asarray

    def act_batch(self, observations: Array, masks: Array) -> Array:
        """An action for each row."""
        seen, allowed = self._preprocess(observations), masks.astype(bool)
        return self._policy.predict(seen, action_masks=allowed, deterministic=not self._sample)[0]

    def probabilities(self, observations: Array, masks: Array) -> Array:
        """How likely it is to take each action."""
        if not self._sample:
            return one_hot(self.act_batch(observations, masks))
        self._policy.set_training_mode(False)
        with torch.no_grad():
            seen, _ = self._policy.obs_to_tensor(self._preprocess(observations))
            drawn_from: Any = self._policy.get_distribution(seen, masks.astype(bool))
        return drawn_from.distribution.probs.cpu().numpy()


def _saw_our_observations(model: MaskablePPO, normalizer: VecNormalize | None) -> bool:
    """As far as a model shows: its space keeps our bounds, and no `VecNormalize` has been lost."""
    space: Any = model.observation_space
    counts = hasattr(space, "low") and len(space.shape) == 1 and not space.low.any()
    if not counts or not 1 < space.high.max() < np.inf:
        return False
    raw, fed = model._last_original_obs, model._last_obs
    return normalizer is not None or raw is None or np.asarray(fed).dtype == np.asarray(raw).dtype


def load_zip(path: Path, rules: Rules, sample: bool) -> ModelPolicy:
    """Unpickle a saved MaskablePPO, which can run any code that the file holds."""
    try:
        with torch.random.fork_rng(devices=[]):  # Loading reseeds torch.
            model = MaskablePPO.load(path, device="cpu")
    except Exception as error:
        raise FanTanError(f"cannot load {path} as a MaskablePPO model: {error}") from error
    if model.observation_space != spaces.observation_space(rules):
        raise FanTanError(f"{path} was not trained on the observations of {rules}")
    return ModelPolicy(model, sample=sample)
