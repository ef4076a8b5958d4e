"""Makes a watched program's failure again: its imports in a probe, and then the program itself."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.leave_out import Reduction
from ortdoctor.diagnose.rules.program.import_order import ImportReplay, import_replays
from ortdoctor.diagnose.rules.program.reruns import rerun_searches
from ortdoctor.diagnose.search import Experiment, Order, search
from ortdoctor.diagnose.weighing import apply_rules, is_last_resort
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap


def _has_no_sure_cause(snapshot: Snapshot, failure: str) -> bool:
    for finding in apply_rules(snapshot).findings:
        is_sure = finding.confidence != "suspected" and not is_last_resort(finding)
        if is_sure and failure in finding.explains:
            return False
    return True


def _open_replays(snapshot: Snapshot) -> Iterator[ImportReplay]:
    for replay in import_replays(snapshot):
        # The loader's errors get a rule's finding, but only a trial shows who brought the library.
        is_begun = replay.run is not None or replay.failure.stage == "import"
        if replay.wanted and (is_begun or _has_no_sure_cause(snapshot, replay.failure.id)):
            yield replay


def _replay_progress(snapshot: Snapshot, experiment: Experiment) -> str:
    return f"repeating {len(experiment.change.imports)} of the program's imports"


def _replay_unfinished(snapshot: Snapshot) -> Gap:
    replay = next(_open_replays(snapshot))
    made = sum(bool(trial.change.imports) for trial in snapshot.trials)
    why = f"the deadline passed after {made} trials with its {len(replay.candidates)} imports"
    return Gap("whether an earlier import causes the failure", why)


@search(
    order=Order.IMPORTS,
    progress=_replay_progress,
    side_by_side=False,
    unfinished=_replay_unfinished,
)
def which_import_breaks_it(snapshot: Snapshot) -> Iterator[Experiment]:
    return (each.wanted for each in _open_replays(snapshot) if each.wanted)


def _open_reruns(snapshot: Snapshot) -> Iterator[Reduction]:
    for failure, _, reduction in rerun_searches(snapshot):
        if reduction.wanted and _has_no_sure_cause(snapshot, failure.id):
            yield reduction


def _rerun_progress(snapshot: Snapshot, experiment: Experiment) -> str:
    made = sum(trial.change.in_program for trial in snapshot.trials)
    return f"running the program again, trial {made + 1}"


def _rerun_unfinished(snapshot: Snapshot) -> Gap:
    why = f"the deadline passed; {next(_open_reruns(snapshot)).how_far}"
    return Gap("under which change the program works", why)


@search(
    order=Order.RERUN, progress=_rerun_progress, side_by_side=False, unfinished=_rerun_unfinished
)
def under_which_change_the_program_works(snapshot: Snapshot) -> Iterator[Experiment]:
    return (each.wanted for each in _open_reruns(snapshot) if each.wanted)
