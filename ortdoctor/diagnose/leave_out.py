"""Explains a failure by making it again with parts of its surroundings left out."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import get_args

from ortdoctor.diagnose.factors import FILE_KINDS, briefly, factors_of, leaving_out, supplies
from ortdoctor.diagnose.reduction import Reducer, Result
from ortdoctor.diagnose.rules.common.path_lists import is_within
from ortdoctor.diagnose.rules.common.waits import is_idle
from ortdoctor.diagnose.search import Experiment, Untried
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.process import Stage
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.surroundings import Factor
from ortdoctor.support.paths import base_name
from ortdoctor.support.record import record
from ortdoctor.support.words import listed

_STAGES = (None, *get_args(Stage))  # a child that announced none did not start
_FIRST_PATIENCE, _LEAST_PATIENCE, _SLOWDOWN = 30, 5, 10
# A crash or a hang may come and go by itself, so it must follow the culprit this many times.
_ROUNDS_FOR_UNSTEADY, _ROUNDS_FOR_MODEL_CRASH = 2, 5
_PADDING = "ORTDOCTOR_PADDING"


def _run_of(trial: Trial) -> ProviderRun | None:
    return trial.model_run.outcome if trial.model_run else trial.run


@record
class Reproduction:
    """A failure, and how a trial makes it again."""

    provider: str
    failed: ProviderRun
    base: Change = NO_CHANGE  # under which a trial fails as that run did
    run_of: Callable[[Trial], ProviderRun | None] = _run_of


@record
class Reduction:
    """What a search has shown so far."""

    candidates: int
    trials: int
    culprits: tuple[Factor, ...] = ()  # set only once the search has ended and been confirmed
    accomplices: tuple[Factor, ...] = ()  # it also works without these instead
    cured: bool = False  # it works without them; otherwise it only gets further
    change: Change | None = None  # the trial that showed it
    wanted: Experiment | None = None
    suspects: tuple[Factor, ...] = ()  # while it is under way
    fails_when_bare: bool = False  # it fails alike with every candidate left out
    is_unsteady: bool = False  # the same trial has both failed and passed

    @property
    def how_far(self) -> str:
        among = f"{self.candidates} variables, files and settings"
        if not self.suspects:
            return f"no run has worked yet, with parts of {among} left out"
        names = listed((base_name(each.name) or each.name for each in self.suspects), most=3)
        return f"of {among}, the cause is among {names}"


class _NoAnswer(Exception):
    """A trial was cut short, so the search cannot go on."""


def reduce_failure(
    snapshot: Snapshot,
    reproduction: Reproduction,
    factors: Sequence[Factor] | None = None,
    *,
    persist: bool = True,
) -> Reduction:
    """Replays the search as far as the snapshot's trials go; `wanted` is the next one to make."""
    if factors is None:
        factors = factors_of(snapshot, reproduction.provider)
        if reproduction.base.model:  # A model's own search tries its options.
            factors = [each for each in factors if not each.kind.endswith("option")]
    trials = _Trials(snapshot, reproduction)
    reducer = Reducer(factors, trials.without, {f for f in factors if f.kind != "variable"})
    try:
        culprits = reducer.culprits(supplies(snapshot, factors), persist=persist)
        if not culprits:
            is_same = trials.most_left_out == (len(factors), Result.SAME)
            return Reduction(len(factors), trials.count, fails_when_bare=is_same)
        result = trials.without(culprits)
        if len(culprits) > 1 and result is not Result.WORKS:
            return Reduction(len(factors), trials.count)  # That is too little to blame each one.
        if not trials.confirm(culprits, result):
            return Reduction(len(factors), trials.count, is_unsteady=True)
        others = [each for each in reducer.barest if not _carries(snapshot, each, culprits)]
        accomplices = tuple(reducer.accomplices(others))
    except Untried as untried:
        suspects = tuple(reducer.suspects)
        return Reduction(len(factors), trials.count, wanted=untried.experiment, suspects=suspects)
    except _NoAnswer:
        return Reduction(len(factors), trials.count, suspects=tuple(reducer.suspects))
    ordered = tuple(each for each in factors if each in culprits)
    cured = result is Result.WORKS
    change = trials.change(culprits)
    return Reduction(len(factors), trials.count, ordered, accomplices, cured, change)


