"""The report for an issue tracker, under the headings of ONNX Runtime's issue form."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Report
from ortdoctor.output import wording
from ortdoctor.output.plan import plan_lines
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
_WORD = re.compile(r"""([("']*)(.*?)([)"',.;:]{0,4})""")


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
        *(_fenced(finding_lines(finding, Style(), report)) for finding in report.findings),
        _fenced(plan_lines(report, Style())),
        "\n".join(
            f"- Not checked: {_prose(gap.what)}: {_prose(gap.why)}" for gap in report.not_checked
        ),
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


def _inventory(report: Report, style: Style) -> str:
    lines, room = [], _LONGEST_INVENTORY
    for title, section in inventory(report.snapshot):
        for line in (title, *(f"  {line}" for line in section)):
            room -= len(line) + 1
            if room >= 0 or style.verbose:
                lines.append(line)
    if room < 0 and not style.verbose:
        lines.append("(cut short to fit in an issue; -v gives all of it)")
    return f"<details><summary>Inventory</summary>\n\n{_fenced(lines)}\n\n</details>"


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


def _fenced(lines: Iterable[str]) -> str:
    text = "\n".join(map(plain, lines))
    ticks = _ticks(text, 3)
    return f"{ticks}text\n{text}\n{ticks}" if text else ""


def _ticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
