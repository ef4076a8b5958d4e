"""The ORT that a native program gets: none, a broken one, or one that is too old."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix, library_path_fix, variable_fix
from ortdoctor.diagnose.rules.libraries.files import FILES_DAMAGED
from ortdoctor.diagnose.rules.native.provider_files import direct_links
from ortdoctor.diagnose.rules.native.queries import (
    copy_text,
    ort_link,
    variable_naming_ort,
    why_chosen,
)
from ortdoctor.diagnose.rules.python.packages import ORT_NOT_INSTALLED
from ortdoctor.diagnose.rules.windows.queries import in_system32
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.queries import is_for_another_system
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.native import NativeFacts, OrtCopy
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of

API_VERSION_MISMATCH = Code(
    "api-version-mismatch",
    Layer.LINKING,
    "the program asks for a newer API than its ORT has",
    """
    A program asks ORT for the API of the headers that it was built with: 24 for ORT 1.24. An older
    library prints "The requested API version [24] is not available" and returns NULL, on which most
    programs crash. It happens where the loader cannot object first: on Windows, and when the
    library is opened at run time, as through ORT_DYLIB_PATH.

    `check` reads the number from the program's x86-64 code, so it only suspects this fault, and it
    stays silent if the program works the number out as it runs. Supply an ORT at least as new as
    the headers, or build against the older ones.
    """,
    at_fault="image",
)


@rule()
def no_native_ort(snapshot: Snapshot) -> Iterator[Finding]:
    native, link = snapshot.native, ort_link(snapshot)
    if native is None:
        return
    if link and link.kind == "linked" and snapshot.target.platform.system == "macos":
        return  # every install name is a path, so a missing one is a missing library
    if link and link.kind == "linked" and base_name(link.name) != link.name:
        return  # `linked_by_path` has it
    if link and link.state == "missing" and not link.skipped and base_name(link.name) != link.name:
        asker = "ORT_DYLIB_PATH names" if native.route == "ORT_DYLIB_PATH" else "the program opens"
        usable = [copy for copy in native.other_copies if not copy.platform]
        yield ORT_NOT_INSTALLED.finding(
            f"{asker} {link.name}, which does not exist",
            confidence="observed",
            about=[link.name, *variable_naming_ort(snapshot)],
            evidence=[f"there is one in {copy_text(snapshot, copy)}" for copy in usable[:3]],
            fixes=list(_switch_fixes(snapshot, native, usable[0])) if usable else [],
        )
    elif native.route and snapshot.closures is None and snapshot.runtime is None:
        if native.route != "static":
            yield ORT_NOT_INSTALLED.finding(
                f"{base_name(native.user or '')} needs {native.asked_for}, which was not found",
                confidence="suspected",
                about=[native.asked_for] if native.asked_for else [],
            )
    elif native.route is None and native.user is None and _was_all_seen(snapshot):
        path = shortened(snapshot, snapshot.target.path)
        yield ORT_NOT_INSTALLED.finding(
            f"{path} neither links, holds nor names ONNX Runtime"
            if native.entry
            else f"{path} holds no ONNX Runtime library, and no program that uses one",
            confidence="observed",
            fixes=[
                Fix(
                    "give the library that uses ORT, or the application's folder; or watch the "
                    "program with `ortdoctor run`"
                    if native.entry
                    else "give the folder that holds libonnxruntime or onnxruntime.dll"
                )
            ],
        )


def _was_all_seen(snapshot: Snapshot) -> bool:
    """ORT may lie behind a library that is missing, or where a search did not reach."""
    links = (link for closure in snapshot.closures or () for link in closure.links)
    lacks = any(link.state == "missing" and link.kind == "linked" for link in links)
    return not (lacks or direct_links(snapshot) or any(gap.required for gap in snapshot.gaps))


@rule(restates=(FILES_DAMAGED.name,))
def ort_damaged(snapshot: Snapshot) -> Iterator[Finding]:
    """One that is too damaged to be followed into its dependencies."""
    headers = snapshot.runtime.headers if snapshot.native and snapshot.runtime else None
    if headers is None or is_for_another_system(snapshot, headers):
        return
    if headers.damage and snapshot.closures is None:
        yield FILES_DAMAGED.finding(
            f"{shortened(snapshot, headers.path)} cannot be loaded: {headers.damage}",
            confidence="observed",
            about=[headers.path],
            fixes=[Fix("replace it with an intact copy")],
        )


@rule()
def api_version_mismatch(snapshot: Snapshot) -> Iterator[Finding]:
    native, link = snapshot.native, ort_link(snapshot)
    wanted = native.api_requested if native else None
    # Where a symbol version is missing, the loader refuses before the program can ask.
    if not (native and wanted and link and link.chosen) or link.missing_versions:
        return
    version = snapshot.ort_version
    if not releases.before(version, (1, wanted)):
        return
    user = base_name(native.user or "")
    good = next(
        (c for c in native.other_copies if releases.release(c.version) >= (1, wanted)), None
    )
    switches = _switch_fixes(snapshot, native, good) if good else ()
    supply = f"supply ORT 1.{wanted} or newer, or build {user} with the headers of {version}"
    if in_system32(snapshot, link.chosen.path):
        supply = f"put ORT 1.{wanted} or newer beside the program: only that beats System32"
    yield API_VERSION_MISMATCH.finding(
        f"{user} asks for the API of ORT 1.{wanted}, and gets ORT {version}",
        confidence="suspected",
        about=[*file_and_variable(link.chosen), *variable_naming_ort(snapshot)],
        evidence=[
            f"it gets {shortened(snapshot, link.chosen.path)}: {why_chosen(snapshot)}",
            f"its code calls GetApi({wanted}), which returns NULL there",
            *([f"{copy_text(snapshot, good)} would do"] if good else ()),
        ],
        fixes=[
            # A trial runs no code of the program's, so it could not prove this finding.
            *(replace(fix, change=None) for fix in switches),
            Fix(supply),
        ],
    )


def _switch_fixes(snapshot: Snapshot, native: NativeFacts, good: OrtCopy) -> Iterator[Fix]:
    link = ort_link(snapshot)
    place = link.chosen if link else None
    if native.route == "ORT_DYLIB_PATH":
        yield variable_fix(snapshot, "name the right one", "ORT_DYLIB_PATH", good.path)
    elif place and (drop := drop_entry_fix(snapshot, place.rule, folder_of(place.path))):
        yield drop
    elif place and place.rule in ("RUNPATH", "ld.so.cache", "default folder"):
        yield library_path_fix(snapshot, [folder_of(good.path)], "put the right one's folder first")
