"""The plan, as a person reads it in any format."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ortdoctor.diagnose.plan.no_gpu import WITH_A_GPU
from ortdoctor.diagnose.plan.packages import installs
from ortdoctor.diagnose.plan.surroundings import recording_step
from ortdoctor.facts.report import Fix, Plan, Report
from ortdoctor.output import wording
from ortdoctor.output.fix_command import fix_command
from ortdoctor.output.safe import plain
from ortdoctor.output.snippets import Snippet, snippets
from ortdoctor.output.style import Style

_LONGEST_COMMAND = 160  # characters
_NO_FIX = "No fix is known."
_CHECK_THE_NODE = "Check the values and shapes that this node is given."
_ASK_FOR_HELP = (
    "To ask for help, run `ortdoctor bundle -o ort.zip` with the same arguments, and attach that "
    "file to your question."
)
_TITLES = {
    None: "What to do",
    "worked": "What to do (tried on a copy: it works)",
    "failed": "What to do (tried on a copy: it did not work)",
}


class Paragraph(NamedTuple):
    text: str
    snippets: Sequence[Snippet] = ()
    number: int | None = None  # for one of several steps


class Part(NamedTuple):
    title: str
    paragraphs: list[Paragraph]


def plan_parts(report: Report, *, in_full: bool) -> Iterator[Part]:
    """Unless `in_full`, `ortdoctor fix` stands in for an install that is hard to read."""
    plan = report.plan
    if plan is None:
        errors = [each for each in report.findings if each.severity == "error" and not each.waived]
        if errors and not any(map(wording.recommended, errors)):
            advice = _CHECK_THE_NODE if errors[0].code == "model-node-fails" else _NO_FIX
            yield Part(_TITLES[None], [Paragraph(f"{advice} {_ASK_FOR_HELP}")])
        return
    here = [step for step in plan.steps if not (step.elsewhere or step.applied)]
    remarks = [Paragraph(_capitalised(line)) for line in plan.evidence]
    if plan.undo:
        done = [Paragraph(_capitalised(step.summary)) for step in plan.steps if step.applied]
        yield Part("What was changed", [*done, _paragraph(report, plan.undo), *remarks])
        if here:
            yield Part("Left for you to do", _numbered([_paragraph(report, x) for x in here]))
        return
    steps = _steps_here(report, plan, here, in_full)
    yield Part(_TITLES[plan.rehearsed], [*steps, *remarks, *_elsewhere(report, plan, in_full)])


def _steps_here(report: Report, plan: Plan, here: list[Fix], in_full: bool) -> list[Paragraph]:
    snapshot, packages = report.snapshot, list(filter(installs, here))
    command = fix_command(snapshot) if packages and plan.rehearsed != "failed" else None
    in_detail = _numbered([_paragraph(report, step) for step in here])
    if command is None:
        return in_detail

    recording = recording_step(snapshot, here)
    automatic = [x for x in here if installs(x) or (recording and x.steps == recording.steps)]
    if in_full or (len(automatic) == 1 and _is_short(report, automatic[0])):
        if plan.rehearsed:
            in_detail.append(Paragraph("Nothing was changed. To have it installed:", [command]))
        elif in_full:
            in_detail.append(Paragraph("Or have it tried on a copy, then installed:", [command]))
        return in_detail

    paragraphs = []
    for step in here:
        if step is packages[0]:
            summary = "; then ".join(each.summary for each in packages)
            paragraphs.append(Paragraph(_capitalised(summary), [command]))
        elif step not in automatic:
            paragraphs.append(_paragraph(report, step))
    remark = "That command tries it on a copy, then asks. -v shows how to do it by hand."
    if plan.rehearsed:
        remark = "Nothing was changed yet. -v shows how to do it by hand."
    return [*_numbered(paragraphs), Paragraph(remark)]


def _is_short(report: Report, step: Fix) -> bool:
    commands = [each for each in snippets(report.snapshot, step) if each.language != "toml"]
    lines = [line for each in commands for line in each.lines]
    return all(len(line) <= _LONGEST_COMMAND and "&&" not in line for line in lines)


def _elsewhere(report: Report, plan: Plan, in_full: bool) -> list[Paragraph]:
    """The steps for another machine. In brief they are one sentence, with nothing to paste."""
    steps = [step for step in plan.steps if step.elsewhere]
    if in_full or not steps:
        return [_paragraph(report, step) for step in steps]
    summaries = (step.summary.removeprefix(WITH_A_GPU) for step in steps)
    return [Paragraph(_capitalised(WITH_A_GPU) + "; then ".join(summaries))]


def _numbered(steps: list[Paragraph]) -> list[Paragraph]:
    if len(steps) < 2:
        return steps
    return [step._replace(number=number) for number, step in enumerate(steps, 1)]


def _paragraph(report: Report, step: Fix) -> Paragraph:
    summary = _capitalised(step.summary)
    if step.tried and not (report.plan and report.plan.rehearsed):
        finding = next((each for each in report.findings if step in each.fixes), None)
        summary += wording.trial_tag(step, finding, report)
    return Paragraph(summary, snippets(report.snapshot, step))


def _capitalised(text: str) -> str:
    """Unless it starts with a name, such as a program's or a file's."""
    is_word = re.match(
        r"(?!(uv|pip|conda|mamba|micromamba|poetry|pdm|ortdoctor)\b)[a-z]+[ ,:]", text
    )
    return text[0].upper() + text[1:] if is_word else text


def plan_lines(report: Report, style: Style) -> Iterator[str]:
    for part in plan_parts(report, in_full=style.verbose):
        yield part.title
        for paragraph in part.paragraphs:
            label = f"  {paragraph.number}. " if paragraph.number else "  "
            yield from style.wrap(paragraph.text, label)
            yield from snippet_lines(paragraph.snippets, " " * len(label), style)


def snippet_lines(blocks: Iterable[Snippet], indent: str, style: Style) -> Iterator[str]:
    """They are never wrapped, so that they can be pasted."""
    for block in blocks:
        if block.label:
            yield indent + block.label
        for line in block.lines:
            yield f"{indent}  {style.paint(plain(line), 'bold')}"
