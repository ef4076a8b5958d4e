"""The course of `fix`: check, rehearse, ask, apply."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from ortdoctor.diagnose.plan.undo import undo_step
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.engine.fix.apply import apply
from ortdoctor.engine.fix.environment import Environment
from ortdoctor.engine.fix.rehearse import Rehearsal
from ortdoctor.facts.report import Fix, Report
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.support.interrupts import uninterrupted
from ortdoctor.system.packages.installer import StepFailed
from ortdoctor.system.packages.trees import remove


class Dialogue(NamedTuple):
    progress: Callable[[str], None]
    announce: Callable[[str], None]
    confirm: Callable[[list[Fix]], bool] | None  # None: only rehearse


def fix(settings: Settings, dialogue: Dialogue) -> tuple[Report, bool]:
    """The report to print, and whether the copy passes, or after applying, the target."""
    if settings.request.scope == "static":
        raise InputError("fix has to run the target, which --static and --root rule out")
    if settings.model and settings.model.shrink:
        raise InputError("--shrink goes with check, not with fix")
    deadline = Deadline(settings.deadline)
    first = diagnose(take_snapshot(settings, dialogue.progress))
    will_apply = dialogue.confirm is not None and first.verdict != "pass"
    _refuse_what_cannot_be_fixed(first.snapshot, will_apply)
    if first.verdict == "pass":
        return first, True
    with _scratch() as scratch:
        target = Environment(settings, first.snapshot, scratch, deadline, dialogue.progress)
        rehearsal = Rehearsal(target, first, dialogue.announce)
        plan = rehearsal.run()
        report = replace(first, plan=plan)
        works = plan is not None and plan.rehearsed == "worked"
        if dialogue.confirm is None or plan is None or not works:
            return report, works
        rehearsal.discard_copy()
        recording = rehearsal.recording()
        own = [each.fix for each in rehearsal.done] + ([recording] if recording else [])
        if not rehearsal.done:
            evidence = (*plan.evidence, "nothing was applied, since only you can take these steps")
            return replace(report, plan=replace(plan, evidence=evidence)), False
        if not dialogue.confirm(own):
            return report, False
        try:
            after = apply(rehearsal)
        except StepFailed as error:
            evidence = (*plan.evidence, f"{error}. The target is as it was")
            return replace(report, plan=replace(plan, evidence=evidence)), False
    applied = [step.steps for step in own]
    steps = tuple(replace(step, applied=step.steps in applied) for step in plan.steps)
    undo = undo_step(first.snapshot, after.snapshot, recording)
    return replace(after, plan=replace(plan, steps=steps, undo=undo)), after.verdict == "pass"


def _refuse_what_cannot_be_fixed(snapshot: Snapshot, will_apply: bool) -> None:
    if snapshot.target.root or snapshot.image or snapshot.program:
        raise InputError(
            "fix works on an install of this machine. For an image, a core file or a live "
            "process, `ortdoctor check` prints what to do"
        )
    python = snapshot.python
    if will_apply and python and python.externally_managed:
        raise InputError(
            f"the system manages {python.executable}, so ortdoctor installs nothing into it. Make "
            f"a virtual environment ({python.executable} -m venv .venv), and fix that"
        )


@contextlib.contextmanager
def _scratch() -> Iterator[str]:
    folder = None
    try:
        try:
            with uninterrupted():
                folder = tempfile.mkdtemp(prefix="ortdoctor-fix-")
        except OSError as error:
            raise InputError(f"no temporary folder can be made: {error.strerror}") from None
        yield folder
    finally:
        if folder:
            with uninterrupted():
                remove(folder)
