"""Process control on Windows."""

from __future__ import annotations

import msvcrt
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import IO

from ortdoctor.facts.catalog.windows_errors import code_in_ctypes_error
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.system.children.capture import Capture
from ortdoctor.system.children.launch import Probe, child_command, child_environment, child_input
from ortdoctor.system.children.limit import Limit
from ortdoctor.system.windows.process.debugger import Debuggee, Debugger, crash_from_code
from ortdoctor.system.windows.process.start import Child, job_object

if sys.platform != "win32":
    raise ImportError("for Windows only")

_POLL_SECONDS = 0.1
_DRAIN_SECONDS = 5
_VARIABLES = {
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "PYTHON_MANAGER_AUTOMATIC_INSTALL": "false",  # or its python.exe may download a Python
}


def supervise(probe: Probe, limit: Limit, capture: Capture) -> ChildRun:
    with ExitStack() as afterwards, job_object(disposable=True) as job:
        child, events, channel = _start(probe, job)
        process = child.process
        assert process.stdin and process.stdout and process.stderr
        for thread in (
            _in_background(_send, process.stdin, child_input(probe, channel)),
            _in_background(_drain, process.stdout, capture.stdout.feed),
            _in_background(_drain, process.stderr, capture.stderr.feed),
            _in_background(_drain, events, capture.events.feed),
        ):
            afterwards.callback(thread.join, _DRAIN_SECONDS)
        afterwards.callback(child.release)
        afterwards.callback(child.kill)  # in case it could not be put in the job
        run = _wait(child, limit, capture)
    seen = _interpreter(child, capture)
    fault = seen.last_fault if seen and not run.crash else None
    run = replace(run, trace=seen.trace if seen else None, handled_fault=fault)
    for event in capture.events.kept:
        # On Windows ctypes turns a fault into an OSError. Any other caller would have died of it.
        if event.get("type") == "OSError" and (
            code := code_in_ctypes_error(str(event.get("message")))
        ):
            capture.events.stage = event.get("stage")
            crash = fault if fault and fault.code == code else crash_from_code(code)
            return ChildRun("crashed", crash=crash, trace=run.trace)
    return run


def _start(probe: Probe, job: int) -> tuple[Child, IO[bytes], int]:
    read_end, write_end = os.pipe()
    try:
        channel = msvcrt.get_osfhandle(write_end)
        os.set_handle_inheritable(channel, True)
        child = Child(
            child_command(probe),
            {**child_environment(probe), **_VARIABLES},
            debugger=Debugger() if probe.trace else None,
            job=job,
            flags=subprocess.CREATE_NEW_PROCESS_GROUP,  # Ctrl+C is for us alone
            startupinfo=subprocess.STARTUPINFO(lpAttributeList={"handle_list": [channel]}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
    except BaseException:
        os.close(read_end)
        raise
    finally:
        os.close(write_end)
    return child, os.fdopen(read_end, "rb"), channel


def _wait(child: Child, limit: Limit, capture: Capture) -> ChildRun:
    while (exit_code := child.poll(_POLL_SECONDS)) is None:
        if ending := limit.reached():
            seen = _interpreter(child, capture) if ending == "timed-out" else None
            return ChildRun(ending, hung_at=seen.main_stack() if seen else ())
    crash = child.debugger.crash_behind(exit_code)
    return (
        ChildRun("crashed", crash=crash) if crash else ChildRun("exited-early", exit_code=exit_code)
    )


def _interpreter(child: Child, capture: Capture) -> Debuggee | None:
    """A virtual environment's python.exe only starts the real one."""
    processes = child.debugger.processes
    return processes.get(capture.events.pid or 0) or next(reversed(processes.values()), None)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def _drain(pipe: IO[bytes], feed: Callable[[bytes], None]) -> None:
    with suppress(OSError), pipe:
        while data := os.read(pipe.fileno(), 65536):
            feed(data)


def _send(pipe: IO[bytes], data: bytes) -> None:
    with suppress(OSError), pipe:
        pipe.write(data)
