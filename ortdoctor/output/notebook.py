"""A report as the value of a notebook's cell, or at Python's prompt."""

from __future__ import annotations

import html

from ortdoctor.facts.report import Report
from ortdoctor.output import text, wording
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style

_COLOURS = {"pass": "#2da44e", "fail": "#e5534b", "unknown": "#c69026"}
_LONGEST_LINE = 200


def short_repr(report: Report) -> str:
    line = plain(wording.one_line(report))
    return f"<Report {line[:_LONGEST_LINE]}{'...' if len(line) > _LONGEST_LINE else ''}>"


def fragment(report: Report) -> str:
    """It has no style sheet, since one would restyle the whole notebook."""
    border = f"border-left: 4px solid {_COLOURS[report.verdict]}; padding-left: .8em"
    # Jupyter would read the text between two dollar signs as mathematics, but for these classes.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore" style="{border}">'
        f"<p><b>{html.escape(plain(wording.one_line(report)))}</b></p>"
        f'<pre style="white-space: pre-wrap">{html.escape(text.render(report, Style()))}</pre>'
        "</div>"
    )
