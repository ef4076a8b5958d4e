"""ORT is installed in a virtual environment, and that environment's Python does not find it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import ort_loaded, run_for, said, seen_if
from ortdoctor.diagnose.rules.python.modules import PYTHON_MISMATCH
from ortdoctor.diagnose.signatures.imports import NO_ORT
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.report import Confidence, Finding, Fix
from ortdoctor.facts.snapshot.python import UnusedOrt
from ortdoctor.facts.snapshot.root import Snapshot

VENV_NOT_USED = Code(
    "venv-not-used",
    Layer.PACKAGE,
    "Python starts outside the virtual environment that has ORT",
    """
    Python enters a virtual environment only if it finds the file pyvenv.cfg one folder above the
    path that it was started by. It does not follow symbolic links to look for it. So a link to an
    environment's python, or an environment that was copied without that file, starts the base
    Python, with none of the environment's packages.

    Installing ORT again would put it into the base Python, and leave the other packages missing.
    """,
)


@rule(supersedes=("ort-not-installed",))
def venv_not_used(snapshot: Snapshot) -> Iterator[Finding]:
    unused = _unused(snapshot)
    if snapshot.python is None or unused is None or unused.is_entered:
        return
    venv, started = shortened(snapshot, unused.venv), snapshot.python.executable
    if not unused.has_settings:
        summary = f"{venv} has lost its pyvenv.cfg, so its python does not use its packages"
        culprit = unused.venv + "/pyvenv.cfg"
        fix = "run `python -m venv` on that folder again, with the Python that made it"
    elif unused.python != started:
        summary = f"{shortened(snapshot, started)} is a link into {venv}, and does not enter it"
        culprit = started
        fix = f"start {shortened(snapshot, unused.python)} itself, or put its folder first on PATH"
    else:
        return
    yield VENV_NOT_USED.finding(
        summary,
        confidence=_confidence(snapshot),
        about=[culprit],
        evidence=[f"ORT is in {shortened(snapshot, unused.folder)}"],
        fixes=[Fix(fix)],
    )


@rule(supersedes=("ort-not-installed",))
def python_changed_under_venv(snapshot: Snapshot) -> Iterator[Finding]:
    unused = _unused(snapshot)
    if snapshot.python is None or unused is None or not unused.is_entered:
        return
    made_for = re.search(r"python(3\.\d+)t?/[a-z]+-packages$", unused.folder)
    running = release(snapshot.python.version)[:2]
    if made_for and running and release(made_for[1]) != running:
        yield PYTHON_MISMATCH.finding(
            f"the packages in {shortened(snapshot, unused.venv)} are for Python {made_for[1]}, "
            f"and its python is now {snapshot.python.version}",
            confidence=_confidence(snapshot),
            about=[unused.folder],
            evidence=[f"ORT is in {shortened(snapshot, unused.folder)}, which is not searched"],
            fixes=[Fix("create the environment again, and install all of its packages")],
        )


def _unused(snapshot: Snapshot) -> UnusedOrt | None:
    if snapshot.python is None or snapshot.runtime or ort_loaded(snapshot):
        return None
    return snapshot.python.unused_ort


def _confidence(snapshot: Snapshot) -> Confidence:
    return seen_if(said(run_for(snapshot, None), NO_ORT.pattern))
