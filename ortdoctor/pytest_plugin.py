"""The `ort_require` fixture. pytest loads this in every run, so it imports nothing more yet."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ortdoctor.facts.report import Report


@pytest.fixture(scope="session")
def ort_require(pytestconfig: pytest.Config) -> Callable[..., Report]:
    """`ort_require("cuda")` fails the test with a diagnosis unless that provider really computes.

    With `skip=True` it skips instead. Other keywords are those of `ortdoctor.check`. It returns
    the report, and makes each distinct check once in a session.
    """
    from ortdoctor.api import check, format_report
    from ortdoctor.options.project import find_project
    from ortdoctor.output.formats import rendered
    from ortdoctor.output.style import Style

    # The project may check an image, or another environment. A test needs this one, for real.
    defaults = {"target": sys.executable, "no_device": False, "static": False}
    config = find_project(str(pytestconfig.rootpath)).path
    reports: dict[str, Report] = {}

    def require(*providers: str, skip: bool = False, **settings: Any) -> Report:
        __tracebackhide__ = True
        settings = {**defaults, "config": config, "require": providers or None, **settings}
        variables = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
        key = repr((sorted(settings.items()), sorted(variables.items()), os.getcwd()))
        if key not in reports:
            reports[key] = check(**settings)
        report = reports[key]
        if report.verdict != "pass":
            line = "ortdoctor: " + rendered(report, "text", Style(quiet=True)).strip()
            if skip:
                pytest.skip(line)
            pytest.fail(f"{line}\n\n{format_report(report)}", pytrace=False)
        return report

    return require
