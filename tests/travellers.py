"""A user's folder, with an agent of each kind that has files to send."""

import shutil
import sys

from helpers import ROOT

AGENTS = ["bots/bot.py:act", "toolkit.players:highest", "run", "entry", "program"]
NETWORK = "nets/net.py:Net"
FILES = {
    "bots/bot.py": """
from pathlib import Path
import helper

version = "1"  # so that its moves are saved
PLACE = int(next(Path(__file__).parent.glob("*/*.txt")).read_text())

def act(seen):
    import late
    return helper.legal(seen)[late.SIGN * PLACE]
""",
    "bots/helper.py": "def legal(seen):\n    return seen['action_mask'].nonzero()[0]",
    "bots/late.py": "SIGN = -1",
    "bots/data/place.txt": "1",
    "bots/rivals.py": """
from fantan_agents import Population
rivals = Population(["greedy", "run", "bots/bot.py:act", "HOME/run/best.safetensors"])
""",
    "toolkit/__init__.py": "",
    "toolkit/players.py": "def highest(seen):\n    return seen['action_mask'].nonzero()[0][-1]",
    "entry/bot.py": """
from pathlib import Path

class Bot:
    def act(self, seen):
        return seen["action_mask"].nonzero()[0][self.place]

    place = int(next(Path(__file__).parent.glob("*.cfg")).read_text())
""",
    "entry/any.cfg": "0",
    "program/bot.toml": f"command = ['{sys.executable}', 'main.py']",
    "program/main.py": """
import json, sys

for message in map(json.loads, sys.stdin):
    if message["type"] == "move":
        print(message["legal"][0], flush=True)
""",
    "nets/layers.py": "from torch.nn import LazyLinear",
    "nets/net.py": """
import torch
from layers import LazyLinear

class Net(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.layer = LazyLinear(53)

    def forward(self, seen):
        return self.layer(seen)
""",
    "entry/.token": "",  # It stays behind.
}


def write_project(folder, seen_as=None):
    """`seen_as` is the folder's path on the host that will use it."""
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text.replace("HOME", (seen_as or folder).as_posix()))
    (folder / "run").mkdir()
    shutil.copy(
        ROOT / "agents/players/experts/expert-v1-4p.safetensors", folder / "run/best.safetensors"
    )
