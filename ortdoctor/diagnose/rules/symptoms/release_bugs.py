"""A failure that a known bug of this release explains."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.failures import failures
from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import ort_itself
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.facts.catalog.known_bugs import KnownBug, bugs_of
from ortdoctor.facts.catalog.releases import dotted
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding, Fix, Subject
from ortdoctor.facts.snapshot.root import Snapshot

RELEASE_BUG = Code(
    "release-bug",
    Layer.PACKAGE,
    "this release of ORT has a known bug",
    """
    The failure matches a bug that was reported against this very release, on this platform, and
    that a later release has mended. The finding gives the report's address.

    The list is short. For a failure that is not on it, `ortdoctor fix --model FILE` tries other
    releases on a copy of the environment, and names the nearest that works.
    """,
)


@rule()
def release_bug(snapshot: Snapshot) -> Iterator[Finding]:
    if not snapshot.request.known_bugs:
        return
    platform = snapshot.target.platform
    for bug in bugs_of(snapshot.ort_version, platform.system, platform.machine):
        if shown := [each for each in failures(snapshot) if bug.shows_in(_signs(each))]:
            yield RELEASE_BUG.finding(
                f"ORT {snapshot.ort_version} {bug.what}",
                # A signal alone has other causes too.
                confidence="observed" if any(bug.shows_in(f.text) for f in shown) else "suspected",
                about=ort_itself(snapshot),
                explains=[each.id for each in shown],
                subject=_subject(shown[0]),
                severity="error" if any(each.stops for each in shown) else "warning",
                evidence=[f"it is a known bug, fixed in {dotted(bug.mended)}: {bug.source}"],
                fixes=[_other_release(snapshot, bug)],
            )


def _signs(failure: Failure) -> str:
    return f"{failure.text}\n{failure.crash.signal if failure.crash else ''}"


def _subject(failure: Failure) -> Subject:
    if failure.source == "probe":
        return "install"
    return "model" if failure.source == "model" else "program"


def _other_release(snapshot: Snapshot, bug: KnownBug) -> Fix:
    package = snapshot.runtime.package if snapshot.runtime else None
    if snapshot.python is None or package is None:
        return Fix(f"use ORT {dotted(bug.mended)} or later")
    wanted = [f"{package}>={dotted(bug.mended)}"]
    return install_fix(snapshot, "change to a release without that bug", wanted, conda=wanted)
