"""The facts of an ELF core. Of its memory, only stacks and listed variables leave this module."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

from ortdoctor.collect.examine.sighting import Sighting
from ortdoctor.collect.native.contents import holds_ort
from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.collect.variables import recorded
from ortdoctor.facts.snapshot.examined import ChangedFile, Examined
from ortdoctor.facts.snapshot.process import Crash, ProcessStacks, ThreadStack
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.target import Gap, Platform
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.children.blame import blamed_module
from ortdoctor.system.compression import DAMAGE, decompressed
from ortdoctor.system.files import Files
from ortdoctor.system.linux.process.core_file import BadCore, Core, Thread
from ortdoctor.system.linux.process.python_stack import python_reader
from ortdoctor.system.linux.process.stack import position_in, walk_stack
from ortdoctor.system.linux.process.thrown import exception_in

if sys.platform == "win32":
    raise ImportError("not for Windows")

LARGEST_UNPACKED = 256 << 30

_PIECE = 1 << 20
_MOST_THREADS = 64
# The signals that leave a core, by Linux's numbers, whichever system reads it.
_SIGNALS = {
    3: "SIGQUIT", 4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE",
    11: "SIGSEGV", 24: "SIGXCPU", 25: "SIGXFSZ", 31: "SIGSYS",
}  # fmt: skip


def read_core(path: str, files: Files, deadline: Deadline) -> Sighting:
    try:
        with _unpacked(path, deadline) as stream:
            return _sighting(Core(stream, files), path, files)
    except BadCore as error:
        raise InputError(f"{path} {error}") from None
    except DAMAGE as error:
        reason = getattr(error, "strerror", None)
        problem = f"cannot be read: {reason}" if reason else f"is cut short or damaged: {error}"
        raise InputError(f"{path} {problem}") from None


@contextmanager
def _unpacked(path: str, deadline: Deadline) -> Iterator[IO[bytes]]:
    """A compressed core goes into a temporary file that has no name, and no room for its zeros."""
    with open(path, "rb") as file, decompressed(file) as stream:
        if stream is file:
            yield file
            return
        with tempfile.TemporaryFile() as copy:
            while data := stream.read(_PIECE):
                if data == bytes(len(data)):
                    copy.seek(len(data), os.SEEK_CUR)
                else:
                    copy.write(data)
                if copy.tell() > LARGEST_UNPACKED:
                    raise BadCore(f"is refused: it unpacks to over {LARGEST_UNPACKED >> 30} GiB")
                if deadline.passed:
                    raise BadCore("could not be unpacked before the deadline")
            copy.truncate()
            yield copy


def _sighting(core: Core, path: str, files: Files) -> Sighting:
    libraries = core.libraries()
    changed = tuple(
        ChangedFile(each, "replaced" if files.is_file(each) else "deleted")
        for each in libraries
        if not core.file_for(each)
    )
    threads = tuple(_threads(core))
    crash = _crash(core, threads[0])
    has_library = any(map(ORT_FILE.search, libraries))
    process = WatchedProcess(
        core.pid,
        core.program,
        crash=crash,
        libraries=tuple(libraries),
        uses_ort=has_library or holds_ort(files, core.program),
    )
    is_reserved = bool(crash and crash.fault_address and core.is_reserved(crash.fault_address))
    program = ProgramFacts(
        name=os.path.basename(core.program),
        exit_code=128 + (crash.code or 0) if crash else 0,
        processes=(process,),
        coverage="exits",
        stacks=(ProcessStacks(core.pid, core.program, threads),),
        examined=Examined("core", path, changed, fault_in_reserved_memory=is_reserved),
    )
    *strings, executed = core.first_strings() or [""]
    variables = dict(each.split("=", 1) for each in strings if "=" in each)
    folder = variables.get("PWD", "/")
    files.working_folder = folder if os.path.isabs(folder) and files.is_dir(folder) else "/"
    machine = core.machine.replace("_", "-")
    return Sighting(
        program,
        process,
        files,
        recorded(variables),
        (executed, core.first_word),
        platform=Platform("linux", machine, 64),
        gaps=tuple(_gaps(crash, changed)),
    )


def _threads(core: Core) -> Iterator[ThreadStack]:
    python = python_reader(core)
    # A pthread_t points into its thread's stack, except for the first thread's.
    states = {core.region(key): at for key, at in python.threads().items()} if python else {}
    for index, thread in enumerate(core.threads[:_MOST_THREADS]):
        start = position_in(thread.words, core.machine)
        assert start is not None
        state = states.get(core.region(start.stack_pointer))
        if state is None and thread.tid == core.pid and states:
            state = list(states.values())[-1]  # the oldest is the last on CPython's list
        yield ThreadStack(
            thread.tid,
            frames=walk_stack(core, start, from_first_signal=index == 0),
            python=python.stack(state) if python and state else (),
        )


def _crash(core: Core, stack: ThreadStack) -> Crash | None:
    """None for a core that a debugger took of a process that went on."""
    thread = core.threads[0]
    if thread.signal not in _SIGNALS:
        return None
    by_kernel = core.signal_code is None or core.signal_code > 0
    crash = Crash(
        _SIGNALS[thread.signal],
        blamed_module(stack.frames),
        stack.frames,
        thread.signal,
        core.signal_field if core.signal_code and by_kernel else None,
        stack_source="core",
        sent=not by_kernel and core.signal_field & 0xFFFFFFFF != core.pid,
    )
    return replace(crash, exception=_exception(core, thread, crash))


def _exception(core: Core, thread: Thread, crash: Crash) -> str | None:
    """Only its type, since its message is the program's data."""
    thrown = exception_in(core, thread.words) if crash.signal == "SIGABRT" else None
    return thrown[0] if thrown else None


def _gaps(crash: Crash | None, changed: tuple[ChangedFile, ...]) -> Iterator[Gap]:
    last = crash.frames[-1].module if crash and crash.frames else None
    if any(each.path == last for each in changed):
        why = f"it leads through {last}, which is not here as it was; give its files with --root"
        yield Gap("the rest of the stack", why)
