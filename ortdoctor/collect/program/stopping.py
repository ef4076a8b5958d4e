"""Takes the stacks of the program's processes just before a signal or the deadline ends it."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ortdoctor.collect.program.observed import is_python
from ortdoctor.collect.program.sampler import Sampler
from ortdoctor.facts.snapshot.process import ProcessStacks
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.progress import Progress

if sys.platform == "win32":
    raise ImportError("not for Windows")

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM)
MOST_PROCESSES = 32
_MOST_TIMES = 8  # a program may end children of its own all day
_SAME_MOMENT = 1.0  # seconds; one signal to a group reaches each of its processes
_READING_SECONDS = 3.0
_NOT_THE_PROGRAMS = ("_ortdoctor_watcher", "<frozen importlib")


class Stacks:
    def __init__(self, root: int, sampler: Sampler) -> None:
        self.taken: tuple[ProcessStacks, ...] = ()
        self._root, self._sampler = root, sampler
        self._progress = Progress()
        self._taken_at: list[float] = []
        self._asked, self._answered = False, threading.Event()

    def follow_progress(self) -> None:
        if self._progress.is_due:
            self._progress.look(self._pids())

    def signalled(self, number: int, sender: Callable[[], int | None]) -> None:
        """Called by the tracer, while it holds back a signal from one of the processes."""
        if number == signal.SIGSTOP and self._asked:
            self._asked = False
            self._take(use_ptrace=True)
            self._answered.set()
        elif number in ENDING_SIGNALS and self._is_wanted() and not self._is_own(sender()):
            self._take(use_ptrace=True)

    def before_signal(self, is_traced: bool) -> None:
        """Called before the doctor passes on a signal. A tracer will see that one arrive."""
        if not is_traced and self._is_wanted():
            self._take(use_ptrace=False)

    def before_kill(self, is_traced: bool) -> None:
        """Only the tracer's thread can read registers, and it wakes when a process stops."""
        if is_traced:
            self._asked = True
            with suppress(OSError):
                os.kill(self._root, signal.SIGSTOP)
            if self._answered.wait(1) or (
                not self._asked and self._answered.wait(_READING_SECONDS)
            ):
                return
        self._take(use_ptrace=False)

    def _is_wanted(self) -> bool:
        times = self._taken_at
        return not times or (
            len(times) < _MOST_TIMES and time.monotonic() - times[-1] > _SAME_MOMENT
        )

    def _is_own(self, sender: int | None) -> bool:
        """A Python that ends its workers, as multiprocessing does, is not being stopped."""
        process = self._sampler.processes.get(sender or 0)
        return process is not None and is_python(process.executable)

    def _pids(self) -> list[int]:
        """Processes that have ORT come first, in case there are too many."""
        known = self._sampler.processes
        others = [pid for pid in self._sampler.alive() if pid != self._root and pid in known]
        others.sort(key=lambda pid: not (pid in known and known[pid].loads_ort))
        return [self._root, *others][:MOST_PROCESSES]

    def _take(self, use_ptrace: bool) -> None:
        if not procfs.available():
            return
        idle_seconds = {pid: self._progress.idle_seconds(pid) for pid in self._pids()}
        from ortdoctor.system.linux.process.live_stacks import read_process

        started, taken = time.monotonic(), []
        for pid, idle in idle_seconds.items():
            if time.monotonic() - started > _READING_SECONDS:
                break
            if stacks := read_process(pid, use_ptrace and _is_traced(pid)):
                taken.append(_without_watcher(replace(stacks, idle_seconds=idle)))
        self.taken = tuple(taken) or self.taken
        self._taken_at.append(time.monotonic())


def _is_traced(pid: int) -> bool:
    return procfs.status(pid).get(b"TracerPid", b"0") != b"0"


def _without_watcher(stacks: ProcessStacks) -> ProcessStacks:
    threads = []
    for thread in stacks.threads:
        own = [x for x in thread.python if not any(name in x.file for name in _NOT_THE_PROGRAMS)]
        threads.append(replace(thread, python=tuple(own)))
    return replace(stacks, threads=tuple(threads))
