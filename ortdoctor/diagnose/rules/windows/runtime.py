"""An msvcp140.dll that is too old for ORT."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import frame_text, shortened
from ortdoctor.diagnose.rules.common.shell import file_fix
from ortdoctor.diagnose.rules.windows.queries import (
    Choice,
    choices_of,
    in_system32,
    redistributable_fix,
)
from ortdoctor.facts.catalog.releases import before, release
from ortdoctor.facts.catalog.windows_versions import (
    CPP_LIBRARY,
    FIRST_CPP_LIBRARY_FOR_CONSTANT_MUTEX,
)
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.paths import base_name, folder_of

MSVC_RUNTIME_TOO_OLD = Code(
    "msvc-runtime-too-old",
    Layer.LIBRARIES,
    "ORT gets an msvcp140.dll that is too old for it",
    """
    From 1.21, ORT is built with a compiler whose mutexes an msvcp140.dll older than 14.38 cannot
    lock. The result is an access violation in that DLL, or error 1114, "a DLL initialization
    routine failed".

    A process takes one DLL of each name, so an old copy wins over the one in System32 if it is
    beside the program, or if something else loads it first. Qt, a JDK, conda and applications
    all bring their own. To check in the order in which your program imports, name what comes
    before ORT: `--preload PyQt5.QtCore`.

    Remove the old copy, load a new one before it, or update the Visual C++ Redistributable if the
    old one is in System32.
    """,
)


@rule()
def old_cpp_library(snapshot: Snapshot) -> Iterator[Finding]:
    users = (snapshot.windows.need_new_cpp_library if snapshot.windows else None) or ()
    choices = [c for c in choices_of(snapshot, CPP_LIBRARY) if c.link.needed_by in users]
    old = next((choice for choice in choices if _is_old(choice.dll.file_version)), None)
    if old is None:
        if choices:
            yield from _old_copies_in_waiting(snapshot)
        return
    faults = [f for f in _faults(snapshot) if (f.module or "").lower() == old.dll.path.lower()]
    run = snapshot.run_of(old.closure.provider or CPU)
    survived = not faults and run is not None and run.status == "works"
    user = base_name(old.link.needed_by)
    yield MSVC_RUNTIME_TOO_OLD.finding(
        f"ORT gets msvcp140.dll {old.dll.file_version}, which is too old for it",
        confidence="observed" if faults else "suspected",
        about=file_and_variable(old.place),
        severity="warning" if survived else "error",
        provider=old.closure.provider,
        evidence=[
            old.reason,
            *(f"{f.title} at {frame_text(f.frames[0])}" for f in faults[:1]),
            f"{user} uses mutexes that need version 14.38 or newer",
        ],
        fixes=_fixes(snapshot, old),
    )


def _is_old(version: str | None) -> bool:
    return before(version, FIRST_CPP_LIBRARY_FOR_CONSTANT_MUTEX)


def _faults(snapshot: Snapshot) -> Iterator[Crash]:
    faults = [process.crash for process in snapshot.program.processes] if snapshot.program else []
    for run in snapshot.runs:
        faults += [run.child.crash, run.child.handled_fault]
    return (fault for fault in faults if fault and fault.frames)


def _fixes(snapshot: Snapshot, old: Choice) -> Iterator[Fix]:
    assert snapshot.windows is not None
    copies = {rival.path: rival.file_version for rival in old.rivals}
    copies |= {c.path: c.version for c in snapshot.windows.cpp_libraries if c.package is None}
    new = next(
        (p for p, version in copies.items() if release(version) and not _is_old(version)), None
    )
    python, path = snapshot.python, old.dll.path
    if (
        python
        and python.installer == "conda"
        and folder_of(path).lower() == (python.prefix or "").lower()
    ):
        yield install_fix(snapshot, "update conda's runtime", (), conda=["vc14_runtime>=14.40"])
    if new is None or in_system32(snapshot, path):
        first = "" if in_system32(snapshot, path) else "remove that copy, and "
        yield redistributable_fix(snapshot, first)
        return
    change = Change(preload_libraries=(new,))
    if python:
        yield Fix(
            f"load version {copies[new]} before anything else is imported",
            code=f"import ctypes; ctypes.CDLL({new!r})",
            change=change,
        )
    summary = f"put the old copy out of the way, so that {new} is used"
    yield replace(file_fix(snapshot, summary, "move", path, f"{path}.old"), change=change)


def _old_copies_in_waiting(snapshot: Snapshot) -> Iterator[Finding]:
    """ORT is fine when it is imported first, which may not be how the program does it."""
    assert snapshot.windows is not None
    if snapshot.request.preload or snapshot.program:
        return
    for library in snapshot.windows.cpp_libraries:
        if library.package and _is_old(library.version):
            module = library.package + ".QtCore" * library.package.startswith(("PyQt", "PySide"))
            yield MSVC_RUNTIME_TOO_OLD.finding(
                f"{library.package} brings an msvcp140.dll that crashes ORT if it is loaded first",
                confidence="suspected",
                about=[library.path],
                severity="note",
                evidence=[f"{shortened(snapshot, library.path)} is version {library.version}"],
                fixes=[
                    Fix(f"import onnxruntime first; to check the other order: --preload {module}")
                ],
            )
