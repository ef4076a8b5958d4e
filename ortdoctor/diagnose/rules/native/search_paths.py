"""Paths in a program that lead to ORT only where, or from where, it was built."""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.path_lists import is_within
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.shell import command_fix
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_MISSING, LIBRARY_OFF_PATH
from ortdoctor.diagnose.rules.native.queries import copy_text, ort_link, rule_text
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Place
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of


@rule(restates=(LIBRARY_MISSING.name,))
def linked_by_path(snapshot: Snapshot) -> Iterator[Finding]:
    native, link = snapshot.native, ort_link(snapshot)
    if not (native and link) or link.skipped or snapshot.target.platform.system != "linux":
        return
    if (link.kind, link.state) != ("linked", "missing") or base_name(link.name) == link.name:
        return
    usable = [copy for copy in native.other_copies if not copy.platform]
    command = ["patchelf", "--replace-needed", link.name, base_name(link.name), link.needed_by]
    yield (LIBRARY_OFF_PATH if usable else LIBRARY_MISSING).finding(
        f"{base_name(link.needed_by)} is linked to ORT by the path {link.name}, which is not there",
        confidence="observed",
        about=[link.name, link.needed_by],
        evidence=[f"there is one in {copy_text(snapshot, copy)}" for copy in usable[:1]],
        fixes=[command_fix(snapshot, "have it ask by name, then check again", command)],
    )


@rule()
def found_only_here(snapshot: Snapshot) -> Iterator[Finding]:
    native, link = snapshot.native, ort_link(snapshot)
    place = link.chosen if link else None
    if not (native and place and place.source) or place.rule not in ("RPATH", "RUNPATH"):
        return
    target, folder = snapshot.target, folder_of(place.path)
    shipped = [x for x in native.other_copies if is_within(snapshot, x.path, target.path)]
    has_spare = bool(link and link.shadowed)  # From another folder, the search goes on to that.
    if not has_spare and (entry := _relative_entry(snapshot, place)):
        summary = f"ORT is found only from this working folder: {rule_text(place)} has {entry}"
    elif target.kind == "archive" and shipped and not is_within(snapshot, folder, target.path):
        summary = f"{rule_text(place)} leads out of the archive, to {shortened(snapshot, folder)}"
        folder = folder_of(shipped[0].path)
    else:
        return
    run_path = shlex.quote("$ORIGIN/" + posixpath.relpath(folder, folder_of(place.source)))
    yield LIBRARY_OFF_PATH.finding(
        summary,
        confidence="observed",
        about=[place.source, place.path],
        severity="warning",
        fixes=[Fix(f"link it with -Wl,-rpath,{run_path}")],
    )


def _relative_entry(snapshot: Snapshot, place: Place) -> str | None:
    """The entry that led to this place, unless one that does not depend on the folder does too."""
    binaries = (closure.binaries.get(place.source or "") for closure in snapshot.closures or ())
    owner, here = next(filter(None, binaries), None), snapshot.target.working_folder
    if owner is None or here is None:
        return None
    origin = folder_of(owner.path)
    leading = []
    for entry in owner.runpath or owner.rpath:
        folder = posixpath.join(here, entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin))
        if posixpath.normpath(folder) == folder_of(place.path):
            leading.append(entry)
    if not leading or any(entry.startswith(("/", "$")) for entry in leading):
        return None
    return leading[0] or "an empty entry"
