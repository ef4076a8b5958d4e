"""The diagnosis of a pasted log, as text or JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from ortdoctor.diagnose.registry import all_codes
from ortdoctor.facts.report import SCHEMA_VERSION, Finding
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.output.style import Style

_NOTHING_FITS = """\
Nothing in this log fits a cause that ortdoctor knows. That does not mean that all is well.
To diagnose the install:  ortdoctor check
To watch the program:     ortdoctor run -- YOUR-COMMAND
"""


def render_log_json(groups: Sequence[Sequence[Finding]]) -> str:
    findings = [
        {**encode(finding), "symptom": index}
        for index, group in enumerate(groups)
        for finding in group
    ]
    return json.dumps({"schema_version": SCHEMA_VERSION, "findings": findings}, indent=1) + "\n"


def render_log(groups: Sequence[Sequence[Finding]], style: Style) -> str:
    """Each group holds the causes that fit one symptom."""
    if not groups:
        return _NOTHING_FITS
    blocks = ["\n".join(_group(group, style)) for group in groups]
    return "\n\n".join((*blocks, f"More: ortdoctor explain {groups[0][0].code}")) + "\n"


def _group(causes: Sequence[Finding], style: Style) -> Iterator[str]:
    first = causes[0]
    for line in style.wrap(f"{first.severity}: {first.summary}", "", "  "):
        yield style.paint(line, "red" if first.severity == "error" else "yellow")
    for line in first.evidence:
        yield from style.wrap(line, "  ", "    ")
    yield f"  {'causes that fit' if causes[1:] else 'cause'} ({first.confidence}):"
    width = max(len(cause.code) for cause in causes)
    for cause in causes:
        yield from style.wrap(all_codes()[cause.code].title, f"    {cause.code:<{width}}  ")
    for fix in first.fixes:
        yield from style.wrap(fix.summary + ":" * bool(fix.command), "  ")
        if fix.command:
            yield "    " + style.paint(fix.command, "bold")
