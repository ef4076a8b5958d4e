"""Notes each attempt of a program to open ORT's library, from its system calls on Linux."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

from ortdoctor.collect.native.contents import DYLIB_VARIABLE
from ortdoctor.collect.program.observed import SeenProcess, may_be_ort
from ortdoctor.facts.snapshot.failed_load import OpenAttempt
from ortdoctor.system.binaries import read_binary
from ortdoctor.system.linux.process.ld_debug import HARDWARE_FOLDER

if sys.platform == "win32":
    raise ImportError("not for Windows")

MOST_ATTEMPTS = 200
# A load is followed for so many stops after the last one that had to do with it.
_STOPS_FOLLOWED = 60


class OpenAttempts:
    def __init__(self, process_of: Callable[[int], SeenProcess | None]) -> None:
        self._process_of = process_of
        self._stops_left: dict[int, int] = {}  # of the threads that are loading ORT
        self._needed: dict[int, set[str]] = {}  # by the files that such a thread has opened

    def follows(self, thread: int) -> bool:
        """Whether it is loading ORT, so that its system calls matter however many came before."""
        return thread in self._stops_left

    def expect_load(self, thread: int) -> None:
        self._stops_left[thread] = _STOPS_FOLLOWED

    def stepped(self, thread: int) -> None:
        from ortdoctor.system.linux.process.file_calls import absolute, finished_file_call
        from ortdoctor.system.linux.process.stack import file_at

        self._count_stop(thread)
        call = finished_file_call(thread)
        if call is None:
            return
        name = os.path.basename(call.path)
        if name in self._needed.get(thread, ()) and call.is_open:
            self._note_dependency(thread, absolute(thread, call.path), call.error)
            return
        is_named = may_be_ort(name)
        if not (is_named or (call.is_open and ".so" in name and self._is_chosen(thread, name))):
            return
        caller = os.path.basename(file_at(thread, call.caller) or "")
        by_loader = call.is_open and caller.startswith("ld-")
        if by_loader or call.error:
            path = absolute(thread, call.path)
            file = None if call.error else read_binary(path)
            self._note(thread, OpenAttempt(path, call.error, by_loader, file, os.path.isfile(path)))

    def _count_stop(self, thread: int) -> None:
        if self._stops_left.get(thread):
            self._stops_left[thread] -= 1
        else:
            self._stops_left.pop(thread, None)
            self._needed.pop(thread, None)

    def _is_chosen(self, thread: int, name: str) -> bool:
        """Rust's ort crate opens whatever this variable names."""
        process = self._process_of(thread)
        chosen = (process.environment or {}).get(DYLIB_VARIABLE) if process else None
        return chosen is not None and os.path.basename(chosen) == name

    def _note(self, thread: int, attempt: OpenAttempt) -> None:
        process = self._process_of(thread)
        if process is None or len(process.open_attempts) >= MOST_ATTEMPTS:
            return
        self.expect_load(thread)
        if attempt.file:
            self._needed[thread] = set(attempt.file.needed)
            process.missing_dependencies = {}
        elif HARDWARE_FOLDER.search(attempt.path):
            return
        process.open_attempts[attempt.path, attempt.by_loader] = attempt

    def _note_dependency(self, thread: int, path: str, error: str | None) -> None:
        process, name = self._process_of(thread), os.path.basename(path)
        if process is None:
            return
        self.expect_load(thread)
        if error:
            process.missing_dependencies[name] = None
        else:
            process.missing_dependencies.pop(name, None)
            self._needed[thread].update(read_binary(path).needed)
