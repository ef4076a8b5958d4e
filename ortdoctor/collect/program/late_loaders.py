"""Picks the processes whose system calls are followed for longer, since they may yet open ORT."""

from __future__ import annotations

import os
from functools import lru_cache

from ortdoctor.collect.native.contents import names_ort
from ortdoctor.collect.program.observed import SeenProcess, is_python
from ortdoctor.system.files import Files

MOST_STOPS = 40_000  # a call stops twice
# What they run is not native code, so their own files cannot tell whether it uses ORT.
_RUNTIMES = ("node", "java", "dotnet", "mono", "libjvm.so", "libcoreclr.so")


class LateLoaders:
    def __init__(self) -> None:
        self._stops_left = MOST_STOPS
        self._processes: dict[int, int] = {}  # by thread
        self._waiting: set[int] = set()  # those of them that have no ORT yet

    def covers(self, thread: int) -> bool:
        return self._stops_left > 0 and self._processes.get(thread) in self._waiting

    def count_stop(self) -> None:
        self._stops_left -= 1

    def paused(self, thread: int, process: SeenProcess) -> None:
        if self._stops_left > 0 and _may_open_ort(process):
            self._processes[thread] = process.pid
            self._waiting.add(process.pid)
        else:
            self._waiting.discard(process.pid)

    def ended(self, thread: int) -> None:
        self._processes.pop(thread, None)


def _may_open_ort(process: SeenProcess) -> bool:
    if not process.executable or is_python(process.executable) or process.loads_ort:
        return False
    paths = (process.executable, *(process.libraries or ()))
    is_runtime = any(os.path.basename(path) in _RUNTIMES for path in paths)
    return is_runtime or _names_ort(process.executable)


@lru_cache(maxsize=256)
def _names_ort(executable: str) -> bool:
    return names_ort(Files(), executable)
