"""Times the user's model in one or two sessions, which take turns so that noise reaches both."""

from __future__ import annotations

import statistics
import time
from typing import Any, Callable, Mapping, Sequence

from . import npz
from .backend import Backend, SessionSpec, Tensor
from .events import emit, stage
from .profiling import profile
from .provider import needed_options, prepare
from .tensors import generated

_CREATIONS, _ROUNDS, _FEWEST_ROUNDS = 3, 12, 3
# A session's threads spin for a while after its last run, which would slow the other one down.
_SETTLING, _TURN = 0.05, 0.1


class _Contender:
    def __init__(self, spec: SessionSpec) -> None:
        self.spec = spec
        self.run: Callable[[], object] | None = None
        self.times: dict[str, list[float]] = {"creation": [], "first_run": [], "steady": []}
        self.fastest = float("inf")

    def start(self, backend: Backend, model: str, feeds: Mapping[str, Tensor]) -> None:
        self.run = None  # frees the last session before the next is made
        began = time.perf_counter()
        session = backend.open(model, self.spec)
        self.times["creation"].append(time.perf_counter() - began)
        self.run = session.repeatable(feeds)
        self.times["first_run"].append(_seconds(self.run))
        if self.spec.provider not in (session.providers() or [self.spec.provider]):
            emit("dropped")

    def take_turn(self) -> None:
        assert self.run
        if self.times["first_run"][-1] < 20 * _SETTLING:
            _repeat(self.run, _SETTLING)
        times = _repeat(self.run, _TURN)
        self.times["steady"].append(statistics.median(times))
        self.fastest = min(self.fastest, *times)


def main(request: Mapping[str, Any]) -> None:
    feeds = {name: generated(name, kind, shape) for name, kind, shape in request["generate"]}
    if request["inputs"]:
        feeds = npz.load(request["inputs"])
    backend, spec = prepare(request)
    if spec is None:
        return
    stage("run")
    version, contenders = backend.describe()["version"], []
    for provider, provider_options, options in request["sessions"]:
        own = {**needed_options(provider, version), **provider_options}
        contenders.append(_Contender(SessionSpec(provider, own, {**spec.options, **options})))

    def start(contender: _Contender) -> None:
        contender.start(backend, request["model"], feeds)

    _in_turns(contenders, start, 1, _CREATIONS, request["seconds"] / 4)
    _in_turns(contenders, _Contender.take_turn, _FEWEST_ROUNDS, _ROUNDS, request["seconds"])
    emit("timed", sessions=[{**each.times, "fastest": each.fastest} for each in contenders])
    last = contenders[-1].spec
    contenders.clear()
    if request["profile_folder"]:
        emit(
            "profile", **profile(backend, request["model"], last, feeds, request["profile_folder"])
        )


def _in_turns(
    contenders: Sequence[_Contender],
    act: Callable[[_Contender], None],
    fewest: int,
    most: int,
    seconds: float,
) -> None:
    """The order is reversed in every other round, so that a drift favours neither."""
    end = time.perf_counter() + seconds
    for number in range(most):
        if number >= fewest and time.perf_counter() > end:
            return
        for contender in reversed(contenders) if number % 2 else contenders:
            act(contender)


def _repeat(run: Callable[[], object], seconds: float) -> list[float]:
    end, times = time.perf_counter() + seconds, [_seconds(run)]
    while time.perf_counter() < end:
        times.append(_seconds(run))
    return times


def _seconds(run: Callable[[], object]) -> float:
    began = time.perf_counter()
    run()
    return time.perf_counter() - began
