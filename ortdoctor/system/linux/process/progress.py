"""Tells a slow process from a stuck one: for how long it has done no work."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass

from ortdoctor.system.linux.process import procfs

_SECONDS_BETWEEN_LOOKS, _WINDOW_SECONDS = 0.25, 2.0
# In hundredths of a second for each window. A timer or a heartbeat takes less.
_LEAST_TICKS = 4
_LOOKS_HELD_UP = 3  # a signal wakes even a stuck thread for a moment


@dataclass
class _History:
    worked_at: float
    window_start: float
    ticks: int  # of CPU time, at the start of the window
    reads: int  # pages that came from a disk
    looks_held_up: int = 0


class Progress:
    """Tells how long processes have been idle. Without /proc, none is called idle."""

    def __init__(self) -> None:
        self._histories: dict[int, _History] = {}
        self._looked_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._looked_at >= _SECONDS_BETWEEN_LOOKS

    def look(self, pids: Iterable[int]) -> None:
        now = self._looked_at = time.monotonic()
        histories = {}
        for pid in pids if procfs.available() else ():
            fields = procfs.read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
            if len(fields) < 13:
                continue
            ticks, reads = int(fields[11]) + int(fields[12]), int(fields[9])
            history = histories[pid] = self._histories.get(pid) or _History(now, now, ticks, reads)
            # One that is waiting for a core, or that someone has stopped, is not stuck.
            held_up = history.looks_held_up + 1 if fields[0] in (b"R", b"T", b"t") else 0
            history.looks_held_up = held_up
            has_worked = ticks - history.ticks >= _LEAST_TICKS or reads != history.reads
            if has_worked or held_up >= _LOOKS_HELD_UP:
                histories[pid] = _History(now, now, ticks, reads, held_up)
            elif now - history.window_start > _WINDOW_SECONDS:
                history.window_start, history.ticks = now, ticks
        self._histories = histories

    def idle_seconds(self, pid: int | None = None) -> float | None:
        """For one process, or else for all together. None if it was never looked at."""
        histories = self._histories
        times = [each.worked_at for key, each in histories.items() if pid in (None, key)]
        return round(self._looked_at - max(times), 1) if times else None
