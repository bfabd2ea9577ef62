"""Torch's `meta` device stands in for a GPU. `benchmarks/devices.py` checks a real one."""

import contextlib
import pickle
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.overrides import TorchFunctionMode

from fantan_agents import load, train
from fantan_agents.network.actor import Actor
from fantan_agents.network.torch_generators import seeded_torch
from fantan_agents.training import distributed
from fantan_agents.training.config import Config
from fantan_agents.training.devices import using_device
from fantan_agents.training.envs import TrainingEnv
from fantan_agents.training.soap import Soap
from fantan_agents.training.warm_start import warm_start
from fantan_env import FanTanError, Rules

SHORT = {"tables": 32, "rollout": 4, "width": 8, "validation_deals": 4, "threads": 1}
SHORT |= {"steps": 512, "checkpoints": 1}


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
        warm_start(source, actor, TrainingEnv(config, actor, []))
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


@pytest.fixture
def gpus(monkeypatch):
    """Four of them, as far as choosing one goes. Gives the list of those made current."""
    current, zeros = [2], torch.zeros

    @contextlib.contextmanager
    def choose(device):
        current.append(current[-1] if device.index is None else device.index)
        try:
            yield
        finally:
            current.pop()

    monkeypatch.setattr(torch.cuda, "device", choose)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(
        torch, "zeros", lambda *size, device=None, **rest: zeros(*size, **rest, device="cpu")
    )
    return current


@pytest.mark.parametrize(
    ("name", "turn", "expected"),
    [("cuda", 1, 1), ("CUDA", 7, 3), ("cuda:0", 1, 0), ("cuda", None, 2), ("cpu", 1, 2)],
)
def test_a_workers_gpu_is_made_current_and_the_callers_is_put_back(gpus, name, turn, expected):
    with using_device(name, turn):
        assert gpus[-1] == expected
    assert gpus == [2]


@pytest.mark.parametrize("role", ["leader", "other"])
def test_the_gpu_is_current_when_a_users_code_first_runs(gpus, monkeypatch, role):
    def note(*unused):
        raise FanTanError(f"on GPU {gpus[-1]}")

    if role == "leader":
        with pytest.raises(FanTanError, match="on GPU 1"):
            train(**SHORT, device="cuda:1", network=note)
    else:
        Path("work").touch()
        monkeypatch.setattr(pickle, "loads", note)
        monkeypatch.setattr(distributed, "_end_with_leader", lambda pipe: None)
        monkeypatch.setattr(distributed, "take_standard_input", lambda: None)
        leader = distributed._meeting_in(".", 0, 4)
        distributed._worker_main(".", "cuda", "3", "4")
        assert leader.why_lost() == "worker 3 stopped: on GPU 3"
    assert gpus == [2]


@pytest.mark.filterwarnings("error:the run goes on")
def test_a_run_begun_on_a_gpu_goes_on_without_it(fantan):
    train(**SHORT, out="run", callback=lambda row: False)
    config = Path("run/config.toml")
    config.write_text(config.read_text().replace('"cpu"', '"cuda:99"'))
    with pytest.raises(FanTanError, match="device 'cuda:98' cannot be used"):
        train(resume="run", device="cuda:98")
    with pytest.warns(UserWarning, match="with the CPU, since its device 'cuda:99' cannot be used"):
        assert train(resume="run", callback=lambda row: False).steps == 256
    assert "Learned from 512" in fantan("train", "--resume=run", "--device=cpu", "--threads=2")
    assert '"cuda:99"' in config.read_text()
