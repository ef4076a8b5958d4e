"""Spells the steps of a fix as a command, which is the last thing done to a report."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.diagnose.spelling.installers import as_programs
from ortdoctor.diagnose.spelling.posix import posix_line
from ortdoctor.diagnose.spelling.windows import for_windows
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot


def with_commands(snapshot: Snapshot, finding: Finding) -> Finding:
    return replace(finding, fixes=tuple(spelt(snapshot, fix) for fix in finding.fixes))


def spelt(snapshot: Snapshot, fix: Fix) -> Fix:
    """The fix with its command, in which a step runs only if the earlier ones succeeded."""
    if not fix.steps:
        return fix
    steps = as_programs(snapshot, fix.steps)
    if snapshot.target.platform.system == "windows":
        return for_windows(snapshot, fix, steps)
    return replace(fix, command=posix_line(steps))
