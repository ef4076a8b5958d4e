"""The report for an issue tracker, under the headings of ONNX Runtime's issue form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Report
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.output import wording
from ortdoctor.output.essentials import (
    essential_findings,
    essential_gaps,
    other_findings,
    other_gaps,
)
from ortdoctor.output.plan import plan_parts
from ortdoctor.output.redaction.identity import local_identity
from ortdoctor.output.redaction.report import redact
from ortdoctor.output.safe import plain
from ortdoctor.output.sections import subject_sections
from ortdoctor.output.sections.inventory import inventory
from ortdoctor.output.sections.issue_form import issue_fields
from ortdoctor.output.style import Style
from ortdoctor.output.text import finding_lines

_LONGEST_INVENTORY = 30_000  # characters; GitHub takes 65,536 in an issue
_INERT = re.compile(r"(?!www\.|GH-|/)(?:[^\W_]|[-.,;'+%=()/\"])*", re.IGNORECASE)
_WORD = re.compile(r"""([("']*)(.*?(?:\(\))?)([)"',.;:]{0,4})""")


def render(report: Report, style: Style) -> str:
    """Redacted, because it is meant for pasting."""
    return render_as_is(redact(report, local_identity()).report, style)


def render_as_is(report: Report, style: Style) -> str:
    verdict, _, cause = wording.one_line(report).partition(": ")
    summary = f"**{verdict}**: {_prose(cause)}"
    if style.quiet:
        return summary + "\n"
    blocks = [
        "### Describe the issue",
        summary,
        f"Checked: {_prose(wording.headline(report.snapshot))}",
        "\n".join(_provider_table(report)),
        *map(_fenced, subject_sections(report)),
        *_findings_and_gaps(report, essential_findings(report), essential_gaps(report)),
        *_plan(report),
        _notes(report),
        _inventory(report, style),
        *(f"### {name}\n\n{_answer(answer)}" for name, answer in issue_fields(report.snapshot)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _provider_table(report: Report) -> Iterator[str]:
    yield "| Provider | Result | What happened |"
    yield "|---|---|---|"
    for result in report.providers:
        title, outcome = providers.title(result.name), wording.provider_outcome(report, result)
        # No escape keeps a bar inside a code span inside a cell in every dialect.
        cells = (_prose(text.replace("|", "\u00a6")) for text in (title, outcome))
        yield "| {} | {mark} | {} |".format(*cells, mark=wording.provider_mark(result))


def _findings_and_gaps(
    report: Report, findings: Iterable[Finding], gaps: Iterable[Gap]
) -> Iterator[str]:
    for finding in findings:
        yield _fenced(finding_lines(finding, Style(), report))
    yield "\n".join(f"- Not checked: {_prose(gap.what)}: {_prose(gap.why)}" for gap in gaps)


def _plan(report: Report) -> Iterator[str]:
    for part in plan_parts(report, in_full=True):
        yield f"**{part.title}**"
        for paragraph in part.paragraphs:
            number = f"Step {paragraph.number}. " if paragraph.number else ""
            yield _answer(number + paragraph.text)
            for snippet in paragraph.snippets:
                yield snippet.label
                yield _fenced(snippet.lines, snippet.language)


def _notes(report: Report) -> str:
    blocks = _findings_and_gaps(report, other_findings(report), other_gaps(report))
    body = "\n\n".join(filter(None, blocks))
    return _folded("Notes", body) if body else ""


def _folded(title: str, body: str) -> str:
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"


def _inventory(report: Report, style: Style) -> str:
    lines, room = [], _LONGEST_INVENTORY
    for title, section in inventory(report.snapshot):
        for line in (title, *(f"  {line}" for line in section)):
            room -= len(line) + 1
            if room >= 0 or style.verbose:
                lines.append(line)
    if room < 0 and not style.verbose:
        lines.append("(cut short to fit in an issue; -v gives all of it)")
    return _folded("Inventory", _fenced(lines))


def _answer(text: str) -> str:
    """It starts a line, where a dash or a number would start a list."""
    text = text.strip()
    return _code(plain(text)) if re.match(r"[-+=]|\d+[.)]( |$)", text) else _prose(text)


def _prose(text: str) -> str:
    """A word that could be markup, a link or a mention becomes code, as do paths."""
    return " ".join(map(_word, plain(text).split(" ")))


def _word(word: str) -> str:
    match = _WORD.fullmatch(word)
    assert match is not None
    before, middle, after = match.groups()
    return word if _INERT.fullmatch(middle) else f"{before}{_code(middle)}{after}"


def _code(text: str) -> str:
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(lines: Iterable[str], language: str = "text") -> str:
    text = "\n".join(map(plain, lines))
    ticks = _ticks(text, 3)
    return f"{ticks}{language}\n{text}\n{ticks}" if text else ""


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
