"""Asks for the trials that the blame of a failing model still needs."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.model.search import blames
from ortdoctor.diagnose.search import Experiment, Order, search
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.model_change import ModelChange
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap


def _progress(snapshot: Snapshot, experiment: Experiment) -> str:
    title, edit = providers.title(experiment.provider), experiment.change.model or ModelChange()
    what = "trying options and optimisers"
    if edit.stepwise:
        what = "running one node at a time"
    elif edit.sizes is not None:
        what = "trying other sizes"
    elif edit.repair:
        what = "trying an edit"
    elif edit.cut:
        what = f"running the first {edit.cut.end} nodes" if edit.cut.start is None else "shrinking"
    elif edit.opened:
        what = "looking inside a node"
    return f"the model fails on {title}; trial {len(snapshot.trials) + 1}: {what}"


def _unfinished(snapshot: Snapshot) -> Gap:
    blame = next(each for each in blames(snapshot) if each.wanted)
    made = sum(trial.model_run is not None for trial in snapshot.trials)
    why = f"the deadline passed after {made} trials"
    if blame.suspects:
        why += f"; the node is among numbers {blame.suspects[0]} to {blame.suspects[1]}"
    what = "a way round the model's failure" if blame.culprit else "where the model fails"
    return Gap(what, why, provider=blame.run.outcome.provider)


# One at a time, since a model may fill the memory.
@search(order=Order.MODEL, progress=_progress, side_by_side=False, unfinished=_unfinished)
def why_the_model_fails(snapshot: Snapshot) -> Iterator[Experiment]:
    return (blame.wanted for blame in blames(snapshot) if blame.wanted)
