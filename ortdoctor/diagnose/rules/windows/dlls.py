"""DLLs that Windows finds and that will not do, and parts of Windows that are not there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.phrases import how_it_ends
from ortdoctor.diagnose.rules.common.queries import closures_that_matter, run_for, seen_if
from ortdoctor.diagnose.rules.common.shell import file_fix
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_MISSING
from ortdoctor.diagnose.rules.libraries.versions import LIBRARY_SHADOWED, SYMBOL_VERSION_MISSING
from ortdoctor.diagnose.rules.native.queries import build_that_exports
from ortdoctor.diagnose.rules.windows.queries import (
    Choice,
    choices_of,
    in_system32,
    redistributable_fix,
)
from ortdoctor.facts.catalog.releases import dotted, release
from ortdoctor.facts.catalog.windows_dlls import WINDOWS_DLLS, is_cpp_runtime, is_debug_runtime
from ortdoctor.facts.catalog.windows_errors import DELAY_LOAD_FAILURE
from ortdoctor.facts.catalog.windows_versions import DIRECTML, FIRST_WINDOWS_WITH
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.facts.snapshot.windows import MissingImports
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

WINDOWS_TOO_OLD = Code(
    "windows-too-old",
    Layer.DRIVER,
    "this Windows lacks a part that ORT needs",
    """
    Some builds of ORT import a DLL or a function that only newer releases of Windows have. The
    import then fails with error 126 or 127. ORT 1.15.0 needs SetThreadDescription and 1.22.0 needs
    dxcore.dll; 1.15.1 and 1.22.1 do not. The DirectML provider chooses its adapter through
    dxcore.dll, which came with Windows 10 version 2004.

    Update Windows, or use another build of ORT. Copying a system DLL from elsewhere does not work.
    """,
    at_fault="host",
)


@rule(supersedes=("api-version-mismatch",))
def system32_shadows_ort(snapshot: Snapshot) -> Iterator[Finding]:
    """Windows has an onnxruntime.dll of its own. Python's extension never asks for one."""
    for choice in choices_of(snapshot, "onnxruntime.dll"):
        old = release(choice.dll.file_version)[:2]
        newer = [rival for rival in choice.rivals if () < old < release(rival.file_version)[:2]]
        if not (newer and in_system32(snapshot, choice.dll.path)):
            continue
        meant, program = newer[0], snapshot.program
        version = dotted(release(meant.file_version)[:2])
        yield LIBRARY_SHADOWED.finding(
            f"ORT {dotted(old)} in System32 wins over the {version} in {folder_of(meant.path)}",
            confidence=seen_if(program),
            about=[choice.dll.path],
            severity="warning" if program and program.exit_code == 0 else "error",
            evidence=[choice.reason, f"{meant.path} is never reached"],
            fixes=[_beside_program(snapshot, meant.path)],
        )
        return


def _beside_program(snapshot: Snapshot, dll: str) -> Fix:
    summary = "copy it and its providers beside the program: only that beats System32"
    program = next((c.root for c in snapshot.closures or () if c.role == "program"), None)
    if program is None:
        return Fix(summary)
    return file_fix(
        snapshot, summary, "copy", f"{folder_of(dll)}\\onnxruntime*.dll", folder_of(program)
    )


@rule()
def functions_missing(snapshot: Snapshot) -> Iterator[Finding]:
    """Error 127."""
    lacks = (snapshot.windows.missing_imports if snapshot.windows else None) or ()
    by_pair = {(lack.importer, lack.library): lack for lack in lacks}
    closures, reported = list(closures_that_matter(snapshot)), set()
    for choice in choices_of(snapshot):
        lack = by_pair.get((choice.link.needed_by, choice.dll.path))
        if lack is None or lack.library in reported or choice.closure not in closures:
            continue
        reported.add(lack.library)
        if choice.link.name.lower() != DIRECTML:  # which has a rule of its own
            yield _functions_finding(snapshot, choice, lack)


def _functions_finding(snapshot: Snapshot, choice: Choice, lack: MissingImports) -> Finding:
    name, provider = base_name(lack.library), choice.closure.provider
    run = run_for(snapshot, provider)
    need = f"{base_name(lack.importer)} needs {listed(lack.symbols, most=2)}"
    code, summary = SYMBOL_VERSION_MISSING, f"{need}, which this {name} lacks"
    evidence = [choice.reason]
    supply = f"supply the {name} that {base_name(lack.importer)} was built with, or a newer one"
    fix = Fix(build_that_exports(lack.symbols) or supply)
    if lack.complete_copy:
        code, summary = LIBRARY_SHADOWED, f"the wrong {name} wins: {lack.library}"
        evidence += [f"{need}, which it lacks", f"{lack.complete_copy} would do"]
        fix = _unshadow(snapshot, lack.library, lack.complete_copy)
    elif name.lower() in WINDOWS_DLLS and in_system32(snapshot, lack.library):
        code, evidence, fix = WINDOWS_TOO_OLD, this_windows(snapshot), update_fix(lack.symbols[0])
    elif is_cpp_runtime(name):
        is_shared = in_system32(snapshot, lack.library)
        fix = redistributable_fix(snapshot, "" if is_shared else "remove that copy, and ")
    return code.finding(
        summary,
        confidence=seen_if(run and run.failed),
        about=file_and_variable(choice.place),
        provider=provider,
        evidence=evidence,
        fixes=[fix],
    )


