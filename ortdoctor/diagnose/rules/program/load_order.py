"""A library that came in with ORT, and is too old for what the program loads later."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.shell import variable_fix
from ortdoctor.diagnose.rules.libraries.versions import LIBRARY_SHADOWED
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name


@rule()
def loaded_first_for_ort(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    lack = program.version_lack if program and program.exit_code else None
    if lack is None or lack.better is None:
        return
    if "onnxruntime" in base_name(lack.needed_by):
        return  # That is the other way round, and a replay of the imports tells who is to blame.
    name, asker = base_name(lack.path), base_name(lack.needed_by)
    ours = (link for c in snapshot.closures or () if c.role == "runtime" for link in c.links)
    place = next((link.chosen for link in ours if link.name == name), None)
    if place is None:
        return
    fixes = []
    if place.rule != "LD_LIBRARY_PATH":  # which would win for the later library too
        fixes.append(Fix(f"import what uses {asker} before onnxruntime, and before NumPy"))
    if " " not in lack.better:
        preloads = ":".join(
            filter(None, (lack.better, (snapshot.environment or {}).get("LD_PRELOAD")))
        )
        preload = variable_fix(snapshot, "load the newer one first", "LD_PRELOAD", preloads)
        fixes.append(replace(preload, change=None))  # a trial runs canaries, which pass either way
    yield LIBRARY_SHADOWED.finding(
        f"the {name} that ORT runs on is too old for {asker}, which is loaded later",
        confidence="observed",
        about=[lack.path],
        evidence=[
            f"{shortened(snapshot, lack.path)} lacks {lack.version}, and a process has only one",
            f"{asker} points to {shortened(snapshot, lack.better)}, which would do",
        ],
        fixes=fixes,
        subject="program",
    )
