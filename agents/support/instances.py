"""An instance of a user's policy, and how each seat gets one of its own.

A file is loaded again, a class is called again, and anything else is copied. A copy of a function
has its own globals, which are swapped in for each call.
"""

import contextlib
import copy
import functools
import inspect
import io
import pickle
import threading
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from fantan_env.arrays import Array
from fantan_env.errors import FanTanError
from fantan_env.game.checks import checked_action
from fantan_env.game.notes import IF_STATELESS
from fantan_env.rules import Rules

from .importing import Namespace, Source, is_from_a_file, is_ours
from .pickling import Globals, pickled
from .policy_state import PolicyState, Variable
from .seeding import GLOBAL_GENERATORS, Seeded, borrowed_generators, reseed, seed_generators
from .user_code import blamed

_HOOKS, _CLAIMS = ("deal_begins", "deal_over"), ("stateless", "version")
_UNSET = object
_SWAPPING = threading.RLock()


class Named(NamedTuple):
    """What `file.py:attribute` names."""

    source: Source
    attribute: str


class Instance:
    """The `policy` is a function or an object. Its `maker`, if any, makes a new one.

    Whoever calls it has lent the generators. It is the driver's `InstanceProtocol`.
    """

    _is_last_user = False  # of its namespace

    def __init__(
        self,
        policy: Any,
        rules: Rules,
        name: str,
        maker: Named | type | None = None,
        namespace: Namespace | None = None,
    ) -> None:
        self.policy, self.rules, self.name = policy, rules, name
        self.maker, self.namespace = maker, namespace
        self.in_deal = False  # whether it has been shown a turn since it was last told of a deal
        self._beside = _beside(policy, namespace)
        self._takes_rules: dict[str, bool] = {}  # for each method; all instances share it
        self._methods: dict[str, Any] = {}
        self._variables: list[Variable] = []
        self._values: list[Any] = []  # of those variables, which are swapped in for each call
        self._copied_from: Instance | None = None  # whose namespace must stay open

    @classmethod
    def of(cls, given: Any, rules: Rules, name: str) -> "Instance":
        """From a policy, a class or a `Named`. It draws the same each time that it is made."""
        if not isinstance(given, Named | type):
            return cls(given, rules, name)
        with borrowed_generators(0):
            return cls._made(given, rules, name)

    @classmethod
    def _made(cls, maker: Named | type, rules: Rules, name: str) -> "Instance":
        namespace, policy = None, maker
        if isinstance(maker, Named):
            namespace = Namespace(maker.source)
            policy = namespace.get(maker.attribute) if maker.attribute else namespace.entry()
            if not namespace.modules:  # It is a library's, which is imported only once.
                return cls.of(policy, rules, name)
        if isinstance(policy, type):
            with namespace or contextlib.nullcontext(), blamed(name, 0):
                policy = policy(rules=rules) if _takes_rules(policy) else policy()
        return cls(policy, rules, name, maker, namespace)

    def suited(self) -> "Instance":
        """An `Agent` has rules of its own, which may differ in their stakes or reward."""
        if isinstance(self.policy, Seeded):
            agent: Any = self.policy
            if not hasattr(agent, "rules"):  # Its `__init__` did not call ours.
                agent.rules = self.rules
            elif agent.rules != self.rules:
                self.policy = copy.copy(agent)
                self.policy.rules = self.rules
        return self

    def under(self, rules: Rules) -> "Instance":
        """The same policy, told of other rules. One with a maker is made again under them."""
        if self.maker:
            return self.of(self.maker, rules, self.name).suited()
        return Instance(self.policy, rules, self.name, None, self.namespace).suited()

    def member(self, name: str) -> Any:
        """What the user has defined under a name, or None. A function is its own `act`."""
        found = getattr(self.policy, name, self.policy if name == "act" else None)
        if name in _HOOKS and inspect.ismethod(found) and is_ours(found):
            # Every agent inherits both hooks, and ours say whether they use them.
            uses_it = "learns" if name == "deal_over" else "keeps_notes"
            return found if getattr(found.__self__, uses_it, False) is True else None
        return self._beside.get(name) if found is None or found is False else found

    def method(self, name: str) -> Callable[..., Any] | None:
        """A member that can be called, and is handed the rules if it asks for them."""
        if name not in self._methods:
            found = self.member(name)
            if callable(found) and name not in self._takes_rules:
                self._takes_rules[name] = _takes_rules(found)
            if callable(found) and self._takes_rules[name]:
                found = functools.partial(found, rules=self.rules)
            self._methods[name] = found if callable(found) else None
        return self._methods[name]

    def call(self, name: str, *arguments: Any) -> Any:
        method: Any = self._methods.get(name) or self.method(name)
        return self._with_own_values(method, *arguments) if self._variables else method(*arguments)

    def deal_begins(self, key: int) -> None:
        if self.method("deal_begins"):
            seed_generators(key)
            with blamed(f"in deal_begins, {self.name}", 0):
                self.call("deal_begins")

    def move(self, observation: Array, mask: Array, key: int) -> int:
        self.in_deal = True
        seed_generators(key)
        seen = {"observation": observation.copy(), "action_mask": mask.copy()}
        answered = False
        try:  # Entering `blamed` on every turn would cost as much as a quick policy's move.
            answer, answered = self.call("act", seen), True
            return checked_action(answer)
        except BaseException:
            with blamed(self.name, 0, bad_action=answered):
                raise

    @functools.cached_property
    def state(self) -> PolicyState:
        """Instances of a class share what lies outside them, unless its file is loaded for each."""
        policy, modules = self.policy, self.namespace.modules.values() if self.namespace else ()
        kinds = type(policy.__self__ if inspect.ismethod(policy) else policy).__mro__
        is_named = self.namespace or is_from_a_file(kinds[0])
        roots = [policy, self._beside]
        roots += [value for one in modules for key, value in vars(one).items() if key[:2] != "__"]
        common: list[Any] = []
        if not is_named and not isinstance(policy, types.FunctionType):
            methods = [getattr(one, "__func__", one) for it in kinds for one in vars(it).values()]
            common = [*kinds, *filter(inspect.isfunction, methods)]
        return self._with_own_values(PolicyState, roots, common)

    def snapshot(self) -> bytes:
        """What it holds for itself, which changes if it takes a note."""
        shared, pickler = self.state.shared, pickle.Pickler(data := io.BytesIO())
        pickler.persistent_id = lambda part: (  # type: ignore[method-assign]
            id(part) if id(part) in shared or isinstance(part, type | types.FunctionType) else None
        )
        variables = self.state.variables
        self._with_own_values(lambda: pickler.dump((self.policy, _values_of(variables))))
        return data.getvalue()

    def another(self, key: int) -> "Instance":
        """A new one for a seat. Each generator that is made for it gets a stream of its own."""
        state = self.state
        if self.maker:
            seed_generators(0)
            other = self._made(self.maker, self.rules, self.name).suited()
            other._takes_rules, other.maker = self._takes_rules, None
            other._is_last_user = True
        else:
            other = self._copy(dict(state.shared))
            is_function = inspect.isroutine(inspect.unwrap(self.policy))
            if other.policy is self.policy and not (is_function or inspect.ismodule(self.policy)):
                raise self._uncopyable("its copy is itself")
        if any(self.maker or id(one) not in state.shared for one in state.generators):
            for generator in other.state.generators:
                if id(generator) not in state.shared:
                    reseed(generator, key)
        return other

    def _copy(self, memo: dict[int, Any]) -> "Instance":
        variables = self.state.variables
        memo |= {id(one): one for one in GLOBAL_GENERATORS}
        try:
            # The original waits for the lock too, or it would be read with a copy's values.
            with _SWAPPING if variables else contextlib.nullcontext():
                policy, beside, values = self._with_own_values(
                    lambda: copy.deepcopy((self.policy, self._beside, _values_of(variables)), memo)
                )
        except Exception as error:
            raise self._uncopyable(error) from error
        other = Instance(policy, self.rules, self.name, None, self.namespace)
        other._beside, other._takes_rules, other._copied_from = beside, self._takes_rules, self
        other._variables, other._values = variables, values
        return other

    def _uncopyable(self, cause: object) -> FanTanError:
        return FanTanError(
            f"{self.name} needs an instance for each seat, but it cannot be copied ({cause}); give "
            f"its class or file.py:name, which is made anew for each seat, or {IF_STATELESS}"
        )

    def _with_own_values(self, function: Callable[..., Any], *arguments: Any) -> Any:
        if not self._variables:  # Most policies have none, and so never wait for another's move.
            return function(*arguments)
        with _SWAPPING:
            outer = _values_of(self._variables)
            try:
                _assign(self._variables, self._values)
                answer = function(*arguments)
                self._values = _values_of(self._variables)
                _assign(self._variables, outer)
            except BaseException:  # Ctrl-C may come at any of those steps, even the last.
                _assign(self._variables, outer)
                raise
            return answer

    def __del__(self) -> None:
        if self._is_last_user and (namespace := self.namespace):
            vars(self).clear()  # The policy goes first, while its own globals still stand.
            namespace.close()

    def __deepcopy__(self, memo: dict[int, Any]) -> "Instance":
        """With generators of its own too, so that asking it leaves the original as it was."""
        shared = self.state.shared.items()
        modules = {key: one for key, one in shared if isinstance(one, types.ModuleType | Globals)}
        try:
            other = self._copy(modules | memo)
        except FanTanError:
            if not self.maker:
                raise
            return self.of(self.maker, self.rules, self.name)
        other.maker, other.in_deal = self.maker, self.in_deal
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self.maker, Named):
            return Instance.of, (self.maker, self.rules, self.name)
        state = {"in_deal": self.in_deal}
        if not self.namespace and not self._variables:
            return Instance, (self.policy, self.rules, self.name, self.maker), state
        # No other process can import its code, or see the values that are swapped in.
        data = self._with_own_values(pickled, (self.policy, self._beside))
        return _unpickled, (data, self.rules, self.name), state


