"""Tells GitHub Actions the result, beside the report itself."""

from __future__ import annotations

import contextlib
import os
import sys

from ortdoctor.cli.terminal import show
from ortdoctor.facts.report import Report
from ortdoctor.output.github import summary, workflow_commands
from ortdoctor.output.safe import plain


def publish(report: Report) -> None:
    # The runner reads commands from stderr too, which leaves stdout to the report.
    if commands := workflow_commands(report):
        with contextlib.suppress(OSError):
            sys.stderr.flush()
            # The break ends any line that the user's program left open.
            sys.stderr.buffer.write(f"\n{commands}".encode())
            sys.stderr.buffer.flush()
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return
    try:
        with open(path, "a", encoding="utf-8") as stream:
            stream.write(summary(report))
    except OSError as error:  # as in a container that was given the variable and not the file
        show(f"ortdoctor: no job summary: {plain(path)}: {error.strerror}\n", sys.stderr)
