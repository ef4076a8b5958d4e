"""Runs the user's program on Windows, as if the shell had started it."""

from __future__ import annotations

import ctypes
import errno
import os
import re
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ortdoctor.collect.program.observed import Observed, SeenProcess
from ortdoctor.collect.program.windows_calls import WindowsCalls
from ortdoctor.facts.snapshot.process import ProcessStacks, ThreadStack
from ortdoctor.facts.snapshot.program import Coverage
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.windows.process import api
from ortdoctor.system.windows.process.debugger import Debuggee, Debugger, crash_from_code
from ortdoctor.system.windows.process.start import Child, job_object

if sys.platform != "win32":
    raise ImportError("for Windows only")

_POLL_SECONDS = 0.1
_EXTENSIONS = (".com", ".exe", ".bat", ".cmd")
_ENDED_BY_US = 1


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    deadline: Deadline,
    debug: bool,
    required: Sequence[str],
    streams: Mapping[int, int],
    limits: Mapping[str, int | None] | None = None,
) -> Observed:
    """The debug API reports every DLL, whatever is `required`. Windows has no `limits`."""
    program = _find(command[0], environment)
    debugger = Debugger(with_environments=True, observe=WindowsCalls) if debug else None
    with job_object(disposable=False) as job, _keys_left_to_the_program() as presses:
        words = _command_line(program, command[1:])
        child = Child(
            words,
            environment,
            debugger=debugger,
            job=job,
            close_fds=False,
            stdin=streams.get(0),
            stdout=streams.get(1),
            stderr=streams.get(2),
        )
        try:
            code = None
            while code is None and not deadline.passed and len(presses) < 2:
                code = child.poll(_POLL_SECONDS)
            processes = list(_processes(child.debugger))
            stacks = tuple(_main_stacks(child.debugger)) if code is None else ()
            if code is None:
                api.terminate_job(job, _ENDED_BY_US)
        finally:
            child.release()
    gaps: tuple[Gap, ...] = ()
    ended = all(each.exit_code is not None or each.crash for each in processes)
    coverage: Coverage = "loads" if processes and ended else "samples"
    if not processes:
        first = SeenProcess(child.process.pid, program, environment)
        processes = [replace(first, exit_code=code)]
        if crash := crash_from_code(code or 0):
            processes = [replace(first, crash=crash)]
        gaps = (Gap("the program's DLLs, stack and children", "the debug API was not used"),)
    # Shells show an exit code as a signed number, and sys.exit takes no other.
    signed = ctypes.c_int32(_ENDED_BY_US if code is None else code).value
    is_late, interrupted = code is None and len(presses) < 2, "SIGINT" if presses else None
    return Observed(signed, tuple(processes), is_late, gaps, coverage, stacks, interrupted)


def _main_stacks(debugger: Debugger) -> Iterator[ProcessStacks]:
    """This leaves the main threads suspended, so it is only for a program about to be ended."""
    for pid, process in list(debugger.processes.items()):
        if frames := process.main_stack():
            executable = next(iter(process.modules.loaded()), None)
            yield ProcessStacks(pid, executable, (ThreadStack(0, frames=frames),))


def _find(name: str, environment: Mapping[str, str]) -> str:
    """As cmd.exe finds it. CreateProcess would look beside the doctor's own python.exe first."""
    path = next((value for key, value in environment.items() if key.upper() == "PATH"), "")
    folders = [""] if os.path.dirname(name) else ["", *path.replace('"', "").split(";")]
    extensions = ("",) if name.lower().endswith(_EXTENSIONS) else _EXTENSIONS
    for candidate in (os.path.join(f, name + e) for f in folders for e in extensions):
        if os.path.lexists(candidate) and not os.path.isdir(candidate):
            return os.path.abspath(candidate)
    if os.path.isfile(name):
        return os.path.abspath(name)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def _command_line(program: str, arguments: Sequence[str]) -> str:
    """cmd reads a batch file's, and would take a bare & in an argument for a second command."""
    words = [subprocess.list2cmdline([word]) for word in (program, *arguments)]
    if program.lower().endswith((".bat", ".cmd")):
        words = [f'"{w}"' if re.search("[&|<>^]", w) and '"' not in w else w for w in words]
    return " ".join(words)


def _processes(debugger: Debugger) -> Iterator[SeenProcess]:
    """A launcher that only passes on the code of its child's crash has not crashed itself."""
    all_seen = list(debugger.processes.items())
    for index, (pid, process) in enumerate(all_seen):
        passed_on = any(later.exit_code == process.exit_code for _, later in all_seen[index + 1 :])
        yield _seen(pid, process, passed_on)


def _seen(pid: int, process: Debuggee, passed_on: bool) -> SeenProcess:
    loaded = process.modules.loaded()
    crash = process.fatal_fault or (None if passed_on else crash_from_code(process.exit_code or 0))
    seen = SeenProcess(
        pid,
        executable=next(iter(loaded), None),
        environment=process.environment,
        libraries=dict.fromkeys(loaded[1:]),
        exit_code=None if crash else process.exit_code,
        crash=crash,
    )
    if isinstance(process.observer, WindowsCalls):
        process.observer.add_to(seen)
    return seen


@contextmanager
def _keys_left_to_the_program() -> Iterator[list[int]]:
    """The console sends Ctrl+C and Ctrl+Break to the program too. The list grows with each."""
    presses: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGBREAK) if on_main_thread else ()
    earlier = {
        number: signal.signal(number, lambda key, _: presses.append(key)) for number in numbers
    }
    try:
        yield presses
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
