"""What a user's hooks and callbacks remember, saved with the run and given back on resuming.

A variable is saved if it has changed since the run began. The rest is the user's to edit.
"""

import collections
import dataclasses
import inspect
import json
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from fantan_env.errors import FanTanError

from ..players.populations.population import name_of
from ..support.user_code import described
from .snapshot import UNREADABLE, CannotRestoreError, Restorer, Snapshot, is_stateless
from .variables import can_have, set_variable

_INDEX, _ARRAYS = "memory/index", "memory/arrays/"
_TO_SAVE_IT = "keep it in an object that has state_dict() and load_state_dict(state)"


@dataclasses.dataclass
class _Keeper:
    """A hook or a callback."""

    name: str
    given: Any
    is_hook: bool
    first: dict[str, str] = dataclasses.field(default_factory=dict)  # as a snapshot's `texts`

    def snapshot(self, networks: Sequence[nn.Module]) -> Snapshot:
        return Snapshot(self.given, networks, looks_inside=self.is_hook)

    def changes(self, now: Snapshot) -> dict[str, str]:
        return {
            path: text
            for path, text in now.texts.items()
            if text != self.first.get(path) or text.startswith(f'["{UNREADABLE}"')
        }


class HookState:
    """Make it before any hook is called. `networks` are those that a hook may hold or copy."""

    def __init__(self, hooks: Mapping[str, Any], callbacks: Iterable[Any]) -> None:
        self.networks: Sequence[nn.Module] = ()
        self._keepers = [_Keeper(name, one, True) for name, one in hooks.items()]
        counts: collections.Counter[str] = collections.Counter()
        for one in callbacks:
            counts[name := name_of(one)] += 1
            number = f" {counts[name]}" if counts[name] > 1 else ""
            self._keepers.append(_Keeper(f"the callback {name}{number}", one, False))
        self._keepers = [one for one in self._keepers if not _keeps_nothing(one.given)]
        for keeper in self._keepers:
            keeper.first = keeper.snapshot(()).texts

    def tensors(self) -> tuple[object, dict[str, Tensor]]:
        """Something that compares equal until a change, and what safetensors is to store."""
        index, tensors = {}, {}
        for keeper in self._keepers:
            now = keeper.snapshot(self.networks)
            changes = keeper.changes(now)
            constant = {path: _crc(now.texts[path]) for path in now.texts if path not in changes}
            index[keeper.name] = {"changed": changes, "constant": constant}
            kept = (text for path, text in changes.items() if _is_own(keeper, now, path))
            for digest in now.arrays.keys() & re.findall("[0-9a-f]{64}", "".join(kept)):
                tensors[_ARRAYS + digest] = torch.tensor(now.arrays[digest])
        text = bytearray(json.dumps(index).encode())
        return index, tensors | {_INDEX: torch.frombuffer(text, dtype=torch.uint8)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Call each hook once first, so that it has made whatever it makes when first called."""
        if _INDEX not in tensors:
            return self._refuse_any_hook_that_remembers()
        index = json.loads(tensors[_INDEX].numpy().tobytes())
        arrays = {name.removeprefix(_ARRAYS): one for name, one in tensors.items()}
        for keeper in self._keepers:
            record = index.get(keeper.name, {"changed": {}, "constant": {}})
            saved = record["changed"]
            if keeper.is_hook:
                self._refuse_if_made_before_the_run(keeper, record["constant"])
            for loss in self._put_back(keeper, saved, arrays):
                if keeper.is_hook:
                    _refuse(keeper, f"{loss}. In a new run, {_TO_SAVE_IT}")
                warnings.warn(
                    f"{keeper.name} goes on without {loss}. To have that saved, make the callback "
                    "an object, and keep it as data in an attribute",
                    stacklevel=2,
                )
            # The hook may have had these when it was given, and may never change them again.
            keeper.first = {path: v for path, v in keeper.first.items() if path not in saved}
        return None

    def _put_back(
        self, keeper: _Keeper, saved: dict[str, str], arrays: Mapping[str, Tensor]
    ) -> Iterator[str]:
        """Gives whatever could not be."""
        now = keeper.snapshot(self.networks)
        unchanged = [value for path, value in now.values.items() if path not in saved]
        restorer = Restorer(now, arrays, self.networks, unchanged)
        for path, text in saved.items():
            place, _, name = path.rpartition(".")
            if path and place not in now.owners:  # It may have just been put back.
                now = restorer.present = keeper.snapshot(self.networks)
            owner, present, value = now.owners.get(place), now.values.get(path), json.loads(text)
            label = _label(path)
            if path and (owner is None or not can_have(owner, name)):
                if keeper.is_hook and not _is_within_stateless(now, path):
                    yield f"it remembered {label}, which this one does not have"
            elif not _is_own(keeper, now, path):
                if text != now.texts.get(path):
                    yield label
            elif keeper.is_hook or not text.startswith('["foreign"'):  # such as an open file
                try:
                    if (value := restorer.restored(value, present)) is not present or (
                        path not in now.values
                    ):
                        set_variable(owner, name, value)
                except Exception as error:
                    cause = (
                        f"{error} cannot be made again without unpickling"
                        if isinstance(error, CannotRestoreError)
                        else " ".join(described(error).split())[:300]
                    )
                    yield f"{'it remembered ' * keeper.is_hook}{label} ({cause})"

    def _refuse_if_made_before_the_run(self, keeper: _Keeper, constant: dict[str, int]) -> None:
        """As with an anchor that an earlier run had set, and that a first call has now set anew."""
        for path, text in keeper.changes(keeper.snapshot(self.networks)).items():
            if constant.get(path, _crc(text)) != _crc(text):
                why = f"it had its {_label(path)} before the run began, so give it that again"
                _refuse(keeper, why)

    def _refuse_any_hook_that_remembers(self) -> None:
        for keeper in self._keepers:
            if keeper.is_hook and keeper.changes(keeper.snapshot(self.networks)):
                _refuse(keeper, "it remembers something, which an earlier release did not save")


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _label(path: str) -> str:
    return re.sub(r"\.__\w+__", "", path).lstrip(".") or "state"


def _keeps_nothing(given: Any) -> bool:
    return is_stateless(given) or is_stateless(getattr(given, "__func__", None))


def _is_within_stateless(now: Snapshot, path: str) -> bool:
    return any(
        path.startswith(f"{place}.") and is_stateless(one) for place, one in now.values.items()
    )


def _is_own(keeper: _Keeper, now: Snapshot, path: str) -> bool:
    """A callback's closure and globals are the program's: one may be a flag that says to stop."""
    places = (path[: dot.start()] for dot in re.finditer(r"\.", path))
    return keeper.is_hook or not any(inspect.isfunction(now.owners.get(one)) for one in places)


def _refuse(keeper: _Keeper, why: str) -> NoReturn:
    raise FanTanError(
        f"{keeper.name} cannot go on as it was: {why}. Begin another run from this one, with "
        f"init=; or, to resume without that memory, set stateless = True on {name_of(keeper.given)}"
    )
