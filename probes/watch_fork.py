"""Looks on, in a forked child, at the first run of each session that its parent created."""

from __future__ import annotations

from typing import Any, Callable

from .watch_wrap import Afterwards, observed

_RUN_METHODS = ("run", "run_with_iobinding", "run_with_ort_values")
MOST_RUNS = 2000


class ForkWatcher:
    """The wrappers remove themselves after a while, so that a long loop pays nothing.

    They go on ORT's compiled class, since `session.run` may have been bound before the fork.
    """

    def __init__(self, session_class: Any, first_run: Callable[[Any], Afterwards]) -> None:
        self._first_run = first_run
        self._unrun: set[int] = set()
        self._runs_left = 0
        self._owner = session_class
        names = (name for name in _RUN_METHODS if name in vars(self._owner))
        self._originals = {name: vars(self._owner)[name] for name in names}
        self._wrappers = {name: observed(f, self._before) for name, f in self._originals.items()}

    def forked(self, sessions: list[Any]) -> None:
        self._unrun, self._runs_left = set(map(id, sessions)), MOST_RUNS
        if self._unrun:
            self._swap(self._originals, self._wrappers)

    def _before(self, session: Any, /, *_: Any, **__: Any) -> Afterwards:
        is_first = id(session) in self._unrun
        self._unrun.discard(id(session))
        self._runs_left -= 1
        if not (self._unrun and self._runs_left > 0):
            self._swap(self._wrappers, self._originals)
        return self._first_run(session) if is_first else None

    def _swap(self, old: dict[str, Any], new: dict[str, Any]) -> None:
        for name, method in new.items():
            if vars(self._owner).get(name) is old[name]:  # or else the program has patched it
                setattr(self._owner, name, method)
