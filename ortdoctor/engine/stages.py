"""The order in which a snapshot is filled, while the CPU's probe is already running."""

from __future__ import annotations

import importlib
from concurrent.futures import Executor
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.observe import PendingRun, describe, guarded, observe
from ortdoctor.diagnose.failures import failures
from ortdoctor.diagnose.registry import all_rules, all_searches
from ortdoctor.engine.trials import run_trials
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.root import AnotherModel, Snapshot


def inspect(
    inspection: Inspection, cpu: PendingRun, pool: Executor, program: ProgramFacts | None
) -> Snapshot:
    snapshot = replace(describe(inspection, cpu), program=program)
    if memory_limit := inspection.settings.limits.get("RLIMIT_AS"):
        snapshot = replace(snapshot, target=replace(snapshot.target, memory_limit=memory_limit))
    if inspection.settings.model:
        inspection.progress("reading the model")
        snapshot = guarded("the model", snapshot, lambda s: _with_model(inspection, s))
    inspection = replace(
        inspection, settings=replace(inspection.settings, request=snapshot.request)
    )
    snapshot = observe(inspection, snapshot, cpu, pool, while_waiting=_get_ready)
    if snapshot.model:
        from ortdoctor.collect.model.observe import observe_model
        from ortdoctor.engine.conclude_model import conclude_model

        snapshot = guarded("the model", snapshot, lambda s: observe_model(inspection, s))
    if _has_failed(snapshot):
        from ortdoctor.engine.investigate import investigate, without_culprits_values

        snapshot = investigate(inspection, snapshot)
    if snapshot.request.trials and snapshot.runs:
        snapshot = guarded("the fixes", snapshot, lambda s: run_trials(inspection, s, pool))
    if snapshot.model:
        snapshot = guarded("the model", snapshot, lambda s: conclude_model(inspection, s))
    if snapshot.more_models:
        from ortdoctor.engine.more_models import check_more_models

        snapshot = check_more_models(inspection, snapshot, pool)
    if snapshot.python and _may_need_a_fix(snapshot):
        snapshot = guarded("what other packages pin", snapshot, lambda s: _with_pins(inspection, s))
    if snapshot.surroundings:
        snapshot = guarded("secrets", snapshot, lambda s: without_culprits_values(inspection, s))
    for gap in sorted(inspection.lost, key=repr):  # they came from several threads
        snapshot = snapshot.with_gap(gap)
    return snapshot


def _get_ready() -> None:
    """Loads what every report needs, which takes no time from the check while a probe runs."""
    all_rules()
    all_searches()
    for name in ("diagnose.verdict", "output.text", "system.linux.loader.reconcile"):
        importlib.import_module(f"ortdoctor.{name}")


def _may_need_a_fix(snapshot: Snapshot) -> bool:
    optional = {run.provider for run in snapshot.runs} - set(snapshot.required)
    failed = (
        each
        for each in failures(snapshot)
        if each.source != "probe" or each.provider not in optional
    )
    return not snapshot.runs or any(failed)


def _with_pins(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    from ortdoctor.collect.python.requirements import with_requirements

    assert snapshot.python
    return replace(snapshot, python=with_requirements(inspection.target.files, snapshot.python))


def _with_model(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    from ortdoctor.collect.model.describe import describe_models

    first, *others = describe_models(inspection.settings.models)
    return replace(snapshot, model=first, more_models=tuple(map(AnotherModel, others)))


def _has_failed(snapshot: Snapshot) -> bool:
    runs = list(snapshot.runs)
    if snapshot.model:
        runs += (run.outcome for run in snapshot.model.runs)
    program = snapshot.program
    if program and (
        program.exit_code or program.stopped_by_deadline or program.errors or program.may_rerun
    ):
        return True
    return any(run.failed and run.provider in snapshot.required for run in runs)
