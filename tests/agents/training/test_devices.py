"""Torch's `meta` device stands in for a GPU. `benchmarks/devices.py` checks a real one."""

from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from fantan_agents import load
from fantan_agents.network.seeding import seeded_torch
from fantan_agents.training.actor import Actor
from fantan_agents.training.config import Config
from fantan_agents.training.practice import PracticeTables
from fantan_agents.training.soap import Soap
from fantan_agents.training.starting import start_from
from fantan_env import Rules


class LimitedDevice(TorchFunctionMode):
    """It has no QR and no float64. It has no values either, so the CPU is handed ones."""

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if arguments and isinstance(arguments[0], torch.Tensor) and arguments[0].is_meta:
            assert function not in (torch.linalg.qr, torch.Tensor.double)
            if function is torch.Tensor.cpu:
                return torch.ones_like(arguments[0], device="cpu")
        return function(*arguments, **keywords or {})


def test_soap_finds_its_axes_without_the_devices_qr():
    weights = torch.nn.Parameter(torch.zeros(3, 4, device="meta"))
    weights.grad, soap = torch.ones_like(weights), Soap([weights], 0.1)
    with LimitedDevice():
        soap.step()
        first = soap.state[weights]["left"]
        soap.step()
    axes = soap.state[weights]["left"]
    assert axes is not first
    assert axes.is_meta


def test_an_expert_learns_the_pass_without_mixing_devices():
    source, config = load("expert-v1"), Config(Rules(voluntary_pass=True), tables=512)
    actor = Actor(config.rules, source.model.architecture).to("meta")
    with LimitedDevice():
        start_from(source, actor, PracticeTables(config, actor, []))
    assert all(weights.is_meta for weights in actor.parameters())


def test_a_devices_generator_is_seeded_and_put_back(monkeypatch):
    generator, new_generator = torch.Generator(), torch.Generator
    backend = SimpleNamespace(
        get_rng_state=lambda device: generator.get_state(),
        set_rng_state=lambda state, device: generator.set_state(state),
    )
    monkeypatch.setattr(torch, "get_device_module", lambda device: backend)
    monkeypatch.setattr(torch, "Generator", lambda device: new_generator())
    before, seeds = generator.get_state(), []

    def fail():
        with seeded_torch(5, torch.device("cuda")):
            seeds.append(generator.initial_seed())
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    assert seeds == [5]
    assert torch.equal(before, generator.get_state())
