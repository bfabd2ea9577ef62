"""`load`: from a name, a path or an object to an agent."""

import hashlib
import os
import re
from pathlib import Path
from typing import Any

from fantan_env.errors import FanTanError, unknown
from fantan_env.rules import Rules, resolve_rules

from .agent import Agent
from .bots import BOTS, Bot
from .importing import imported
from .supplied import Supplied


def load(
    agent: Any,
    *,
    seed: int | None = None,
    rules: Rules | None = None,
    **rule_keywords: Any,
) -> Agent:
    rules = resolve_rules(rules, rule_keywords)
    if isinstance(agent, Agent):
        return agent
    if not isinstance(agent, str):
        made = Supplied(rules, agent, getattr(agent, "__name__", type(agent).__name__))
    elif agent in BOTS:
        made = Bot(rules, agent)
        made.name = agent + "-v1"
    elif ":" in agent:
        made = Supplied(rules, imported(agent)[0], agent)
    else:
        raise FanTanError(unknown("agent", agent, BOTS))
    made.seed(seed)
    return made
