"""The plan, as lines for a person."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.facts.report import Fix, Plan, Report
from ortdoctor.output import wording
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style

_REHEARSED = {
    None: "",
    "worked": " (rehearsed on a copy: it works)",
    "failed": " (rehearsed on a copy: it did not work)",
}


def plan_title(plan: Plan) -> str:
    return f"What to do{_REHEARSED[plan.rehearsed]}"


def _capitalised(text: str) -> str:
    """Unless it starts with a name, such as a program's or a file's."""
    is_word = re.match(
        r"(?!(uv|pip|conda|mamba|micromamba|poetry|pdm|ortdoctor)\b)[a-z]+[ ,:]", text
    )
    return text[0].upper() + text[1:] if is_word else text


def step_summary(report: Report, step: Fix) -> str:
    """As a sentence, with what its trial showed."""
    summary = _capitalised(step.summary)
    if step.applied:
        return f"{summary} (done)"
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
    if plan.undo:
        yield "What was changed"
        for step in plan.steps:
            if step.applied:
                yield from style.wrap(step_summary(report, replace(step, applied=False)), "  ")
        yield from _step_lines(report, plan.undo, "  ", style)
    here = [step for step in plan.steps if not (step.elsewhere or step.applied)]
    if here or not plan.undo:
        yield "Left for you to do" if plan.undo else plan_title(plan)
    for number, step in enumerate(here, 1):
        yield from _step_lines(report, step, f"  {number}. " if len(here) > 1 else "  ", style)
    for line in (*plan.evidence, *_hint(report, plan)):
        yield from style.wrap(_capitalised(line), "  ", "    ")
    for step in plan.steps:
        if step.elsewhere and not plan.undo:
            yield from _step_lines(report, step, "  ", style)


def _hint(report: Report, plan: Plan) -> Iterator[str]:
    own = (step for step in plan.steps if not (step.elsewhere or step.applied))
    if report.snapshot.target.root or not any(a.kind == "install" for s in own for a in s.steps):
        return
    if plan.rehearsed is None:
        yield "`ortdoctor fix`, with the same arguments, tries this on a copy; --apply installs it."
    elif plan.rehearsed == "worked":
        yield "Nothing was changed. With --apply, ortdoctor installs it."


def _step_lines(report: Report, step: Fix, label: str, style: Style) -> Iterator[str]:
    yield from style.wrap(step_summary(report, step), label)
    for line in to_paste(step):  # never wrapped, so that it can be pasted
        yield f"{' ' * len(label)}  {style.paint(plain(line), 'bold')}"