def _unshadow(snapshot: Snapshot, wrong: str, right: str) -> Fix:
    if in_system32(snapshot, wrong):
        fix = Fix(f"load {right} by its path first, or copy it beside the program")
    else:
        fix = file_fix(snapshot, "put the wrong one out of the way", "move", wrong, f"{wrong}.old")
    return replace(fix, change=Change(preload_libraries=(right,)))


@rule(supersedes=("library-missing",))
def part_of_windows_missing(snapshot: Snapshot) -> Iterator[Finding]:
    """With anything else missing too, `library-missing` lists them all."""
    for closure in closures_that_matter(snapshot):
        links = [x for x in closure.links if x.state == "missing" and x.kind == "linked"]
        if links and all(x.name.lower() in FIRST_WINDOWS_WITH and not x.skipped for x in links):
            run, name = run_for(snapshot, closure.provider), links[-1].name.lower()
            yield WINDOWS_TOO_OLD.finding(
                f"{base_name(links[-1].needed_by)} needs {name}, which this Windows lacks",
                confidence=seen_if(run and run.failed),
                about=[link.name for link in reversed(links)],
                provider=closure.provider,
                evidence=[*this_windows(snapshot), *quoted(run, "DLL load failed")],
                fixes=[update_fix(name)],
            )
            return


@rule(restates=("library-missing",))
def debug_build(snapshot: Snapshot) -> Iterator[Finding]:
    """Away from Windows it is a warning, since the program may never leave its developer."""
    links = (link for closure in closures_that_matter(snapshot) for link in closure.links)
    lacking = [
        link
        for link in links
        if link.kind == "linked" and not (link.chosen or link.skipped)
        if is_debug_runtime(link.name)
    ]
    if lacking:
        user, names = base_name(lacking[0].needed_by), dict.fromkeys(x.name for x in lacking)
        yield LIBRARY_MISSING.finding(
            f"{user} is a debug build, which loads only where Visual Studio is installed",
            confidence=seen_if(snapshot.program and snapshot.program.exit_code),
            about=[*names, lacking[0].needed_by],
            severity="error" if lacking[0].state == "missing" else "warning",
            evidence=[f"it needs {listed(names, most=3)}, which no redistributable has"],
            fixes=[Fix(f"ship the Release build of {user}")],
        )


@rule()
def delay_import_missing(snapshot: Snapshot) -> Iterator[Finding]:
    """One that is missing is harmless until it is called, which ends the process."""
    links = (link for closure in snapshot.closures or () for link in closure.links)
    absent = [
        link.name
        for link in links
        if (link.kind, link.state, link.skipped) == ("delay", "missing", ())
        and base_name(link.needed_by).lower().startswith(("onnxruntime.", "onnxruntime_p"))
    ]
    for run in snapshot.runs:
        crash, trace = run.child.crash, run.child.trace
        if crash is None or crash.code != DELAY_LOAD_FAILURE:
            continue
        seen = [search.name for search in trace.failed] if trace else []
        names = {name.lower() for name in seen or absent} - {DIRECTML}  # which has its own rule
        if len(names) == 1:
            (name,) = names
            code, fix = LIBRARY_MISSING, Fix(f"put {name} beside the program")
            if name in FIRST_WINDOWS_WITH:
                code, fix = WINDOWS_TOO_OLD, update_fix(name)
            yield code.finding(
                f"ORT calls into {name}, which is not found",
                confidence=seen_if(seen),
                about=[name],
                provider=None if run.provider == CPU else run.provider,
                evidence=[*how_it_ends(run), *this_windows(snapshot)],
                fixes=[fix],
            )
        if run.provider == CPU:
            return


def this_windows(snapshot: Snapshot) -> list[str]:
    build = snapshot.windows.build if snapshot.windows else None
    return [f"this is Windows build {build}"] if build else []


def update_fix(part: str) -> Fix:
    release_name = FIRST_WINDOWS_WITH.get(part)
    return Fix(f"use {release_name} or newer" if release_name else "use a newer Windows")
