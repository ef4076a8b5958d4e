"""The report as GitHub Actions shows it: annotations, and a job summary."""

from __future__ import annotations

import html
from collections.abc import Iterable, Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Report
from ortdoctor.output import text, wording
from ortdoctor.output.essentials import undecided_by
from ortdoctor.output.inert import inert
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style

_LONGEST_SUMMARY = 100_000  # characters; GitHub drops a step's summary that is over 1 MiB


def workflow_commands(report: Report) -> str:
    """An annotation a line. Whatever is not a pass has an error among them."""
    return "".join(_annotations(report))


def _annotations(report: Report) -> Iterator[str]:
    alarms = [each for each in report.findings if each.severity != "note" and not each.waived]
    for finding in alarms:
        # An annotation stands alone, so it needs the fixes that the plan would give.
        lines = text.finding_lines(finding, Style(verbose=True), report)
        yield _command(finding.severity, finding.code, lines)
    if not any(finding.severity == "error" for finding in alarms):
        for result in report.providers:
            if wording.provider_mark(result) == "FAIL":
                outcome = wording.provider_outcome(report, result)
                yield _command(
                    "error", result.status, [f"{providers.title(result.name)} {outcome}"]
                )
    for gap in undecided_by(report):
        yield _command("error", "not checked", [f"could not check {gap.what}: {gap.why}"])


def _command(level: str, title: str, lines: Iterable[str]) -> str:
    """The title is ours, so only the message needs escapes."""
    message = inert("\n".join(map(plain, lines))).replace("%", "%25").replace("\n", "%0A")
    return f"::{level} title=ortdoctor%3A {title}::{message}\n"


def summary(report: Report) -> str:
    """Markdown. All that comes from the target is inside <pre>, where none is parsed."""
    whole = text.render(report, Style())
    if len(whole) > _LONGEST_SUMMARY:
        whole = f"{whole[:_LONGEST_SUMMARY]}\n(cut short; the log has all of it)\n"
    return f"\n### ortdoctor: {report.verdict.upper()}\n\n<pre>\n{html.escape(whole)}</pre>\n"
