"""Behavioural cloning: write play to Parquet, and fit a network to its moves. Needs pyarrow.

`--records FOLDER` learns from each `.txt` record there, such as the browser's. They must share
their rules. `--player you` keeps only your own choices.
"""

import argparse
import itertools
import json
import re
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor, nn

import fantan_agents
from fantan_env import FanTanError, Game, Games, Rules

DEALS, EPOCHS, MINIBATCH, LEARNING_RATE = 10_000, 3, 256, 5e-3


def expert_play(deals: int) -> pa.Table:
    games = Games(deals, seed=0)
    games.play_out("expert")
    choices = games.choices()
    return table_of(games.rules, choices.observations, choices.masks, choices.action)


def recorded_play(folder: Path, player: str | None) -> pa.Table:
    """Every choice in a folder's records, or those of one player."""
    rules, choices = None, []
    for file in sorted(folder.glob("*.txt")):
        try:
            positions = list(Game.replay(text := file.read_text("utf-8")))
        except (FanTanError, UnicodeError) as error:
            sys.exit(f"{file}: {error}")
        if (rules := rules or positions[0].rules) != positions[0].rules:
            sys.exit(f"{file} is under {positions[0].rules}, and the files before it under {rules}")
        # The browser and the terminal write a comment such as "seat 0: you, seat 1: expert-v2".
        names = dict(re.findall(r"seat (\d): ([^,\n]*)", "\n".join(re.findall("#.*", text))))
        for game, after in itertools.pairwise(positions):
            is_wanted = player in (None, names.get(str(game.seat)))
            if is_wanted and game.winner is None and game.legal_actions()[1:]:
                seen = game.observe(game.seat)
                choices.append((seen["observation"], seen["action_mask"], after.moves[-1][1]))
    if not choices:
        sys.exit(f"{folder} has no .txt record with a choice by {player or 'anyone'}")
    return table_of(rules, *map(np.array, zip(*choices, strict=True)))


def table_of(rules: Rules, observations: np.ndarray, masks: np.ndarray, actions: np.ndarray):
    """A row for each choice. Observations are stored, since any features can be made from them."""
    lists = [
        pa.FixedSizeListArray.from_arrays(a.ravel(), a.shape[1]) for a in (observations, masks)
    ]
    about = {"rules": json.dumps(rules.keywords())}
    return pa.table([*lists, actions], ["observation", "mask", "action"], metadata=about)


class Clone(nn.Module):
    """Scores each arm with the same weights, given the mean of them all."""

    def __init__(self, rules: Rules, width: int = 64) -> None:
        super().__init__()
        self.rules, (_, size) = rules, fantan_agents.input_shape(rules, "beliefs")
        self.embed = nn.Sequential(nn.Linear(size, width), nn.ReLU())
        self.own, self.context = nn.Linear(width, width), nn.Linear(width, width)
        self.arm_score, self.pass_score = nn.Linear(width, 1), nn.Linear(width, 1)

    def forward(self, observations: np.ndarray, masks: np.ndarray) -> Tensor:
        """A logit for each of the 53 actions."""
        arms = torch.from_numpy(fantan_agents.features(observations, self.rules, "beliefs"))
        arms = self.embed(arms)
        context = self.context(arms.mean(1, keepdim=True))
        scores = self.arm_score((self.own(arms) + context).relu()), self.pass_score(context.relu())
        actions = torch.from_numpy(fantan_agents.arm_actions(observations, self.rules))
        logits = torch.zeros(masks.shape).scatter_add(1, actions, torch.cat(scores, 1)[..., 0])
        return logits.masked_fill(torch.from_numpy(masks == 0), -torch.inf)

    @torch.no_grad()
    def act_batch(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return self(observations, masks).argmax(1).numpy()


def cloned(file: Path) -> Clone:
    table = pq.read_table(file)
    observations, masks = (
        table[name].combine_chunks().flatten().to_numpy().reshape(len(table), -1)
        for name in ("observation", "mask")
    )
    actions = torch.tensor(table["action"].to_numpy())
    clone = Clone(Rules(**json.loads(table.schema.metadata[b"rules"])))
    optimizer = torch.optim.Adam(clone.parameters())
    batches = torch.cat([torch.randperm(len(table)) for _ in range(EPOCHS)]).split(MINIBATCH)
    for done, batch in enumerate(map(Tensor.numpy, batches)):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / len(batches))
        optimizer.zero_grad()
        logits = clone(observations[batch], masks[batch])
        nn.functional.cross_entropy(logits, actions[batch]).backward()
        optimizer.step()
    return clone


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=Path, help="a folder of records, in place of the expert")
    parser.add_argument(
        "--player", help="the one player in those records to learn from, such as you"
    )
    parser.add_argument("--out", type=Path, default="runs/play.parquet", help="the file to write")
    parser.add_argument("--brief", action="store_true", help="run for a few seconds")
    flags = parser.parse_args()
    if flags.player and not flags.records:
        parser.error("--player needs --records")

    deals = 50 if flags.brief else DEALS
    table = recorded_play(flags.records, flags.player) if flags.records else expert_play(deals)
    flags.out.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, flags.out)
    print(f"Wrote {len(table):,} choices to {flags.out}")

    torch.manual_seed(0)
    clone = cloned(flags.out)
    print(fantan_agents.evaluate(clone, "heuristic", deals=deals, rules=clone.rules))


if __name__ == "__main__":
    main()
