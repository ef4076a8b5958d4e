"""Libraries that are whole, on a file system that does not let them run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.queries import run_for, said
from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.diagnose.signatures.imports import CANNOT_MAP
from ortdoctor.diagnose.signatures.runtime import NO_MEMORY
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

EXECUTION_REFUSED = Code(
    "execution-refused",
    Layer.FILES,
    "the system refuses to run a library or a program",
    """
    The loader says "failed to map segment from shared object". With no limit on memory, the usual
    cause is a file system that is mounted `noexec`, as /tmp, home folders and a container's tmpfs
    often are. An SELinux or AppArmor policy can refuse in the same words.

    A program is also refused if it has lost its execute permission, as it does in a CI artifact
    or a zip file that was made on Windows.
    """,
)

_REFUSED = rf"(/[^:\n]{{1,4096}}){CANNOT_MAP.pattern}"


@rule()
def program_not_executable(snapshot: Snapshot) -> Iterator[Finding]:
    native = snapshot.native
    # An archive is unpacked without its modes.
    if native is None or native.is_executable is not False or snapshot.target.kind == "archive":
        return
    if native.entry and not snapshot.program:
        yield EXECUTION_REFUSED.finding(
            f"nobody has permission to execute {base_name(native.entry)}",
            confidence="observed",
            about=[native.entry],
            fixes=[command_fix(snapshot, "allow it", ["chmod", "a+x", native.entry])],
        )


@rule(last_resort=True)
def execution_refused(snapshot: Snapshot) -> Iterator[Finding]:
    run = run_for(snapshot, None)
    if (
        run is None
        or not run.failed
        or snapshot.target.memory_limit
        or said(run, NO_MEMORY.pattern)
    ):
        return
    if refused := re.search(_REFUSED, run.said):
        yield EXECUTION_REFUSED.finding(
            f"the system refuses to execute {base_name(refused[1])} where it is",
            confidence="suspected",
            about=[refused[1]],
            evidence=quoted(run, "failed to map segment"),
            fixes=[Fix("move it to a file system that is not mounted noexec, or mount with exec")],
        )
