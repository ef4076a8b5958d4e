"""Sweeps ORT's settings where the canaries fail and nothing else has told why."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.leave_out import Reduction
from ortdoctor.diagnose.rules.symptoms.default_settings import failing_canaries
from ortdoctor.diagnose.search import Experiment, Order, search
from ortdoctor.diagnose.sweep import sweep
from ortdoctor.diagnose.weighing import apply_rules
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.words import listed


def _open_sweeps(snapshot: Snapshot) -> Iterator[Reduction]:
    failing = list(failing_canaries(snapshot))
    unconfirmed = {each.id for each in apply_rules(snapshot).unconfirmed} if failing else set()
    for failure, reproduction in failing:
        if failure in unconfirmed and (reduction := sweep(snapshot, reproduction)).wanted:
            yield reduction


def _progress(snapshot: Snapshot, experiment: Experiment) -> str:
    return f"trying ORT's settings, trial {next(_open_sweeps(snapshot)).trials + 1}"


def _unfinished(snapshot: Snapshot) -> Gap:
    suspects = listed(each.name for each in next(_open_sweeps(snapshot)).suspects)
    why = f"a change of {suspects} seems to" if suspects else "none has worked yet"
    return Gap("which of ORT's settings avoids the failure", f"the deadline passed; {why}")


@search(order=Order.SETTINGS, progress=_progress, side_by_side=False, unfinished=_unfinished)
def which_setting_cures(snapshot: Snapshot) -> Iterator[Experiment]:
    return (each.wanted for each in _open_sweeps(snapshot) if each.wanted)
