"""What starting the program again has shown, under `--rerun`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.factors import factors_of
from ortdoctor.diagnose.leave_out import Reduction, Reproduction, reduce_failure
from ortdoctor.diagnose.program_failures import program_failures
from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.symptoms.default_settings import setting_finding
from ortdoctor.diagnose.rules.symptoms.surroundings import findings_of
from ortdoctor.diagnose.sweep import sweep
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun, Raised, Status
from ortdoctor.facts.snapshot.target import CPU

_CAN_BE_LEFT_OUT = ("variable", "entry", "limit")
_STATUSES: dict[str, Status] = {"crash": "crash", "hang": "hang", "fallback": "fallback"}


def worst_failure(program: ProgramFacts) -> Failure | None:
    """Only failures that show without the program's output count: a second run has none."""
    failures = (each for each in program_failures(program) if each.ending != "printed")
    return next((each for each in failures if each.stops), None)


def as_run(program: ProgramFacts) -> ProviderRun:
    """How the program ended, in the form in which the searches compare trials."""
    failure = worst_failure(program)
    stage = failure.stage or "run" if failure else "exit"
    # Whoever stops a program chooses its exit code, so that tells nothing.
    was_stopped = program.stopped_by_deadline or program.interrupted
    child = ChildRun(
        "finished", stage, None if was_stopped else program.exit_code, seconds=program.seconds
    )
    if failure is None:
        return ProviderRun(CPU, "works", child)
    if failure.ending == "hang" and failure.pid is not None:
        child = replace(child, stacks=next(x for x in program.stacks if x.pid == failure.pid))
    if failure.ending == "crash":
        child = replace(child, crash=failure.crash)
    kind, _, message = failure.text.partition(": ")
    raised = Raised(stage, kind, message) if failure.ending == "error" else None
    status = _STATUSES.get(failure.ending, "hang" if was_stopped and not raised else "error")
    return ProviderRun(CPU, status, child, stage, raised=raised)


def rerun_searches(snapshot: Snapshot) -> Iterator[tuple[Failure, Reproduction, Reduction]]:
    """First without parts of its surroundings, and if that tells nothing, with ORT's settings."""
    program = snapshot.program
    failure = worst_failure(program) if program and program.may_rerun else None
    if program is None or failure is None or not any(x.uses_ort for x in program.processes):
        return
    if failure.pid is None and failure.ending != "exit":
        return  # It was stopped, and may be a server that never ends by itself.
    reproduction = Reproduction(CPU, as_run(program), Change(in_program=True))
    factors = [each for each in factors_of(snapshot, CPU) if each.kind in _CAN_BE_LEFT_OUT]
    reduction = reduce_failure(snapshot, reproduction, factors)
    is_open = reduction.wanted or reduction.cured or reduction.suspects or reduction.is_unsteady
    # Only the Python watcher can give a session other settings.
    can_be_set = snapshot.python is not None and bool(program.sessions)
    if not is_open and can_be_set and failure.stage != "import":
        reduction = sweep(snapshot, reproduction)
    yield failure, reproduction, reduction


@rule(by_experiment=True)
def the_program_works_under_a_change(snapshot: Snapshot) -> Iterator[Finding]:
    for failure, reproduction, reduction in rerun_searches(snapshot):
        if not reduction.cured:
            continue
        if reduction.culprits[0].kind == "setting":
            yield setting_finding(snapshot, reproduction, reduction, [failure.id], "program")
            continue
        for finding in findings_of(snapshot, reproduction, reduction, failure.id, "program"):
            # A bare exit code does not tie the failure to ORT.
            yield replace(finding, severity="warning") if failure.pid is None else finding