def _values_of(variables: list[Variable]) -> list[Any]:
    return [getattr(home, name, _UNSET) for home, name in variables]


def _assign(variables: list[Variable], values: list[Any]) -> None:
    for (home, name), value in zip(variables, values, strict=True):
        if value is not _UNSET:
            setattr(home, name, value)
        elif hasattr(home, name):
            delattr(home, name)


def _unpickled(data: bytes, rules: Rules, name: str) -> Instance:
    policy, beside = pickle.loads(data)
    instance = Instance(policy, rules, name)
    instance._beside = beside
    return instance


def _beside(policy: Any, namespace: Namespace | None) -> dict[str, Any]:
    """What a policy may define in its file or its object, and not on itself."""
    if inspect.ismethod(policy):
        return {name: getattr(policy.__self__, name, None) for name in ("deal_begins", *_CLAIMS)}
    if namespace:
        names = _CLAIMS if hasattr(policy, "act") else (*_HOOKS, *_CLAIMS)
        return {name: vars(namespace.main).get(name) for name in names}
    if isinstance(policy, types.FunctionType) and policy.__name__ == "act":
        return {name: policy.__globals__.get(name) for name in (*_HOOKS, "stateless")}
    return {}


def _takes_rules(function: Callable[..., Any]) -> bool:
    with contextlib.suppress(ValueError):  # Some built-ins have no signature.
        return "rules" in inspect.signature(function).parameters
    return False
