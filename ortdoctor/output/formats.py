from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from ortdoctor.output.inert import inert
from ortdoctor.output.style import Style
from ortdoctor.support.errors import InputError

if TYPE_CHECKING:
    from ortdoctor.facts.report import Report

# Each is a module of `ortdoctor.output` with `render(report, style) -> str`.
FORMATS = ("text", "json", "junit", "markdown", "html")
FILE_FORMATS = (*FORMATS, "bundle")  # for --also


def rendered(report: Report, name: str, style: Style) -> str:
    if name not in FORMATS:
        raise InputError(f"{name!r} is not a format. The formats are {', '.join(FORMATS)}")
    module = importlib.import_module(f"ortdoctor.output.{name}")
    return inert(module.render(report, style), name)
