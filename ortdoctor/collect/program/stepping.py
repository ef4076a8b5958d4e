"""Decides for how long the program stops at each system call, so that no library is missed.

The loader's hook reports the loads that succeed at less cost, but it does not fit every loader, and
it never sees a file that could not be opened.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from ortdoctor.collect.program.observed import SeenProcess, is_python
from ortdoctor.facts.catalog import providers
from ortdoctor.support.paths import base_name

# A call stops twice. More is spent where an exit code depends on the answer.
MOST_STOPS, MOST_STOPS_IF_REQUIRED = 4_000, 20_000
# Once a library is mapped, the loader leaves that call, closes the file and enters munmap.
_FEWEST_STOPS_MAPPED = 4


class Stepping:
    def __init__(self, required: Iterable[str]) -> None:
        self._awaited = {name for name in required if providers.describe(name).library}
        self._has_goal = bool(self._awaited)
        self._stops_left = MOST_STOPS_IF_REQUIRED if self._has_goal else MOST_STOPS
        self._stops: Counter[int] = Counter()
        self._libraries: object = None  # the last that were looked through
        self._has_ort = False
        self._pythons: set[int] = set()  # their threads; the watcher sees more, at no cost

    @property
    def goes_on(self) -> bool:
        return self._stops_left > 0

    def covers(self, thread: int) -> bool:
        return self.goes_on and thread not in self._pythons

    def count_stop(self, thread: int) -> bool:
        """Whether the libraries are to be read at this one."""
        self._stops_left -= 1
        self._stops[thread] += 1
        return self._stops[thread] % _FEWEST_STOPS_MAPPED == 0

    def paused(self, thread: int, process: SeenProcess) -> None:
        if not self.goes_on:
            return
        if is_python(process.executable):
            self._pythons.add(thread)
            return
        self._pythons.discard(thread)
        if process.libraries is not self._libraries:
            self._libraries, self._has_ort = process.libraries, process.loads_ort
            found = (providers.of_library(base_name(path)) for path in process.libraries or ())
            self._awaited -= {provider.name for provider in found if provider}
        # A session starts its threads after its providers are loaded, and before any inference.
        if self._has_ort and not self._awaited and (self._has_goal or thread != process.pid):
            self._stops_left = 0