def _carries(snapshot: Snapshot, factor: Factor, culprits: Sequence[Factor]) -> bool:
    """Whether to leave it out is to leave out a culprit."""
    if factor in culprits:
        return True
    paths = (each.name for each in culprits if each.kind in FILE_KINDS)
    is_place = factor.kind in ("entry", "module")
    return is_place and any(is_within(snapshot, path, factor.name) for path in paths)


class _Trials:
    def __init__(self, snapshot: Snapshot, reproduction: Reproduction) -> None:
        self._snapshot, self._reproduction = snapshot, reproduction
        self._results: dict[frozenset[Factor], Result] = {}
        self.most_left_out: tuple[int, Result | None] = (0, None)
        self.count = 0
        failed = reproduction.failed
        usual = 0.0 if failed.status == "hang" else failed.child.seconds
        self._patience = max(_FIRST_PATIENCE, math.ceil(_SLOWDOWN * usual))
        self._has_worked = False

    def change(self, left_out: Sequence[Factor]) -> Change:
        return self._reproduction.base.then(leaving_out(self._snapshot, left_out))

    def without(self, left_out: Sequence[Factor]) -> Result:
        key = frozenset(left_out)
        if key not in self._results:
            self._results[key] = self._try(briefly(self.change(left_out), self._patience))
            if len(key) > self.most_left_out[0]:
                self.most_left_out = (len(key), self._results[key])
        return self._results[key]

    def confirm(self, culprits: Sequence[Factor], result: Result) -> bool:
        """Whether fresh runs fail with the culprits, and end as before without them."""
        for attempt in range(_rounds(self._reproduction)):
            control = briefly(self._reproduction.base, self._patience)
            cure = self.change(culprits)
            if self._try(_repeat(control, attempt)) in (Result.WORKS, result):
                return False
            if self._try(_repeat(cure, attempt)) is not result:
                return False
        return True

    def _try(self, change: Change) -> Result:
        trial = self._snapshot.trial_of(self._reproduction.provider, change)
        if trial is None:
            raise Untried(self._reproduction.provider, change)
        self.count += 1
        run = self._reproduction.run_of(trial)
        if run is None or run.child.ending == "deadline":
            raise _NoAnswer
        if run.status == "works" and not self._has_worked:
            # Now that it is known how long success takes, a hang need not be waited out.
            self._has_worked = True
            self._patience = max(_LEAST_PATIENCE, math.ceil(_SLOWDOWN * run.child.seconds))
        return compared(run, self._reproduction.failed)


def _rounds(reproduction: Reproduction) -> int:
    failed = reproduction.failed
    if is_idle(failed.child.stacks):
        return 1  # It was seen to be stuck, and each repeat costs a wait.
    if failed.status == "crash" and reproduction.base.model:
        return _ROUNDS_FOR_MODEL_CRASH
    return _ROUNDS_FOR_UNSTEADY if failed.status in ("crash", "hang") else 1


def _repeat(change: Change, attempt: int) -> Change:
    """Any variable moves what lies in memory, which can hide a read out of bounds by itself.

    So each repeat has another layout, under which such a cure does not last.
    """
    if attempt == 0:
        return change
    padding = {_PADDING: "x" * (1000 * attempt**2 + 24)}
    return replace(change, attempt=attempt, environment={**change.environment, **padding})


def compared(run: ProviderRun, failed: ProviderRun) -> Result:
    if run.status == "works":
        return Result.WORKS
    if _signs(run) == _signs(failed):
        return Result.SAME
    if run.status in ("not-checked", "unavailable", "hang"):
        return Result.OTHER
    return Result.FURTHER if _got_further(run, failed) else Result.OTHER


def _signs(run: ProviderRun) -> tuple[object, ...]:
    """How it ended, without the addresses and times that differ between any two runs."""
    raised = run.raised and (run.raised.type, re.sub(r"0x\w+|\d+", "", run.raised.message))
    signal = run.child.crash.signal if run.child.crash else None
    return run.status, _stage(run), signal, run.child.exit_code, raised


def _stage(run: ProviderRun) -> Stage | None:
    return run.stage if run.child.stage else None


def _got_further(run: ProviderRun, failed: ProviderRun) -> bool:
    now, before = _STAGES.index(_stage(run)), _STAGES.index(_stage(failed))
    if now != before or _stage(run) != "import":
        return now > before
    return len(run.imports) > len(failed.imports)
