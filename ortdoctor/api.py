"""The functions that `ortdoctor` offers to Python code."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, ParamSpec

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.facts.report import Report
from ortdoctor.options.flags import Flags, PathText
from ortdoctor.options.project import Project, read_project
from ortdoctor.output.formats import rendered
from ortdoctor.output.style import Style

_Parameters = ParamSpec("_Parameters")


@dataclass(repr=False, eq=False, kw_only=True)
class _Arguments(Flags):
    config: PathText | None = None


def _takes_fields_of(
    kind: Callable[_Parameters, _Arguments],
) -> Callable[[Callable[[_Arguments], Report]], Callable[_Parameters, Report]]:
    """Gives a function an argument for each field, for type checkers and `help` too."""

    def decorate(function: Callable[[_Arguments], Report]) -> Callable[_Parameters, Report]:
        @functools.wraps(function)
        def with_fields(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> Report:
            return function(kind(*args, **kwargs))

        signature = inspect.signature(kind).replace(return_annotation="Report")
        with_fields.__signature__ = signature  # type: ignore[attr-defined]
        return with_fields

    return decorate


@_takes_fields_of(_Arguments)
def check(arguments: _Arguments) -> Report:
    """Diagnose an ONNX Runtime install; by default, that of the calling interpreter.

    The arguments are named as the flags of `ortdoctor check`, and None means not given. `config`
    is a pyproject.toml whose `[tool.ortdoctor]` fills in the rest; none is looked for.

    A broken install is a report whose `verdict` is not "pass". Only bad arguments raise: a bad
    value as `InputError`, a wrong type as `TypeError`. ORT runs in child processes, and is never
    loaded into this one.
    """
    values = dict(vars(arguments))
    config = values.pop("config")
    given = {name: value for name, value in values.items() if value is not None}
    project = Project() if config is None else read_project(os.fspath(config))
    if arguments.root is None and arguments.pid is None and "target" not in project.values:
        given.setdefault("target", sys.executable)
    return diagnose(take_snapshot(project.settings(given, usable=values)))


def format_report(
    report: Report,
    format: Literal["text", "json", "junit", "markdown", "html"] = "text",
    *,
    verbose: bool = False,
) -> str:
    """The report as `ortdoctor check --format FORMAT` writes it."""
    return rendered(report, format, Style(verbose))
