"""Making a command's output fit whatever it is sent to, and putting the streams back after."""

import codecs
import contextlib
import errno
import io
import os
import sys
import warnings
from collections.abc import Iterator

from ..support.console import printable

_RESPELLED = "fantan-respelled"
_IN_ASCII = {"±": "+/-", "−": "-", "–": "-", "×": "x", "♣": "c", "♦": "d", "♥": "h", "♠": "s"}


@contextlib.contextmanager
def plain_streams() -> Iterator[None]:
    """Spell out what the encoding lacks, and give each warning one line."""
    codecs.register_error(_RESPELLED, _respelled)
    streams = [one for one in (sys.stdout, sys.stderr) if isinstance(one, io.TextIOWrapper)]
    before = [stream.errors for stream in streams]
    for stream in streams:
        stream.reconfigure(errors=_RESPELLED)
    usual = warnings.formatwarning
    warnings.formatwarning = lambda message, *_, **__: f"warning: {printable(str(message))}\n"
    try:
        yield
    finally:
        warnings.formatwarning = usual
        for stream, errors in zip(streams, before, strict=True):
            try:
                stream.flush()
            except OSError:  # Python would try again at exit, and complain.
                with open(os.devnull, "w") as nowhere:
                    os.dup2(nowhere.fileno(), stream.fileno())
            stream.reconfigure(errors=errors)


def is_closed_pipe(error: Exception) -> bool:
    """Windows calls a write to one an invalid argument, with no file's name or code of its own."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return not (error.filename or error.winerror or sys.stdout.isatty())
    return isinstance(error, BrokenPipeError)


def _respelled(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_IN_ASCII.get(one) or ascii(one)[1:-1] for one in lacking), error.end
