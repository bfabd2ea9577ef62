"""What a user's hooks and callbacks remember, saved with the run and given back on resuming.

A variable is saved if it has changed since the run began. The rest is the user's to edit.
"""

import collections
import inspect
import json
import re
import warnings
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError

from ..players.populations.population import name_of
from ..support.user_code import described
from .hook_variables import (
    UNREADABLE,
    CannotRestoreError,
    Restorer,
    Snapshot,
    can_have,
    is_stateless,
    set_variable,
)

# By path: the text of each variable that has `changed`, and a checksum of each `constant` one.
Record = dict[str, dict[str, Any]]

_INDEX, _ARRAYS = "memory/index", "memory/arrays/"
_TO_SAVE_IT = "keep it in an object that has state_dict() and load_state_dict(state)"


class HookState:
    """Make it before any hook is called. `networks` are those that a hook may hold or copy."""

    def __init__(self, hooks: Mapping[str, Any], callbacks: Iterable[Any]) -> None:
        self.networks: Sequence[nn.Module] = ()
        named = dict(hooks)
        counts: collections.Counter[str] = collections.Counter()
        for one in callbacks:
            counts[name := name_of(one)] += 1
            named[f"the callback {name}" + (f" {counts[name]}" if counts[name] > 1 else "")] = one
        self._memories = [
            _Memory(name, one, is_hook=name in hooks)
            for name, one in named.items()
            if not is_stateless(one) and not is_stateless(getattr(one, "__func__", None))
        ]

    def tensors(self) -> tuple[object, dict[str, Tensor]]:
        """Something that compares equal until a change, and what safetensors is to store."""
        index: dict[str, Record] = {}
        tensors: dict[str, Tensor] = {}
        for memory in self._memories:
            index[memory.name], arrays = memory.record(self.networks)
            tensors |= {_ARRAYS + digest: torch.tensor(data) for digest, data in arrays.items()}
        text = bytearray(json.dumps(index).encode())
        return index, tensors | {_INDEX: torch.frombuffer(text, dtype=torch.uint8)}

    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        """Call each hook once first, so that it has made whatever it makes when first called."""
        index = json.loads(tensors[_INDEX].numpy().tobytes()) if _INDEX in tensors else {}
        arrays = {name.removeprefix(_ARRAYS): one for name, one in tensors.items()}
        for memory in self._memories:
            memory.restore(index.get(memory.name), arrays, self.networks)


class _Memory:
    """That of one hook or callback. A hook that loses any is refused, and a callback warned of."""

    def __init__(self, name: str, given: Any, is_hook: bool) -> None:
        self.name, self._given, self._is_hook = name, given, is_hook
        self._first = self._snapshot(()).texts

    def record(self, networks: Sequence[nn.Module]) -> tuple[Record, dict[str, Array]]:
        now = self._snapshot(networks)
        changed = self._changes(now)
        constant = {path: _crc(text) for path, text in now.texts.items() if path not in changed}
        kept = "".join(text for path, text in changed.items() if self._owns(now, path))
        digests = now.arrays.keys() & re.findall("[0-9a-f]{64}", kept)
        return {"changed": changed, "constant": constant}, {one: now.arrays[one] for one in digests}

    def restore(
        self, record: Record | None, arrays: Mapping[str, Tensor], networks: Sequence[nn.Module]
    ) -> None:
        now = self._snapshot(networks)
        if self._is_hook:
            self._check_first_call(self._changes(now), record)
        saved = record["changed"] if record else {}
        unchanged = [value for path, value in now.values.items() if path not in saved]
        restorer = Restorer(now, arrays, networks, unchanged)
        for path, text in saved.items():
            if path and path.rpartition(".")[0] not in restorer.present.owners:
                restorer.present = self._snapshot(networks)  # Its owner may be newly put back.
            self._put_back(path, text, restorer)
        # The hook may have had these when it was given, and may never change them again.
        self._first = {path: text for path, text in self._first.items() if path not in saved}

    def _check_first_call(self, changes: dict[str, str], record: Record | None) -> None:
        """Refuse a hook that has just made anew what it should have been given back."""
        for path, text in changes.items():
            if record is None:
                self._refuse(f"it remembers {_label(path)}, which the run did not save")
            if record["constant"].get(path, _crc(text)) != _crc(text):  # such as an older anchor
                self._refuse(f"it had its {_label(path)} before the run began, so give it again")

    def _put_back(self, path: str, text: str, restorer: Restorer) -> None:
        now, (place, _, name) = restorer.present, path.rpartition(".")
        owner, present = now.owners.get(place), now.values.get(path)
        if path and (owner is None or not can_have(owner, name)):
            if self._is_hook and not _is_within_stateless(now, path):
                self._lose(f"{_label(path)}, which this one does not have")
        elif not self._owns(now, path):
            if text != now.texts.get(path):
                self._lose(_label(path))
        elif self._is_hook or not text.startswith('["foreign"'):  # such as an open file
            try:
                value = restorer.restored(json.loads(text), present)
                if value is not present or path not in now.values:
                    set_variable(owner, name, value)
            except CannotRestoreError as error:
                self._lose(f"{_label(path)} ({error} cannot be made again without unpickling)")
            except Exception as error:
                self._lose(f"{_label(path)} ({' '.join(described(error).split())[:300]})")

    def _snapshot(self, networks: Sequence[nn.Module]) -> Snapshot:
        return Snapshot(self._given, networks, looks_inside=self._is_hook)

    def _changes(self, now: Snapshot) -> dict[str, str]:
        return {
            path: text
            for path, text in now.texts.items()
            if text != self._first.get(path) or text.startswith(f'["{UNREADABLE}"')
        }

    def _owns(self, now: Snapshot, path: str) -> bool:
        """A callback's closure and globals are the program's: one may be a flag to stop."""
        places = (path[: dot.start()] for dot in re.finditer(r"\.", path))
        return self._is_hook or not any(inspect.isfunction(now.owners.get(one)) for one in places)

    def _lose(self, what: str) -> None:
        if self._is_hook:
            self._refuse(f"it remembered {what}. In a new run, {_TO_SAVE_IT}")
        warnings.warn(
            f"{self.name} goes on without {what}. To have that saved, make the callback an "
            "object, and keep it as data in an attribute",
            stacklevel=2,
        )

    def _refuse(self, why: str) -> NoReturn:
        raise FanTanError(
            f"{self.name} cannot go on as it was: {why}. Begin another run from this one, with "
            "init=; or, to resume without that memory, set stateless = True on "
            + name_of(self._given)
        )


def _crc(text: str) -> int:
    return zlib.crc32(text.encode())


def _label(path: str) -> str:
    return re.sub(r"\.__\w+__", "", path).lstrip(".") or "state"


def _is_within_stateless(now: Snapshot, path: str) -> bool:
    return any(
        path.startswith(f"{place}.") and is_stateless(one) for place, one in now.values.items()
    )
