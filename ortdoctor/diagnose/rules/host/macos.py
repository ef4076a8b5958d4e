"""What only a Mac refuses: a newer build, unsigned code, and the cost of Rosetta."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import (
    closures_that_matter,
    ort_loaded,
    run_for,
    said,
    seen_if,
)
from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.diagnose.signatures.macos import NEWER_THAN_SYSTEM
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Binary, Slice
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

MACOS_TOO_OLD = Code(
    "macos-too-old",
    Layer.LINKING,
    "ORT is built for a newer macOS",
    """
    Each Mac library records the oldest macOS that it is meant for. On an older one the loader
    still tries it, and stops at the first function that the system lacks: "Symbol not found",
    followed by "built for macOS N which is newer than running OS".

    A wheel's name can promise less than its files need, and npm and NuGet do not check at all.
    To hold a build against an older Mac from anywhere, give `--env MACOSX_DEPLOYMENT_TARGET=12.0`.
    """,
    at_fault="image",
)
SIGNATURE_INVALID = Code(
    "signature-invalid",
    Layer.FILES,
    "code for Apple silicon is not signed, or was changed after signing",
    """
    Apple silicon runs only signed code. The linker adds a signature that needs no certificate, and
    a tool that then edits the file, as a packager does to change a library's path, can break it.
    The library is refused, or the process dies with "Killed: 9" and no message.

    Sign the file again as the last step. In an application, then sign the application too.
    """,
    at_fault="image",
)
UNDER_ROSETTA = Code(
    "under-rosetta",
    Layer.PACKAGE,
    "an Intel build runs on Apple silicon",
    """
    This Mac translates Intel programs with Rosetta, which makes ORT slower. An Intel Python also
    gets only Intel wheels, which the newest releases of ORT do not have.

    `python -c "import platform; print(platform.machine())"` prints arm64 in a native Python.
    """,
)


@rule()
def macos_too_old(snapshot: Snapshot) -> Iterator[Finding]:
    platform, code = snapshot.target.platform, _code_in_use(snapshot)
    if platform.system != "macos" or not code:
        return
    binary, newest = max(code, key=lambda pair: release(pair[1].least_version))
    needs = f"{base_name(binary.path)} needs macOS {newest.least_version} or newer"
    about = file_and_owner(snapshot, binary.path)
    running = (platform.release or "").removeprefix("macOS ")
    if _is_older(running, newest) and not ort_loaded(snapshot):
        run = run_for(snapshot, None)
        is_seen = said(run, f"{NEWER_THAN_SYSTEM.pattern}|Symbol not found")
        yield MACOS_TOO_OLD.finding(
            f"{needs}, and this Mac has {running}",
            # A newer build often loads all the same, so it must not pass for another fault's cause.
            severity="error" if is_seen or run is None else "warning",
            confidence=seen_if(is_seen),
            about=about,
            evidence=quoted(run, NEWER_THAN_SYSTEM.pattern),
            fixes=[Fix("update macOS, or use an older release of ORT")],
        )
        return
    wanted = (snapshot.environment or {}).get("MACOSX_DEPLOYMENT_TARGET")
    promises = (
        (platform.promised_release, "the application's Info.plist"),
        # Many shells set the variable for building, so it counts only away from a known Mac.
        (None if running else wanted, "MACOSX_DEPLOYMENT_TARGET"),
    )
    for version, source in promises:
        if _is_older(version, newest):
            yield MACOS_TOO_OLD.finding(
                f"{needs}, and {source} promises {version}",
                severity="error" if source == "MACOSX_DEPLOYMENT_TARGET" else "warning",
                confidence="observed",
                about=about,
                fixes=[Fix(f"ship an older release of ORT, or require {newest.least_version}")],
            )
            return


def _is_older(version: str | None, code: Slice) -> bool:
    """macOS 14 is 14.0."""
    known = release(version)
    return bool(known) and (*known, 0, 0)[:3] < (*release(code.least_version), 0, 0, 0)[:3]


@rule()
def signature_invalid(snapshot: Snapshot) -> Iterator[Finding]:
    if ort_loaded(snapshot) or snapshot.target.platform.system != "macos":
        return
    for binary, code in _code_in_use(snapshot):
        if code.machine == "aarch64" and code.signature != "present":
            what = "is not signed" if code.signature == "absent" else "was changed after signing"
            sign = ["codesign", "--force", "--sign", "-", binary.path]
            yield SIGNATURE_INVALID.finding(
                f"{shortened(snapshot, binary.path)} {what}, so Apple silicon refuses it",
                confidence="observed",
                about=[binary.path],
                fixes=[command_fix(snapshot, "sign it, on a Mac", sign)],
            )


@rule()
def under_rosetta(snapshot: Snapshot) -> Iterator[Finding]:
    platform = snapshot.target.platform
    if (platform.machine, platform.hardware) != ("x86-64", "aarch64"):
        return
    who, fix = "this program", "use its build for Apple silicon"
    if snapshot.python:
        who, fix = "this Python", "create the environment again, with a Python for arm64"
    yield UNDER_ROSETTA.finding(
        f"{who} runs as an Intel program, which this Apple silicon Mac has to translate",
        severity="note" if snapshot.native else "warning",
        confidence="observed",
        about=[snapshot.python.executable if snapshot.python else snapshot.target.path],
        fixes=[Fix(fix)],
    )


def _code_in_use(snapshot: Snapshot) -> list[tuple[Binary, Slice]]:
    """Each Mach-O file that would be loaded, with the slice that would run."""
    binaries: dict[str, Binary] = {}
    if snapshot.runtime and snapshot.runtime.headers:
        binaries[snapshot.runtime.binary] = snapshot.runtime.headers
    for closure in closures_that_matter(snapshot):
        paths = [closure.root, *(link.chosen.path for link in closure.links if link.chosen)]
        binaries.update((x, closure.binaries[x]) for x in paths if x in closure.binaries)
    machine = snapshot.target.platform.machine
    return [(each, code) for each in binaries.values() if (code := each.slice_for(machine))]
