"""The warden on Windows, which has a thing made for this: a job object.

A process cannot leave its job, and Windows ends them all if the job's owner ends or is killed.
"""

import ctypes
import subprocess
import sys
import time
from collections.abc import Sequence
from ctypes import c_int64, c_size_t, c_uint32, c_void_p
from typing import Any

import psutil

assert sys.platform == "win32"

_PATIENCE = 10  # seconds
# These, and the two structures, are from Windows' headers.
_CREATE_SUSPENDED = 0x4
_PROCESS_TERMINATE, _PROCESS_SET_QUOTA = 0x1, 0x100
_DIE_ON_UNHANDLED_EXCEPTION, _KILL_ON_JOB_CLOSE = 0x400, 0x2000
_BASIC_ACCOUNTING, _EXTENDED_LIMITS = 1, 9


class _Accounting(ctypes.Structure):
    _fields_ = (
        ("times", c_int64 * 4),
        ("page_faults", c_uint32),
        ("total_processes", c_uint32),
        ("active_processes", c_uint32),
        ("terminated_processes", c_uint32),
    )


class _Limits(ctypes.Structure):
    _fields_ = (
        ("times", c_int64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("active_processes", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
        ("io_counters", c_int64 * 6),
        ("process_memory", c_size_t),
        ("job_memory", c_size_t),
        ("peaks", c_size_t * 2),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = c_void_p


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Warden:
    """Starts one program, and ends it with all that it started, as `warden.Warden` does."""

    def __init__(self) -> None:
        self._job = c_void_p(_checked(_kernel.CreateJobObjectW(None, None)))

    def start(self, command: Sequence[str], **options: Any) -> psutil.Popen:
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        given = ctypes.byref(limits), ctypes.sizeof(limits)
        _checked(_kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, *given))
        # It hears no Ctrl-C. Unless it prints to our console, it does not hear that close either.
        console = subprocess.CREATE_NO_WINDOW if options["stderr"] else 0
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP | console
        program = psutil.Popen(command, creationflags=flags, **options)
        try:
            self._take_in(program.pid)  # before it can start anything
            program.resume()
        except BaseException:
            program.kill()
            raise
        return program

    def dismiss(self) -> None:
        if not self._job:
            return
        _kernel.TerminateJobObject(self._job, 1)
        deadline = time.monotonic() + _PATIENCE
        while self._running() and time.monotonic() < deadline:  # Till then they hold their files.
            time.sleep(0.01)
        job, self._job = self._job, c_void_p()
        _kernel.CloseHandle(job)

    def _take_in(self, pid: int) -> None:
        rights = _PROCESS_TERMINATE | _PROCESS_SET_QUOTA
        process = c_void_p(_checked(_kernel.OpenProcess(rights, False, pid)))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._job, process))
        finally:
            _kernel.CloseHandle(process)

    def _running(self) -> int:
        found = _Accounting()
        room = ctypes.byref(found), ctypes.sizeof(found)
        _kernel.QueryInformationJobObject(self._job, _BASIC_ACCOUNTING, *room, None)
        return found.active_processes
