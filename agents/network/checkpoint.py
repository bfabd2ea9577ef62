"""Checkpoints: safetensors files that say what they were made for. Nothing is unpickled."""

import contextlib
import dataclasses
import hashlib
import json
import tomllib
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from fantan_env.errors import FanTanError
from fantan_env.rules import ENV_VERSION, Rules
from fantan_env.settings import read_text

from ..support.files import patiently, write_atomically
from .model import KINDS, Architecture, Model, OwnModel

# `_migrated` says how the formats differ. A network is written in the oldest of 2, 3 and 4 that can
# hold it.
FORMAT_VERSION = 4
_FEATURES_OF_3 = ("observation", "arms", "beliefs")
SUFFIX = ".safetensors"
BEST = f"best{SUFFIX}"  # within a run folder
MEMBER = f"agent{SUFFIX}"  # within the archive that `model.save` writes during a run
MOST_BYTES = 2**31


def save_model(path: Path, model: Model | OwnModel, steps: int) -> None:
    write_atomically(path, checkpoint_bytes(model, steps))


def checkpoint_bytes(model: Model | OwnModel, steps: int) -> bytes:
    stamp = {
        "format_version": 2,
        "env_version": ENV_VERSION,
        "rules": model.rules.keywords(),
        "samples": model.samples,
        "steps": steps,
    }
    if isinstance(model, OwnModel):
        stamp["format_version"] = 3 if model.features in _FEATURES_OF_3 else 4
        stamp["network"] = {
            key: getattr(model, key) for key in ("name", "features", "seed", "answers")
        }
    else:
        stamp["architecture"] = dataclasses.asdict(model.architecture)
    return safetensors.numpy.save(model.tensors, {"fantan": json.dumps(stamp)})


def load_model(path: Path) -> Model:
    """A checkpoint of a built-in network."""
    model, _ = read_checkpoint(path)
    if isinstance(model, OwnModel):
        raise network_needed(str(path), model)
    return model


def read_checkpoint(path: Path) -> tuple[Model | OwnModel, str]:
    """The model and its SHA-256, from one reading of a file that training may be replacing."""
    data = patiently(_bytes_of, path)
    model: Model | OwnModel
    try:
        tensors = safetensors.numpy.load(data)
        header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
        stamp = _migrated(json.loads(header["__metadata__"]["fantan"]), path)
        rules, samples = Rules(**stamp["rules"]), stamp["samples"]
        if "network" in stamp:
            model = OwnModel(rules, tensors=tensors, samples=samples, **stamp["network"])
            np.array(model.answers or [], float)  # Each raises if the stamp is damaged.
            np.random.SeedSequence([model.seed or 0])
        else:
            model = Model(rules, Architecture(**stamp["architecture"]), tensors, samples)
            _check_tensors(path, model)
    except FanTanError:
        raise
    except safetensors.SafetensorError as error:
        raise FanTanError(f"{path} is truncated or is not a safetensors file: {error}") from None
    except (KeyError, TypeError, ValueError):
        raise FanTanError(
            f"{path} is not a Fan Tan checkpoint: its stamp is missing or damaged"
        ) from None
    return model, hashlib.sha256(data).hexdigest()


def is_our_archive(path: Path) -> bool:
    """Whether a `.zip` has a checkpoint inside, which can be read without unpickling."""
    return path.is_file() and _member_size(path) is not None


def network_needed(name: str, model: OwnModel) -> FanTanError:
    return FanTanError(
        f"{name} holds the weights of your own network, {model.name}, and a file never makes us "
        f"import code: pass network={model.name} in Python, or write {name}+file.py:{model.name}"
    )


def _member_size(path: Path) -> int | None:
    with contextlib.suppress(KeyError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.getinfo(MEMBER).file_size
    return None


def _bytes_of(path: Path) -> bytes:
    packed = _member_size(path) if path.suffix.lower() == ".zip" else None
    if (packed or path.stat().st_size) > MOST_BYTES:
        raise FanTanError(f"{path} is over a checkpoint's limit of {MOST_BYTES:,} bytes")
    try:
        return path.read_bytes() if packed is None else zipfile.Path(path, MEMBER).read_bytes()
    except zipfile.BadZipFile as error:
        raise FanTanError(f"{path} is damaged: {error}") from None


def check_rules(name: str, made_for: Rules, wanted: Rules, *, ignoring: tuple[str, ...]) -> None:
    differences = [
        f"{setting}={value!r}, not {getattr(wanted, setting)!r}"
        for setting, value in vars(made_for).items()
        if setting not in ignoring and value != getattr(wanted, setting)
    ]
    if differences:
        raise FanTanError(f"{name} was made for other rules: {'; '.join(differences)}")


def _migrated(stamp: dict[str, Any], path: Path) -> dict[str, Any]:
    """A stamp of any released format, as today's.

    Format 1 had no `samples` or `beliefs`. In 2, a user's network had no `seed` or `answers`.
    4 added only the history to its `features`, and several kinds with commas between.
    """
    if (version := stamp["format_version"]) not in range(1, FORMAT_VERSION + 1):
        raise FanTanError(
            f"{path} has checkpoint format {version}, and this release reads "
            f"formats up to {FORMAT_VERSION}; upgrade fantan-env"
        )
    if stamp["env_version"] != ENV_VERSION:
        raise FanTanError(f"{path} is for environment v{stamp['env_version']}, not v{ENV_VERSION}")
    if "network" in stamp:
        network = stamp["network"] = {"seed": None, "answers": None} | stamp["network"]
        if network["seed"] is None:
            network["seed"] = _seed_of_its_run(path)
    else:
        stamp["architecture"] = {"beliefs": False} | stamp["architecture"]
    return {"samples": False} | stamp


def _seed_of_its_run(checkpoint: Path) -> int | None:
    folder = checkpoint.absolute().parent
    run = folder.parent if folder.name == "checkpoints" else folder
    try:
        seed = tomllib.loads(read_text(run / "config.toml")).get("seed")
    except (FanTanError, OSError, tomllib.TOMLDecodeError):
        return None
    return seed if isinstance(seed, int) else None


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
