"""A package's folder that this user may not enter, which Python takes for an empty package."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import run_for
from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.diagnose.rules.libraries.files import FILE_UNREADABLE
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot


@rule(supersedes=("ort-not-installed", "module-missing", "numpy-broken", "extension-missing"))
def package_forbidden(snapshot: Snapshot) -> Iterator[Finding]:
    python, run = snapshot.python, run_for(snapshot, None)
    if python and python.forbidden and run and run.failed and run.stage == "import":
        folder = shortened(snapshot, python.forbidden[0])
        command = ["chmod", "-R", "a+rX", *python.forbidden]
        yield FILE_UNREADABLE.finding(
            f"this user has no permission to read the folder {folder}",
            confidence="observed",
            about=python.forbidden,
            evidence=["an install under a strict umask leaves folders so"],
            fixes=[command_fix(snapshot, "let everyone read it", command)],
        )
