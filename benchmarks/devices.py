"""Check training on a GPU, which the tests cannot count on: `python benchmarks/devices.py cuda`."""

import sys
import tempfile
import warnings

import numpy as np
import torch
from torch import nn

from fantan_agents import evaluate, load, train

SHORT = {"steps": 16_384, "checkpoints": 2, "threads": 1}


def dropping(rules):
    return nn.Sequential(nn.LazyLinear(64), nn.ReLU(), nn.Dropout(0.2), nn.Linear(64, 53))


RUNS = {
    "the defaults": {},
    "an expert, with voluntary passes": {"init": "expert", "voluntary_pass": True},
    "Adam, on the move played": {"every_move": False, "tables": 128},
    "a network with dropout": {"network": dropping},
}


def main(device):
    warnings.filterwarnings("ignore", ".*dropout or batch norm")
    backend = torch.get_device_module(device)
    for name, settings in RUNS.items():
        network = settings.get("network")
        with tempfile.TemporaryDirectory() as out:
            before = backend.get_rng_state()
            train(out=out, device=device, callback=lambda row: False, **SHORT | settings)
            assert train(resume=out, network=network).finished
            assert torch.equal(before, backend.get_rng_state()), "the generator was not put back"
            chips = evaluate(load(out, network=network), "random", deals=200).chips
        print(f"{name}: resumed, and makes {chips} chips against three random", flush=True)

    runs = []
    for seed in (1, 2):  # What the process drew before must not matter.
        torch.manual_seed(seed)
        runs.append(train(network=dropping, device=device, **SHORT).agent.model.tensors)
    np.testing.assert_equal(*runs)
    print("Dropout repeats.")


if __name__ == "__main__":
    main(sys.argv[1])
