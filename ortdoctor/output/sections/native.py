"""Which ORT a native target gets, and why."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.native.queries import copy_text, why_chosen
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.support.words import listed


def native_lines(snapshot: Snapshot, in_full: bool) -> list[str]:
    native, runtime = snapshot.native, snapshot.runtime
    if native is None:
        return []
    lines = []
    if native.entry not in (None, snapshot.target.path) and native.route != "given":
        lines.append(f"checked: {shortened(snapshot, native.entry or '')}")
    if native.launcher:
        variable = library_path_variable(snapshot.target.platform.system)[0]
        script = shortened(snapshot, native.launcher)
        lines.append(f"  with the {variable} of {script}, which was read and not run")
    if runtime and runtime.binary != snapshot.target.path:
        lines.append(f"ORT: {shortened(snapshot, runtime.binary)}")
        if in_full and (why := why_chosen(snapshot)):
            lines.append(f"  {why}")
    rivals = [copy_text(snapshot, copy) for copy in native.other_copies if not copy.platform]
    if rivals and runtime:
        lines.append(f"  not used: {listed(rivals, most=3)}")
    platforms = [copy.platform for copy in native.other_copies if copy.platform]
    if platforms and in_full:
        indent = "  " if lines else ""
        lines.append(f"{indent}passed over: the builds for {listed(platforms)}")
    if native.other_users:
        others = listed((shortened(snapshot, path) for path in native.other_users), most=3)
        lines.append(f"ORT is also used by {others}: give one as the target to check it")
    return lines
