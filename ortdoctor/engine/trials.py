"""The one loop: ask the searches, make the trials that they want, and ask again."""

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
from ortdoctor.diagnose.registry import all_searches
from ortdoctor.diagnose.rounds import cut_short, next_round
from ortdoctor.diagnose.rules.common.waits import is_idle
from ortdoctor.diagnose.rules.gpu.queries import has_nvidia_gpu
from ortdoctor.diagnose.search import Experiment
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.snapshot.root import Snapshot, Trial


def run_trials(inspection: Inspection, snapshot: Snapshot, pool: Executor) -> Snapshot:
    model_runs = snapshot.model.runs if snapshot.model else ()
    runs = (*snapshot.runs, *(run.outcome for run in model_runs))
    if any(is_idle(run.child.stacks) for run in runs):
        inspection = replace(inspection, is_after_hang=True)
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
    while True:
        wanted = next_round(snapshot, all_searches())
        for gap in wanted.gaps:
            snapshot = snapshot.with_gap(gap)
        if not wanted.experiments:
            return snapshot
        if inspection.deadline.passed:
            for gap in list(cut_short(snapshot, all_searches())):
                snapshot = snapshot.with_gap(gap)
            return snapshot
        inspection.progress(wanted.progress)
        trials = pool.map(partial(make, snapshot), wanted.experiments)
        # A trial that the deadline ended shows nothing, so its search still wants it.
        ended = (each for each in trials if not (inspection.deadline.passed and _is_cut(each)))
        snapshot = replace(snapshot, trials=(*snapshot.trials, *ended))


def _is_cut(trial: Trial) -> bool:
    run = trial.model_run.outcome if trial.model_run else trial.run
    return run is not None and run.child.ending == "deadline"


def _run_trial(inspection: Inspection, snapshot: Snapshot, experiment: Experiment) -> Trial:
    provider, change = experiment
    if change.in_program:
        return Trial(
            provider, change, run=inspection.rerun(inspection, change) if inspection.rerun else None
        )
    plugins = snapshot.runtime.plugins if snapshot.runtime else ()
    if has_nvidia_gpu(snapshot) is False:  # so there is nothing to take turns on
        inspection = replace(inspection, nvidia_gpu=threading.Lock())
    run = run_provider(inspection, provider, plugins, change)
    if run is None or change.brief:
        return Trial(provider, change, run=run)
    system = snapshot.target.platform.system
    environment = variables.changed(inspection.target.environment, change, system)
    scene = replace(
        snapshot,
        request=replace(snapshot.request, require=(provider,)),
        environment=variables.recorded(environment),
        runs=(run,),
        program=None,
    )
    scene = reconciled(inspection.target.files, linked(inspection, scene, change))
    gpu = None
    if provider in NVIDIA_PROVIDERS:
        own = replace(inspection, lost=[])
        gpu = with_gpu(own, scene, change).gpu
        if own.lost:  # a fault that only that probe shows would seem to be cured
            run = replace(run, status="not-checked", stage=None, why_not=own.lost[0].why)
    ownership = None
    if run.failed:  # The change may have uncovered a damaged file.
        from ortdoctor.engine.investigate import with_touched_files

        ownership = with_touched_files(inspection, replace(scene, model=None)).ownership
    return Trial(provider, change, scene.environment, scene.closures, run, gpu, ownership=ownership)
