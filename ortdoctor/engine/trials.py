"""The one loop: diagnose, run the trials that the diagnosis asks for, and diagnose again."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial

from ortdoctor.collect import variables
from ortdoctor.collect.correct_links import reconciled
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.observe import linked, with_gpu
from ortdoctor.collect.providers import run_provider
from ortdoctor.diagnose.fix_trials import Experiment, follow_fixes
from ortdoctor.diagnose.rules.gpu.queries import has_nvidia_gpu
from ortdoctor.diagnose.rules.model.search import blames
from ortdoctor.diagnose.rules.symptoms.option_failure import option_searches
from ortdoctor.diagnose.search import Untried
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.target import Gap


def run_trials(inspection: Inspection, snapshot: Snapshot, pool: Executor) -> Snapshot:
    if snapshot.model is None:
        return _loop(inspection, snapshot, pool, partial(_run_trial, inspection))
    from ortdoctor.collect.model.altered_copies import AlteredCopies
    from ortdoctor.collect.model.running import run_model

    def make(snapshot: Snapshot, experiment: Experiment) -> Trial:
        if experiment.change.model is None:
            return _run_trial(inspection, snapshot, experiment)
        return Trial(*experiment, model_run=run_model(inspection, snapshot, *experiment, copies))

    with closing(AlteredCopies(inspection, snapshot.model.path)) as copies:
        return _loop(inspection, snapshot, pool, make)


def _loop(
    inspection: Inspection,
    snapshot: Snapshot,
    pool: Executor,
    make: Callable[[Snapshot, Experiment], Trial],
) -> Snapshot:
    while experiments := _wanted(snapshot):
        if inspection.deadline.passed:
            return snapshot.with_gap(
                Gap("some fixes", "the deadline passed before they were tried")
            )
        inspection.progress(_doing(snapshot, experiments[0]))
        trials = pool.map(partial(make, snapshot), experiments)
        snapshot = replace(snapshot, trials=(*snapshot.trials, *trials))
    return snapshot


def _wanted(snapshot: Snapshot) -> list[Experiment]:
    """The model's trials come last and one at a time, since a model may fill the memory."""
    untried = [each for each in option_searches(snapshot) if isinstance(each, Untried)]
    wanted = [Experiment(each.provider, each.change) for each in untried]
    wanted += [each for each in follow_fixes(snapshot).wanted if each not in wanted]
    if wanted:
        return wanted
    searches = (blame.wanted for blame in blames(snapshot) if blame.wanted)
    return [Experiment(each.provider, each.change) for each in searches][:1]


def _doing(snapshot: Snapshot, experiment: Experiment) -> str:
    title, edit = providers.title(experiment.provider), experiment.change.model
    if edit is None:
        return f"trying a fix for {title}"
    what = "trying options and optimisers"
    if edit.repair:
        what = "trying an edit"
    elif edit.cut:
        what = f"running the first {edit.cut.end} nodes" if edit.cut.start is None else "shrinking"
    elif edit.opened:
        what = "looking inside a node"
    return f"the model fails on {title}; trial {len(snapshot.trials) + 1}: {what}"


def _run_trial(inspection: Inspection, snapshot: Snapshot, experiment: Experiment) -> Trial:
    provider, change = experiment
    plugins = snapshot.runtime.plugins if snapshot.runtime else ()
    if has_nvidia_gpu(snapshot) is False:  # so there is nothing to take turns on
        inspection = replace(inspection, nvidia_gpu=threading.Lock())
    run = run_provider(inspection, provider, plugins, change)
    if run is None:
        return Trial(provider, change)
    system = snapshot.target.platform.system
    environment = variables.changed(inspection.target.environment, change, system)
    scene = replace(
        snapshot,
        request=replace(snapshot.request, require=(provider,)),
        environment=variables.recorded(environment),
        runs=(run,),
    )
    scene = reconciled(inspection.target.files, linked(inspection, scene, change))
    gpu = with_gpu(inspection, scene, change).gpu if provider in NVIDIA_PROVIDERS else None
    return Trial(provider, change, scene.environment, scene.closures, run, gpu)
