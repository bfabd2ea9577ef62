"""What working with other processes and hosts takes: the same code there, and no trace here."""

import contextlib
import functools
import hashlib
import importlib
import os
import socket
from collections.abc import Callable, Iterator
from pathlib import Path

import fantan_env


@functools.cache
def code_version() -> str:
    """The release and a hash of its source, since two checkouts may have one release's number."""
    digest = hashlib.sha256()
    for package in (Path(fantan_env.__file__).parent, Path(__file__).parents[1]):
        for name in sorted(one.relative_to(package).as_posix() for one in package.rglob("*.py")):
            digest.update((package / name).read_bytes().replace(b"\r\n", b"\n"))
    return f"{fantan_env.__version__} (source {digest.hexdigest()[:10]})"


def other_version(who_has_what: str, ours: str) -> str:
    return f"{who_has_what}, and this job needs {ours}; install the same version on every host"


def version_check() -> Callable[[], str | None]:
    """A function that gives a complaint unless the host that runs it has this very code.

    It is pickled whole and names nothing of ours, so it runs where this package is absent too.
    """
    ours, module = code_version(), __name__
    wording = other_version("the worker on {} {}", ours)

    def complaint() -> str | None:
        try:
            theirs = importlib.import_module(module).code_version()
            has = None if theirs == ours else f"has fantan-env {theirs}"
        except Exception as error:
            is_older = getattr(error, "name", None) == module
            has = "has an older fantan-env" if is_older else f"cannot import fantan-env ({error})"
        return has and wording.format(socket.gethostname(), has)

    return complaint


def take_standard_input() -> int:
    """Give its descriptor to the caller alone. Any other code in the process finds it empty."""
    taken = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return taken


@contextlib.contextmanager
def environment_kept(**settings: str) -> Iterator[None]:
    """Set some variables for a block. They, and any that a library sets in it, are put back."""
    before = dict(os.environ)
    try:
        os.environ.update(settings)
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
