"""Libraries of the program's own that it asked ORT to load."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.program.queries import errors_saying
from ortdoctor.diagnose.signatures.runtime import NO_CUSTOM_OPS
from ortdoctor.facts.quotes import quote
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

CUSTOM_OPS_UNLOADABLE = Code(
    "custom-ops-unloadable",
    Layer.LIBRARIES,
    "ORT refused the program's library of custom operators",
    """
    `register_custom_ops_library` loads a file and calls its `RegisterCustomOps`. A library that was
    built for PyTorch has no such function, and nor has one whose C++ lacks `extern "C"`. Otherwise
    the file is absent, or it fails to load as any library can.

    It is a warning where the program caught the error and exited with 0.
    """,
)


@rule()
def custom_ops_unloadable(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if program is None:
        return
    for path, error in program.refused_custom_ops.items():
        name = base_name(path)
        if re.search(NO_CUSTOM_OPS.pattern, error):
            summary = f"{name} loads, but has no RegisterCustomOps for ORT to call"
            fix = Fix('build it on ORT\'s C API, and export RegisterCustomOps as extern "C"')
        else:
            summary = f"ORT could not register the custom operators in {name}"
            fix = Fix("check that path, and what the file needs with `ortdoctor deps`")
        yield CUSTOM_OPS_UNLOADABLE.finding(
            summary,
            confidence="observed",
            about=[path],
            explains=errors_saying(program, error),
            evidence=[quote(error)],
            fixes=[fix],
            severity="error" if program.exit_code else "warning",
            subject="program",
        )
