"""Checkpoints: safetensors files that say what they were made for. Nothing is unpickled."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from fantan_env.errors import FanTanError
from fantan_env.rules import ENV_VERSION, Rules

from ..files import write_atomically
from .model import KINDS, Architecture, Model

FORMAT_VERSION = 2  # 1 had no `beliefs` in the architecture, and no `samples`
SUFFIX = ".safetensors"
BEST = f"best{SUFFIX}"  # within a run folder


def save_model(path: Path, model: Model, steps: int) -> None:
    write_atomically(path, checkpoint_bytes(model, steps))


def checkpoint_bytes(model: Model, steps: int) -> bytes:
    stamp = {
        "format_version": FORMAT_VERSION,
        "env_version": ENV_VERSION,
        "rules": model.rules.keywords(),
        "architecture": dataclasses.asdict(model.architecture),
        "samples": model.samples,
        "steps": steps,
    }
    return safetensors.numpy.save(model.tensors, {"fantan": json.dumps(stamp)})


def load_model(path: Path) -> Model:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            stamp = json.loads((file.metadata() or {})["fantan"])
            _check_versions(path, stamp["format_version"], stamp["env_version"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        shape = Architecture(**stamp["architecture"])
        model = Model(Rules(**stamp["rules"]), shape, tensors, stamp.get("samples", False))
        _check_tensors(path, model)
    except FanTanError:
        raise
    except safetensors.SafetensorError as error:
        raise FanTanError(f"{path} is truncated or is not a safetensors file: {error}") from None
    except (KeyError, TypeError, ValueError):
        raise FanTanError(
            f"{path} is not a Fan Tan checkpoint: its stamp is missing or damaged"
        ) from None
    return model


def check_rules(name: str, made_for: Rules, wanted: Rules, *, ignoring: tuple[str, ...]) -> None:
    differences = [
        f"{setting}={value!r}, not {getattr(wanted, setting)!r}"
        for setting, value in vars(made_for).items()
        if setting not in ignoring and value != getattr(wanted, setting)
    ]
    if differences:
        raise FanTanError(f"{name} was made for other rules: {'; '.join(differences)}")


def _check_versions(path: Path, format_version: int, env_version: int) -> None:
    if format_version not in range(1, FORMAT_VERSION + 1):
        raise FanTanError(
            f"{path} has checkpoint format {format_version}, and this release reads "
            f"formats up to {FORMAT_VERSION}; upgrade fantan-env"
        )
    if env_version != ENV_VERSION:
        raise FanTanError(f"{path} is for environment v{env_version}, not v{ENV_VERSION}")


def _check_tensors(path: Path, model: Model) -> None:
    """The compiled forward pass checks no bounds, so every shape is checked here."""
    kind, width = model.architecture.kind, model.architecture.width
    switches = model.architecture.history, model.architecture.beliefs, model.samples
    known = kind in KINDS and all(isinstance(switch, bool) for switch in switches)
    if not known or not isinstance(width, int) or width < 2:
        raise FanTanError(f"{path} has an unknown architecture, {model.architecture}")
    for layer, (inputs, outputs) in model.architecture.layers(model.rules).items():
        for name, shape in ((f"{layer}.weight", (outputs, inputs)), (f"{layer}.bias", (outputs,))):
            if name not in model.tensors or model.tensors[name].shape != shape:
                raise FanTanError(f"{path} lacks a tensor {name} of shape {shape}")
            if not np.isfinite(model.tensors[name]).all():
                raise FanTanError(f"{path} has values in {name} that are not finite")
