"""The model's untouched runs."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.model.inputs import other_sizes, with_generated
from ortdoctor.collect.model.reading import read_model
from ortdoctor.collect.model.running import run_model
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.queries import can_be_stepped, has_passed, is_fault, is_same_code
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.model import ModelFacts, ModelRun
from ortdoctor.facts.snapshot.model_change import ModelChange
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Gap
from ortdoctor.support.errors import InputError

# Every build for macOS has it, so no package's name shows that it is wanted.
BUILT_IN_ACCELERATOR = "CoreMLExecutionProvider"


def observe_model(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    """One provider at a time, since a model may fill the memory; the CPU first, for reference."""
    model = snapshot.model
    if model is None or model.format not in ("onnx", "ort"):
        return snapshot
    for provider in reversed(snapshot.required):
        title, canaries = providers.title(provider), snapshot.run_of(provider)
        what = f"the model on {title}"
        if canaries is None or canaries.status != "works":
            # Whatever stopped the canaries already decides the verdict.
            snapshot = snapshot.with_gap(
                Gap(what, "the test models did not run there", provider=provider)
            )
            continue
        inspection.progress(f"running {what}")
        run = run_model(inspection, snapshot, provider)
        if provider == CPU and _was_refused(run) and not model.inputs_file and model.dimensions:
            model, run = _with_sizes_it_takes(inspection, snapshot) or (model, run)
        if provider == CPU and has_passed(run):
            run = _stray_access(inspection, snapshot) or run
        if run.why_not:
            snapshot = snapshot.with_gap(Gap(what, run.why_not, True, provider))
        else:
            model = replace(model, runs=(run, *model.runs))
            snapshot = replace(snapshot, model=model)
    return _also_on(BUILT_IN_ACCELERATOR, inspection, snapshot)


def _also_on(provider: str, inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    """Nobody asked for this provider, so what comes of it is only a note."""
    model, canaries = snapshot.model, snapshot.run_of(provider)
    assert model
    if provider in snapshot.required or canaries is None or canaries.status != "works":
        return snapshot
    if not (model.runs and all(map(has_passed, model.runs))):
        return snapshot
    what = f"the model on {providers.title(provider)}"
    inspection.progress(f"running {what}")
    run = run_model(inspection, snapshot, provider)
    if run.why_not or run.outcome.status == "hang":  # a search would wait out many timeouts
        return snapshot.with_gap(Gap(what, run.why_not or "--timeout passed", provider=provider))
    return replace(snapshot, model=replace(model, runs=(run, *model.runs)))


def _stray_access(inspection: Inspection, snapshot: Snapshot) -> ModelRun | None:
    """What crashed the program may miss in a probe, whose heap differs. With fences it cannot."""
    model, program = snapshot.model, snapshot.program
    if model is None or model.session is None or program is None or not can_be_stepped(model):
        return None
    crash = program.process(program.sessions[model.session].pid).crash
    if crash is None or not is_fault(crash):
        return None
    run = run_model(inspection, snapshot, CPU, Change(model=ModelChange(stepwise=True)))
    alone = run.outcome.child.crash
    return run if alone and alone.signal == crash.signal and is_same_code(alone, crash) else None


def _was_refused(run: ModelRun) -> bool:
    return run.outcome.raised is not None and run.outcome.stage == "run"


def _with_sizes_it_takes(
    inspection: Inspection, snapshot: Snapshot
) -> tuple[ModelFacts, ModelRun] | None:
    """A guess that was wrong is no finding, if another is right."""
    assert snapshot.model and inspection.settings.model
    inputs, tried = read_model(snapshot.model.path)[1], [snapshot.model.feeds]
    for sizes in other_sizes(inputs, inspection.settings.model.dimensions):
        with suppress(InputError):  # the inputs would be too large
            model = with_generated(snapshot.model, inputs, sizes)
            if model.feeds not in tried:
                tried.append(model.feeds)
                run = run_model(inspection, replace(snapshot, model=model), CPU)
                if has_passed(run):
                    return model, run
    return None
