"""Starts a process under the debugger, in a job, with no error dialogs."""

from __future__ import annotations

import ctypes
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from ortdoctor.system.children.limit import ended_by
from ortdoctor.system.children.stand_in_for import start_options
from ortdoctor.system.windows.process import api
from ortdoctor.system.windows.process.debugger import Debugger

if sys.platform != "win32":
    raise ImportError("for Windows only")

_DEBUG_PROCESS, _SUSPENDED = 0x1, 0x4
_NO_ERROR_DIALOGS = 0x1 | 0x2 | 0x8000  # for a missing DLL, a crash and a missing file
_EXTENDED_LIMITS = 9
_DIE_ON_FAULT, _MAY_LEAVE, _KILL_ON_CLOSE = 0x400, 0x800, 0x2000
_ERROR_NOT_SUPPORTED, _ERROR_BAD_EXE_FORMAT = 50, 193
_DYING_SECONDS = 2


@contextmanager
def job_object(disposable: bool) -> Iterator[int]:
    """All that runs in a disposable one ends with the block, on an interrupt, or with us."""
    job = api.create_job(None, None)
    if not job:
        raise ctypes.WinError(ctypes.get_last_error())
    limits = api.JobLimits(flags=_DIE_ON_FAULT | _KILL_ON_CLOSE if disposable else _MAY_LEAVE)
    api.set_job_information(job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
    try:
        with ended_by(lambda: api.terminate_job(job, 1)) if disposable else nullcontext():
            yield job
    finally:
        api.close_handle(job)


class Child:
    """With a debugger, nothing runs unless the thread that made it keeps calling `poll`."""

    def __init__(
        self,
        command: Sequence[str] | str,
        environment: Mapping[str, str],
        *,
        debugger: Debugger | None,
        job: int,
        flags: int = 0,
        **popen_options: Any,
    ) -> None:
        api.set_error_mode(api.get_error_mode() | _NO_ERROR_DIALOGS)  # children inherit it
        # A debugged process would get a slower heap, on which faults come out differently.
        variables = {name.upper(): value for name, value in environment.items()}
        variables["_NO_DEBUG_HEAP"] = "1"

        def start(flags: int) -> subprocess.Popen[bytes]:
            options = {**start_options(), **popen_options}
            return subprocess.Popen(command, env=variables, creationflags=flags, **options)

        self.debugger = debugger or Debugger()
        self.debugged = debugger is not None
        try:
            self.process = start(flags | _SUSPENDED | (_DEBUG_PROCESS if debugger else 0))
        except OSError as error:
            if error.winerror == _ERROR_BAD_EXE_FORMAT:  # whose own text has a "%1" in it
                why = "not a program that this Windows can start; a script needs its interpreter"
                raise OSError(error.errno, why) from None
            if not debugger or error.winerror != _ERROR_NOT_SUPPORTED:
                raise
            self.debugged = False  # a 32-bit doctor cannot debug a 64-bit program
            self.process = start(flags | _SUSPENDED)
        self._handle = int(vars(self.process)["_handle"])
        api.assign_to_job(job, self._handle)  # while it is suspended, so that no grandchild escapes
        api.resume_process(self._handle)

    def poll(self, seconds: float) -> int | None:
        """The exit code, once there is one."""
        if self.debugged:
            self.debugger.pump(seconds)
            seen = self.debugger.processes.get(self.process.pid)
            return seen.exit_code if seen else None
        try:
            return self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            return None

    def kill(self) -> None:
        """Popen.kill raises for a process that is already dying."""
        api.terminate_process(self._handle, 1)

    def release(self) -> None:
        """Lets dying processes go, which they cannot while an event of theirs is unanswered."""
        self.debugger.end_observing()
        for _ in range(1000):
            if not (self.debugged and self.debugger.pump(0)):
                break
        self.debugger.detach()
        # Its DLLs cannot be deleted until it is quite gone, which is later than its last event.
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(_DYING_SECONDS)
