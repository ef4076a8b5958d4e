from __future__ import annotations

import json

from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.output.style import Style


def render(report: Report, style: Style) -> str:
    """All ASCII, so that no shell's redirection can spoil it."""
    return json.dumps(encode(report), indent=1) + "\n"
