"""Picks out the helper programs that are started so often that looking at each would be costly.

Such a process is still seen if it loads ORT, fails, or lives long enough to be polled.
"""

from __future__ import annotations

import os
from collections import Counter
from contextlib import suppress

from ortdoctor.collect.program.observed import SeenProcess, is_python

UNEVENTFUL_RUNS = 8


class Routine:
    def __init__(self) -> None:
        self.has_any = False
        self._runs: Counter[str] = Counter()  # by the path of the executable

    def ended(self, process: SeenProcess) -> None:
        path = process.executable
        if not path or process.forked or is_python(path):
            return
        if process.exit_code == 0 and not (process.loads_ort or process.calls):
            self._runs[path] += 1
            self.has_any |= self._runs[path] >= UNEVENTFUL_RUNS

    def includes(self, pid: int) -> bool:
        with suppress(OSError):
            return self.has_any and self._runs[os.readlink(f"/proc/{pid}/exe")] >= UNEVENTFUL_RUNS
        return False
