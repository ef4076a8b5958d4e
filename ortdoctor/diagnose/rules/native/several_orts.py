"""Copies of ORT that meet in one process."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.program_failures import program_failures
from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.libraries.versions import LIBRARY_SHADOWED, SYMBOL_VERSION_MISSING
from ortdoctor.diagnose.rules.native.queries import bringer_text, shared_processes
from ortdoctor.diagnose.rules.native.runtime import API_VERSION_MISMATCH
from ortdoctor.diagnose.rules.program.queries import fails_by_itself
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.shared_process import (
    THE_PROJECT,
    OrtInProcess,
    OrtUser,
    SharedProcess,
)
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

SEVERAL_ORTS = Code(
    "several-orts",
    Layer.LINKING,
    "two copies of ORT in one process get in each other's way",
    """
    Two libraries can each bring an ORT of their own, and stay apart. But ORT's C++ header keeps
    the address of the API in a variable, and on Linux the libraries that export that variable all
    share one. Each then calls whichever ORT set it, and hands it objects that the other ORT made.
    That often shows only at exit, and only for one order of loading.

    Have everything use one version. With npm, `npm ls onnxruntime-node` shows who asks for which,
    and "overrides" in package.json settles it. A library of your own stays apart if it is built
    with -fvisibility=hidden, or else it can run in another process.

    It is a warning until a crash, or an object in the wrong ORT, is seen.
    """,
    at_fault="image",
)


@rule(supersedes=("object-of-another-ort",))
def several_orts(snapshot: Snapshot) -> Iterator[Finding]:
    for process in shared_processes(snapshot):
        crash = _crash(snapshot, process)
        if sharers := process.api_sharers:
            copies = [process.copy_at(path) for path in dict.fromkeys(x.gets for x in sharers)]
            how = f"{_names(sharers)} share one variable for ORT's API, so one calls the wrong ORT"
            # A crash that has none of them on its stack may have nothing to do with them.
            paths = {*(each.path for each in sharers), *(each.path for each in copies)}
            if crash and crash.frames and not any(x.module in paths for x in crash.frames):
                crash = None
            yield _clash(snapshot, process, copies, how, crash)
        elif crash and len(copies := _on_stack(process, crash)) > 1:
            how = "the stack leads from the files of one to those of the other"
            yield _clash(snapshot, process, copies, how, crash)


def _clash(
    snapshot: Snapshot,
    process: SharedProcess,
    copies: Sequence[OrtInProcess],
    how: str,
    crash: Crash | None,
) -> Finding:
    summary = listed(f"ORT {each.version}" for each in copies)
    if len({each.version for each in copies} - {None}) < len(copies):
        summary = f"{len(copies)} copies of ORT"
    summary += " are in one process" if process.pid else " clash if they are loaded together"
    misuses = snapshot.program.misuses if snapshot.program else ()
    is_mixed = any((each.pid, each.kind) == (process.pid, "other-copy") for each in misuses)
    if crash:
        summary += f", which dies with {crash.title}"
    return SEVERAL_ORTS.finding(
        summary,
        confidence="observed" if process.pid else "suspected",
        about=[x for copy in copies for x in (copy.path, copy.package, *_packages(copy))],
        explains=_failures(snapshot, process) if crash else (),
        evidence=[*(bringer_text(snapshot, process, copy) for copy in copies), how],
        fixes=[_one_version(copies)],
        severity="error" if crash or is_mixed else "warning",
        subject="program",
    )


@rule()
def plugin_gets_another_ort(snapshot: Snapshot) -> Iterator[Finding]:
    """A loader that has an ORT already gives that one to whatever it loads next."""
    for process in shared_processes(snapshot):
        for user in process.users:
            if not _is_judged_at_start(snapshot, user):
                yield from _misfit(snapshot, process, user)


def _misfit(snapshot: Snapshot, process: SharedProcess, user: OrtUser) -> Iterator[Finding]:
    gets, name = process.copy_at(user.gets), base_name(user.path)
    own = process.copy_at(user.brings) if user.brings not in (None, user.gets) else None
    if user.missing_versions:
        code, wanted = SYMBOL_VERSION_MISSING, user.missing_versions[0].removeprefix("VERS_")
        outcome = f"so it cannot be loaded: version `{user.missing_versions[0]}' not found"
    elif user.api_requested and releases.before(gets.version, (1, user.api_requested)):
        code, wanted = API_VERSION_MISMATCH, f"1.{user.api_requested}"
        outcome = f"so its call of GetApi({user.api_requested}) returns NULL"
    else:
        return
    evidence = [bringer_text(snapshot, process, gets), f"{name} gets that one, {outcome}"]
    if own and own.version and releases.release(own.version) >= releases.release(wanted):
        code = LIBRARY_SHADOWED
        evidence.append(f"its own is {shortened(snapshot, own.path)}, which is never loaded")
    if user.is_assumed:
        evidence.append(f"{name} is taken for a plugin; `ortdoctor run` shows whether it is loaded")
    was_refused = _was_refused_its_api(snapshot, process, user)
    is_seen = was_refused or (user.missing_versions and process.pid)
    finding = code.finding(
        f"{name} needs ORT {wanted}, but its host has already loaded ORT {gets.version}",
        confidence="observed" if is_seen else "suspected",
        about=[gets.path, user.path],
        evidence=evidence,
        fixes=[Fix(f"use a {name} that is built for ORT {gets.version}, or a host for {wanted}")],
        subject="program",
    )
    if process.pid is None:
        yield replace(finding, severity="warning") if user.is_addon else finding
    elif user.missing_versions or _crash(snapshot, process):
        yield replace(finding, explains=_failures(snapshot, process))
    elif snapshot.program and fails_by_itself(snapshot.program):
        yield finding


def _was_refused_its_api(snapshot: Snapshot, process: SharedProcess, user: OrtUser) -> bool:
    refusals = snapshot.program.refused_apis if snapshot.program else ()
    return any((each.pid, each.asked) == (process.pid, user.api_requested) for each in refusals)


def _is_judged_at_start(snapshot: Snapshot, user: OrtUser) -> bool:
    """The rules on a program's own libraries have it already."""
    name = base_name(user.path)
    links = (link for closure in snapshot.closures or () for link in closure.links)
    if user.missing_versions:
        return any(x.missing_versions and name.startswith(base_name(x.needed_by)) for x in links)
    return snapshot.native is not None and base_name(snapshot.native.user or "") == name


