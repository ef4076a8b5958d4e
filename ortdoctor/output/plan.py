"""The plan, as lines for a person."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.facts.report import Fix, Plan, Report
from ortdoctor.output import wording
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style

_REHEARSED = {
    None: "",
    "worked": " (rehearsed on a copy: it works)",
    "failed": " (rehearsed on a copy: it is not enough)",
}


def plan_title(plan: Plan) -> str:
    return f"What to do{_REHEARSED[plan.rehearsed]}"


def step_summary(report: Report, step: Fix) -> str:
    """As a sentence, with what its trial showed."""
    summary = step.summary[:1].upper() + step.summary[1:]
    if step.tried is None or (report.plan and report.plan.rehearsed):
        return summary
    finding = next((each for each in report.findings if step in each.fixes), None)
    outcome = wording.trial_outcome(step, finding, report) if finding else wording.TRIED[step.tried]
    return f"{summary} ({outcome})"


def to_paste(step: Fix) -> list[str]:
    """Its commands and code. A Dockerfile's line stands for the command that it holds."""
    code = (step.code or "").splitlines()
    if not step.command or (step.code or "").startswith(("RUN ", "ENV ")):
        return code
    if step.cmd_command and step.cmd_command != step.command:
        return [f"PowerShell:  {step.command}", f"cmd:         {step.cmd_command}", *code]
    return [step.command, *code]


def plan_lines(report: Report, style: Style) -> Iterator[str]:
    plan = report.plan
    if plan is None:
        return
    yield plan_title(plan)
    here = [step for step in plan.steps if not step.elsewhere]
    for number, step in enumerate(here, 1):
        yield from _step_lines(report, step, f"  {number}. " if len(here) > 1 else "  ", style)
    has_install = any(action.kind == "install" for step in here for action in step.steps)
    if has_install and plan.rehearsed is None and not report.snapshot.target.root:
        hint = "`ortdoctor fix` tries this on a copy first, and with --apply then installs it."
        yield from style.wrap(hint, "  ")
    for step in plan.steps[len(here) :]:
        yield from _step_lines(report, step, "  ", style)


def _step_lines(report: Report, step: Fix, label: str, style: Style) -> Iterator[str]:
    yield from style.wrap(step_summary(report, step), label)
    for line in to_paste(step):  # never wrapped, so that it can be pasted
        yield f"{' ' * len(label)}  {style.paint(plain(line), 'bold')}"
