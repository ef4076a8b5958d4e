"""Takes each model after the first through the same runs and searches, one at a time."""

from __future__ import annotations

from concurrent.futures import Executor
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.model.observe import observe_model
from ortdoctor.collect.observe import guarded
from ortdoctor.engine.conclude_model import conclude_model
from ortdoctor.engine.trials import run_trials
from ortdoctor.facts.snapshot.root import AnotherModel, Snapshot


def check_more_models(inspection: Inspection, snapshot: Snapshot, pool: Executor) -> Snapshot:
    checked = []
    for settings, view in zip(inspection.settings.more_models, snapshot.model_views(), strict=True):
        own = replace(inspection, settings=replace(inspection.settings, model=settings))
        done = _checked(own, view, pool)
        assert done.model
        checked.append(AnotherModel(done.model, done.trials[len(view.trials) :], done.gaps))
    return replace(snapshot, more_models=tuple(checked))


def _checked(inspection: Inspection, view: Snapshot, pool: Executor) -> Snapshot:
    view = guarded("the model", view, lambda s: observe_model(inspection, s))
    if view.request.trials and view.runs:
        view = guarded("the fixes", view, lambda s: run_trials(inspection, s, pool))
    return guarded("the model", view, lambda s: conclude_model(inspection, s))
