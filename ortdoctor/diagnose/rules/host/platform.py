"""Binaries that this machine, this C library or this image cannot run."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner, ort_itself
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import (
    closures_that_matter,
    fits_platform,
    ort_loaded,
    run_for,
    said,
    seen_if,
)
from ortdoctor.diagnose.rules.common.shell import command_fix, variable_fix
from ortdoctor.diagnose.signatures.imports import REFUSED_STACK
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.queries import is_for_another_system, system_of
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import system_name

WRONG_ARCHITECTURE = Code(
    "wrong-architecture",
    Layer.FILES,
    "a binary is for another system, machine, bitness or C library",
    """
    One process holds code for one machine only. Loaders pass over a library of the wrong kind and
    then say that it was not found, so the file seems to be both there and missing. On Windows the
    error is 193, or 0xC000007B. Of a build for macOS or Windows, Linux says "invalid ELF header".

    It comes of copying an environment between machines, of an image built for another platform,
    and of a 32-bit program among 64-bit DLLs. ORT's Linux builds need glibc, which Alpine lacks.
    """,
    at_fault="image",
)
EXECUTABLE_STACK = Code(
    "executable-stack",
    Layer.LINKING,
    "glibc refuses a library that asks for an executable stack",
    """
    From 2.41, glibc no longer makes the stack executable for a library that is opened at run time.
    ORT's wheels up to 1.16 ask for that without needing it, so they stop importing on Debian 13,
    Ubuntu 25.04 and Fedora 42.
    """,
    at_fault="image",
)
SHELL_MISSING = Code(
    "shell-missing",
    Layer.LINKING,
    "ORT 1.29.0's telemetry crashes without /bin/sh",
    """
    Where /etc/machine-id is absent, the telemetry of ORT 1.29.0 runs a shell command at import, and
    crashes if there is no shell, as in a distroless image.

    Probes always run with telemetry off, since ortdoctor uses no network, so they cannot show this
    crash. The finding rests on the version, the files and the variable alone.
    """,
    at_fault="image",
)


@rule()
def wrong_architecture(snapshot: Snapshot) -> Iterator[Finding]:
    own = snapshot.runtime.headers if snapshot.runtime else None
    if own and not ort_loaded(snapshot) and (problem := _mismatch(snapshot, own)):
        yield WRONG_ARCHITECTURE.finding(
            f"{base_name(own.path)} {problem}",
            confidence="observed",
            about=file_and_owner(snapshot, own.path),
            evidence=[f"it is {shortened(snapshot, own.path)}"],
            fixes=[_right_build(snapshot, own)],
        )
        return
    for closure in closures_that_matter(snapshot):
        misfits = {
            b.path: (link, b) for link in closure.links for b in misfits_of(snapshot, closure, link)
        }
        for link, binary in misfits.values():
            name = base_name(link.name) if link.name == binary.path else link.name
            yield WRONG_ARCHITECTURE.finding(
                f"{name} {_mismatch(snapshot, binary)}",
                confidence="observed",
                about=file_and_owner(snapshot, binary.path),
                provider=closure.provider,
                evidence=[
                    f"{base_name(link.needed_by)} needs it"
                    + (", by a delay import" if link.kind == "delay" else ""),
                    f"the only one on the library path is {shortened(snapshot, binary.path)}",
                ],
                fixes=[Fix(f"replace it with the build for {_wanted(snapshot)}")],
            )


def misfits_of(snapshot: Snapshot, closure: Closure, link: Link) -> list[Binary]:
    """The file of the wrong kind that leaves this link unresolved, if there is one."""
    if link.kind == "preload":
        return []
    places = [link.chosen] if link.chosen else link.skipped
    binaries = (closure.binaries.get(place.path) for place in places)
    for binary in filter(None, binaries):
        if is_for_another_system(snapshot, binary) or not fits_platform(snapshot, binary):
            return [binary]
    return []


@rule()
def executable_stack(snapshot: Snapshot) -> Iterator[Finding]:
    platform, closures = snapshot.target.platform, snapshot.closures or ()
    strict = platform.libc == "glibc" and releases.release(platform.libc_version) >= (2, 41)
    tunables = (snapshot.environment or {}).get("GLIBC_TUNABLES", "")
    at_start = {path: b for c in closures if c.role == "program" for path, b in c.binaries.items()}
    allowed = "glibc.rtld.execstack=2" in tunables or any(
        b.executable_stack for b in at_start.values()
    )
    for closure in closures_that_matter(snapshot):
        run = run_for(snapshot, closure.provider)
        refused = said(run, REFUSED_STACK.pattern)
        chosen = (closure.binaries.get(link.chosen.path) for link in closure.links if link.chosen)
        asker = next(
            (b for b in chosen if b and b.executable_stack and b.path not in at_start), None
        )
        if asker is None or not (refused or (strict and not allowed and run is None)):
            continue
        tunable = ":".join(filter(None, (tunables, "glibc.rtld.execstack=2")))
        fixes = [
            variable_fix(snapshot, "let glibc allow it", "GLIBC_TUNABLES", tunable),
            command_fix(snapshot, "clear the flag", ["patchelf", "--clear-execstack", asker.path]),
        ]
        if releases.before(snapshot.ort_version, releases.FIRST_WITHOUT_EXECUTABLE_STACK):
            fixes.insert(0, _upgrade(snapshot, ">=1.17.3"))
        yield EXECUTABLE_STACK.finding(
            f"{base_name(asker.path)} asks for an executable stack, which "
            + (f"glibc {platform.libc_version} refuses" if strict else "this system refuses"),
            confidence=seen_if(refused),
            about=file_and_owner(snapshot, asker.path),
            provider=closure.provider,
            evidence=quoted(run, REFUSED_STACK.pattern),
            fixes=fixes,
        )


@rule()
def shell_missing(snapshot: Snapshot) -> Iterator[Finding]:
    target, environment = snapshot.target, snapshot.environment
    if (
        environment is None
        or releases.release(snapshot.ort_version) != releases.TELEMETRY_NEEDS_SHELL
    ):
        return
    turned_off = environment.get("ORT_DISABLE_TELEMETRY", "").lower() in ("1", "true", "yes", "on")
    if target.has_shell is False and target.has_machine_id is False and not turned_off:
        yield SHELL_MISSING.finding(
            f"ORT {snapshot.ort_version} will crash as it starts, since there is no /bin/sh",
            confidence="suspected",
            about=["/bin/sh", *ort_itself(snapshot)],
            evidence=[
                "its telemetry runs a shell when /etc/machine-id is absent, as it is here",
                "the test models ran with telemetry off, so they do not show the crash",
            ],
            # A trial would prove nothing: every probe has this variable already.
            fixes=[
                Fix("turn telemetry off", steps=(Step("set", "ORT_DISABLE_TELEMETRY", "1"),)),
                _upgrade(snapshot, ">=1.30"),
            ],
        )


def _mismatch(snapshot: Snapshot, binary: Binary) -> str | None:
    platform = snapshot.target.platform
    asker = "Python" if snapshot.python else "the program"
    if snapshot.target.root and snapshot.native and snapshot.native.route == "given":
        asker = "the image"
    if is_for_another_system(snapshot, binary):
        own = system_name(system_of(binary) or "")
        return f"is built for {own}, and {asker} for {system_name(platform.system)}"
    if not fits_platform(snapshot, binary):
        machine = binary.machine or " and ".join(each.machine for each in binary.slices)
        return (
            f"is built for {machine} ({binary.bits}-bit), "
            f"and {asker} for {platform.machine} ({platform.bits}-bit)"
        )
    if platform.libc == "musl" and "libc.so.6" in binary.needed:
        return "is built for glibc, and this system has musl"
    return None


def _wanted(snapshot: Snapshot) -> str:
    platform = snapshot.target.platform
    return " on ".join(filter(None, (system_name(platform.system), platform.machine)))


def _right_build(snapshot: Snapshot, binary: Binary) -> Fix:
    runtime, platform = snapshot.runtime, snapshot.target.platform
    if platform.libc == "musl" and "libc.so.6" in binary.needed:
        return Fix("use a base image with glibc, such as Debian's, or this distribution's own ORT")
    is_intel_mac = (platform.system, platform.machine) == ("macos", "x86-64")
    if snapshot.python and is_intel_mac and binary.slice_for("aarch64"):
        return Fix("on Apple silicon, create the environment again with a Python for arm64")
    if snapshot.python is None or runtime is None or runtime.package is None:
        return Fix(f"use the build of ORT for {_wanted(snapshot)}")
    pinned = f"{runtime.package}=={runtime.version}" if runtime.version else runtime.package
    return install_fix(snapshot, "install the wheel for this machine", [pinned], reinstall=True)


def _upgrade(snapshot: Snapshot, versions: str) -> Fix:
    wanted = [f"{(snapshot.runtime and snapshot.runtime.package) or 'onnxruntime'}{versions}"]
    return install_fix(snapshot, "upgrade ORT", wanted, conda=wanted)
