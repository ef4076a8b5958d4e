"""Libraries that are whole, on a file system that does not let them run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.queries import run_for, said
from ortdoctor.diagnose.signatures.imports import CANNOT_MAP
from ortdoctor.diagnose.signatures.runtime import NO_MEMORY
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

EXECUTION_REFUSED = Code(
    "execution-refused",
    Layer.FILES,
    "the system refuses to run code from a library's folder",
    """
    The loader says "failed to map segment from shared object". With no limit on memory, the usual
    cause is a file system that is mounted `noexec`, as /tmp, home folders and a container's tmpfs
    often are. An SELinux or AppArmor policy can refuse in the same words.
    """,
)

_REFUSED = rf"(/[^:\n]{{1,4096}}){CANNOT_MAP.pattern}"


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
