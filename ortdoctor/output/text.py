"""The report for a terminal: the cause, then one thing to do. The rest is behind -v."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix, Report
from ortdoctor.output import wording
from ortdoctor.output.essentials import (
    essential_findings,
    essential_gaps,
    essential_providers,
    other_findings,
    other_gaps,
)
from ortdoctor.output.safe import plain
from ortdoctor.output.sections import subject_sections
from ortdoctor.output.style import Style
from ortdoctor.support.words import counted, listed

_SCREEN = 24  # lines
_MOST_EVIDENCE = 6  # lines for a finding, without -v
_BARE_ADDRESS = re.compile(r"#[1-9]\d* \S+\+0x[0-9a-f]+")  # a caller on a stack, with no name
_SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_MARK_COLOURS = {"ok": "green", "FAIL": "red", "-": "dim"}
_VERDICT_COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow"}


def render(report: Report, style: Style) -> str:
    if style.quiet:
        return plain(wording.one_line(report)) + "\n"
    above = [
        [plain(wording.headline(report.snapshot))],
        list(_provider_table(report, style)),
        *_sections(report, style),
    ]
    below = [list(_not_checked(report, style)), _plan(report, style), [_closing(report, style)]]
    if style.verbose:
        findings = [list(finding_lines(each, style, report)) for each in report.findings]
        return _joined([*above, *findings, *below])
    # Evidence gives way, from its end, until the cause and the cure share one screen.
    for most in range(_MOST_EVIDENCE, 0, -1):
        text = _joined([*above, list(_brief_findings(report, style, most)), *below])
        if text.count("\n") <= _SCREEN:
            break
    return text


def _joined(blocks: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _provider_table(report: Report, style: Style) -> Iterator[str]:
    results = report.providers if style.verbose else essential_providers(report)
    titles = [plain(providers.title(result.name)) for result in results]
    for title, result in zip(titles, results, strict=True):
        mark = wording.provider_mark(result)
        outcome = plain(wording.provider_outcome(report, result))
        painted = style.paint(f"{mark:<4}", _MARK_COLOURS[mark])
        yield f"  {title:<{max(map(len, titles))}}  {painted}  {outcome}"


def _sections(report: Report, style: Style) -> Iterator[list[str]]:
    for section in subject_sections(report, in_full=style.verbose):
        yield [part for line in section for part in _fitted(line, style)]
    if style.verbose:
        from ortdoctor.output.sections.inventory import inventory

        for title, lines in inventory(report.snapshot):
            yield [plain(title), *(f"  {plain(line)}" for line in lines)]


def _fitted(line: str, style: Style) -> list[str]:
    """Only a long sentence is wrapped, since the rows of a table must stay aligned."""
    text = line.lstrip(" ")
    is_table_row = "  " in text
    if style.verbose or is_table_row or len(line) <= Style().width:
        return [plain(line)]
    indent = line.removesuffix(text)
    return style.wrap(text, indent, indent + "  ")


def _brief_findings(report: Report, style: Style, most_evidence: int) -> Iterator[str]:
    shown = essential_findings(report)
    for finding in shown:
        yield from _heading(finding, style, report)
        if finding.severity == "note":
            continue
        yield from _indented(wording.finding_context(finding), style)
        if not any(each.code == finding.caused_by for each in shown):
            evidence = [line for line in finding.evidence if not _BARE_ADDRESS.fullmatch(line)]
            yield from _indented(evidence[:most_evidence], style)
        if not wording.is_planned(finding, report):
            yield from _fix_lines(wording.recommended(finding)[:1], finding, style, report)


def finding_lines(finding: Finding, style: Style, report: Report) -> Iterator[str]:
    """With all of its evidence. Fixes that the plan stands for are left to -v."""
    yield from _heading(finding, style, report)
    yield from _indented((*wording.finding_context(finding), *finding.evidence), style)
    if style.verbose or not wording.is_planned(finding, report):
        yield from _fix_lines(wording.recommended(finding), finding, style, report)
    useless = [fix for fix in finding.fixes if fix.tried == "failed"]
    yield from _indented((f"tried, and no help: {fix.summary}" for fix in useless), style)


def _heading(finding: Finding, style: Style, report: Report) -> list[str]:
    label = f"{finding.severity}[{finding.code}]"
    text = f"{label}: {finding.summary}"
    if tags := wording.finding_tags(finding, report):
        text += f" ({tags})"
    lines = style.wrap(text, "", "  ")
    painted = style.paint(label, _SEVERITY_COLOURS[finding.severity])
    return [lines[0].replace(label, painted, 1), *lines[1:]]


def _indented(sentences: Iterable[str], style: Style) -> Iterator[str]:
    for sentence in sentences:
        yield from style.wrap(sentence, "  ", "    ")


def _fix_lines(
    fixes: Sequence[Fix], finding: Finding, style: Style, report: Report
) -> Iterator[str]:
    from ortdoctor.output.plan import snippet_lines
    from ortdoctor.output.snippets import snippets

    for index, fix in enumerate(fixes):
        label = "  or:  " if index else "  fix: "
        yield from style.wrap(fix.summary + wording.trial_tag(fix, finding, report), label)
        yield from snippet_lines(snippets(report.snapshot, fix), " " * len(label), style)


def _plan(report: Report, style: Style) -> list[str]:
    if report.plan is None and report.verdict != "fail":
        return []
    from ortdoctor.output.plan import plan_lines  # a healthy check does not pay for this import

    return list(plan_lines(report, style))


def _not_checked(report: Report, style: Style) -> Iterator[str]:
    for gap in report.not_checked if style.verbose else essential_gaps(report):
        yield from style.wrap(f"not checked: {gap.what}: {gap.why}", "", "  ")


def _closing(report: Report, style: Style) -> str:
    line = style.paint(report.verdict.upper(), _VERDICT_COLOURS[report.verdict])
    line += wording.scope_tag(report)
    shown = report.findings if style.verbose else essential_findings(report)
    if shown:
        line += f": {wording.tally(shown)}"
    waived = [each.waived for each in report.findings if each.severity == "error"]
    if report.verdict == "fail" and waived and all(waived):
        line += "; --ignore does not waive a provider that was seen to fail"

    more = [f"ortdoctor explain {shown[0].code}"] if shown else []
    if not style.verbose:
        if left_out := _left_out(report):
            more.append(f"-v ({left_out})")
        elif shown:
            more.append("-v")
    return f"{line}. More: {', or '.join(more)}" if more else line


def _left_out(report: Report) -> str:
    """Such as "2 notes on TensorRT, 1 thing not checked"."""
    parts = []
    if notes := other_findings(report):
        parts.append(counted(len(notes), "note"))
        if all(note.provider for note in notes):
            parts[0] += f" on {plain(listed(providers.title(x.provider or '') for x in notes))}"
    if gaps := len(other_gaps(report)):
        parts.append(f"{counted(gaps, 'thing')} not checked")
    return ", ".join(parts)
