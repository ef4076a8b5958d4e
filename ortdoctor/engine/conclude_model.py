"""After the trials: what was left unchecked of the model, its timing, and the shrunk copy."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.model.running import WRITES_BESIDE_MODEL
from ortdoctor.collect.model.timing import time_model
from ortdoctor.diagnose.rules.model.search import Blame, blames
from ortdoctor.engine.shrink import write_shrunk
from ortdoctor.facts.snapshot.model import ModelFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.words import listed


def conclude_model(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    model, found = snapshot.model, list(blames(snapshot))
    assert model
    for gap in _gaps(snapshot, model, found):
        snapshot = snapshot.with_gap(gap)
    if inspection.settings.model and inspection.settings.model.time:
        snapshot = time_model(inspection, snapshot)
    if not model.shrink_to:
        return snapshot
    inspection.progress("writing the shrunk model")
    return write_shrunk(inspection, snapshot, found[0] if found else None)


def _gaps(snapshot: Snapshot, model: ModelFacts, found: list[Blame]) -> Iterator[Gap]:
    if model.unfed:
        why = f"it was only loaded: {listed(model.unfed, 3)} is of a type that cannot be fed"
        yield Gap("that the model runs", why, required=True)
    if WRITES_BESIDE_MODEL in snapshot.request.options:
        yield Gap(f"the model with {WRITES_BESIDE_MODEL}", "ORT would write a file beside it")
    for run in model.runs:
        if run.not_compared:
            yield Gap("the model's numbers", run.not_compared, provider=run.outcome.provider)
    if not model.has_onnx and any(blame.culprit or blame.too_new for blame in found):
        yield Gap(
            "edits that may get the model to run, and nodes inside functions and subgraphs",
            "they need onnx, from ortdoctor's `model` extra",
        )
    for trial in snapshot.trials:
        edit, made = trial.change.model, trial.model_run
        if edit and not edit.cut and made and made.why_not and not made.outcome.why_not:
            yield Gap("a trial with the model", made.why_not)
