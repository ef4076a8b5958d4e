"""Packages that link ORT's C library, in an environment without its Python package."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_MISSING
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.words import listed


@rule(supersedes=("ort-not-installed",))
def embedder_lacks_ort(snapshot: Snapshot) -> Iterator[Finding]:
    for user in snapshot.python.embedders if snapshot.python else ():
        if not user.lacks_library or any(x.startswith("onnxruntime") for x in user.unmet):
            continue
        evidence = [
            f"{shortened(snapshot, user.module)} links it",
        ]
        fix = Fix(f"install {user.package} again, or whatever should bring that library")
        if user.unmet:
            evidence.append(f"{user.package} requires {listed(user.unmet)}, which is absent")
            fix = install_fix(snapshot, "install what it requires", user.unmet)
        yield LIBRARY_MISSING.finding(
            f"{user.package} needs {user.library}, which is not found",
            confidence="suspected",
            about=[user.library, *map(_package_name, user.unmet)],
            evidence=evidence,
            fixes=[fix],
        )


def _package_name(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    return re.sub(r"[-_.]+", "-", name).lower()
