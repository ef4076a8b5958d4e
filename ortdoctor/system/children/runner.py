"""One probe, from start to verdict on how it ended.

Each platform has a module with `supervise(probe, limit, capture) -> ChildRun`. It starts the child,
feeds the capture and ends the tree, and returns only what the platform knows: the exit code, the
crash, the trace, and as the ending "exited-early" for any exit of the child's own.
"""

from __future__ import annotations

import sys
import time
from dataclasses import replace

from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children.capture import Capture
from ortdoctor.system.children.launch import Probe
from ortdoctor.system.children.limit import Limit

if sys.platform == "win32":
    from ortdoctor.system.windows.process.supervise import supervise
else:
    from ortdoctor.system.children.posix import supervise


def run_probe(probe: Probe, deadline: Deadline) -> ChildRun:
    """Safe to call from several threads. Nothing that the child does makes it raise."""
    limit = Limit(probe.timeout, deadline)
    if limit.reached() == "deadline":
        return ChildRun("deadline")
    started = time.monotonic()
    capture = Capture()
    try:
        run = supervise(probe, limit, capture)
    except (OSError, ValueError) as error:  # ValueError: a NUL in a path or a variable
        reason = getattr(error, "strerror", None) or error
        return ChildRun("not-started", start_error=f"{probe.python}: {reason}")
    if run.ending == "exited-early" and not run.exit_code and capture.events.done:
        run = replace(run, ending="finished", trace=run.trace and replace(run.trace, tail=""))
    return replace(
        run,
        stage=capture.events.stage,
        events=tuple(capture.events.kept),
        events_dropped=capture.events.dropped,
        stdout=capture.stdout.text(),
        stderr=capture.stderr.text(),
        seconds=round(time.monotonic() - started, 3),
    )
