"""The report for a terminal: the verdict and its cause first, the inventory behind -v."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix, Report
from ortdoctor.output import wording
from ortdoctor.output.plan import plan_lines, to_paste
from ortdoctor.output.safe import plain
from ortdoctor.output.sections import subject_sections
from ortdoctor.output.style import Style

_SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_MARK_COLOURS = {"ok": "green", "FAIL": "red", "-": "dim"}
_VERDICT_COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow"}


def render(report: Report, style: Style) -> str:
    if style.quiet:
        return plain(wording.one_line(report)) + "\n"
    in_full = [each for each in report.findings if style.verbose or each.severity != "note"]
    notes = [each for each in report.findings if each not in in_full]
    blocks = [
        [plain(wording.headline(report.snapshot))],
        list(_provider_table(report, style)),
        *([plain(line) for line in section] for section in _sections(report, style)),
        *(list(finding_lines(finding, style, report)) for finding in in_full),
        [line for note in notes for line in _heading(note, style)],
        list(_not_checked(report, style)),
        list(plan_lines(report, style)),
        [_closing(report, style)],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _provider_table(report: Report, style: Style) -> Iterator[str]:
    titles = [plain(providers.title(result.name)) for result in report.providers]
    for title, result in zip(titles, report.providers, strict=True):
        mark = wording.provider_mark(result)
        outcome = plain(wording.provider_outcome(report, result))
        painted = style.paint(f"{mark:<4}", _MARK_COLOURS[mark])
        yield f"  {title:<{max(map(len, titles))}}  {painted}  {outcome}"


def _sections(report: Report, style: Style) -> Iterator[list[str]]:
    yield from subject_sections(report)
    if style.verbose:
        from ortdoctor.output.sections.inventory import inventory

        for title, lines in inventory(report.snapshot):
            yield [title, *(f"  {line}" for line in lines)]


def _heading(finding: Finding, style: Style) -> list[str]:
    label = f"{finding.severity}[{finding.code}]"
    text = f"{label}: {wording.finding_summary(finding)} ({wording.finding_tags(finding)})"
    lines = style.wrap(text, "", "  ")
    painted = style.paint(label, _SEVERITY_COLOURS[finding.severity])
    return [lines[0].replace(label, painted, 1), *lines[1:]]


def finding_lines(finding: Finding, style: Style, report: Report | None = None) -> Iterator[str]:
    yield from _heading(finding, style)
    for line in (*wording.finding_context(finding), *finding.evidence):
        yield from style.wrap(line, "  ", "    ")
    is_planned = report and report.plan and finding.severity == "error" and not finding.waived
    own_fixes = [] if is_planned and not style.verbose else wording.recommended(finding)
    for index, fix in enumerate(own_fixes):
        outcome = wording.trial_outcome(fix, finding, report)
        yield from _fix_lines(fix, outcome, "  or:  " if index else "  fix: ", style)
    for fix in finding.fixes:
        if fix.tried == "failed":
            yield from style.wrap(f"tried, and no help: {fix.summary}", "  ", "    ")


def _fix_lines(fix: Fix, outcome: str, label: str, style: Style) -> Iterator[str]:
    indent = " " * len(label)
    yield from style.wrap(f"{fix.summary} ({outcome})", label)
    for line in to_paste(fix):  # never wrapped, so that it can be pasted
        yield f"{indent}  {style.paint(plain(line), 'bold')}"


def _not_checked(report: Report, style: Style) -> Iterator[str]:
    for gap in report.not_checked:
        yield from style.wrap(f"not checked: {gap.what}: {gap.why}", "", "  ")


def _closing(report: Report, style: Style) -> str:
    verdict = style.paint(report.verdict.upper(), _VERDICT_COLOURS[report.verdict])
    scope = wording.scope_tag(report)
    if not report.findings:
        return verdict + scope
    tally = wording.tally(report)
    errors = [each.waived for each in report.findings if each.severity == "error"]
    if report.verdict == "fail" and errors and all(errors):
        tally += "; --ignore does not waive a provider that was seen to fail"
    more = f"More: ortdoctor explain {report.findings[0].code}"
    return f"{verdict}{scope}: {tally}. {more}"