def _names(users: Sequence[OrtUser]) -> str:
    names = [base_name(user.path) for user in users]
    return listed(names) if len(set(names)) > 1 else f"the copies of {names[0]}"


def _crash(snapshot: Snapshot, process: SharedProcess) -> Crash | None:
    if snapshot.program is None or process.pid is None:
        return None
    crash = snapshot.program.process(process.pid).crash
    return crash if is_fault(crash) else None


def _on_stack(process: SharedProcess, crash: Crash) -> list[OrtInProcess]:
    """A provider lies beside its own ORT, but calls back into whichever came first."""
    modules = (frame.module or "" for frame in crash.frames)
    folders = {folder_of(path) for path in modules if "onnxruntime" in base_name(path)}
    copies = {folder_of(copy.path): copy for copy in process.copies if copy.is_loaded}
    return [copy for folder, copy in copies.items() if folder in folders]


def _failures(snapshot: Snapshot, process: SharedProcess) -> tuple[str, ...]:
    """The process's crash, and what was printed about it. Session errors have other causes."""
    assert snapshot.program is not None
    ids = []
    for failure in program_failures(snapshot.program):
        is_said = failure.ending == "printed" and not (failure.provider or failure.model)
        if is_said or (failure.ending == "crash" and failure.pid == process.pid):
            ids.append(failure.id)
    return tuple(ids)


def _packages(copy: OrtInProcess) -> list[str]:
    return [name for name in copy.wanted_by if name != THE_PROJECT]


def _one_version(copies: Sequence[OrtInProcess]) -> Fix:
    newest = max(copies, key=lambda copy: releases.release(copy.version))
    if all(copy.package == "onnxruntime-node" for copy in copies) and newest.version:
        # npm refuses an override that differs from what the project itself asks for.
        is_direct = any(THE_PROJECT in copy.wanted_by for copy in copies)
        version = "$onnxruntime-node" if is_direct else newest.version
        return Fix(
            "have npm install one version: add this to package.json, then run npm install",
            code=f'"overrides": {{ "onnxruntime-node": "{version}" }}',
        )
    return Fix("have them all use one copy of ORT, or run them in separate processes")
