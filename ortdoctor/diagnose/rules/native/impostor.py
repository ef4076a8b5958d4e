"""A sound library that has ORT's name and is not ORT."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import ort_loaded, run_for, said, seen_if
from ortdoctor.diagnose.rules.libraries.files import FILES_DAMAGED
from ortdoctor.diagnose.rules.native.queries import variable_naming_ort
from ortdoctor.diagnose.signatures.bindings import NO_ENTRY_POINT
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot


@rule()
def ort_is_another_library(snapshot: Snapshot) -> Iterator[Finding]:
    runtime = snapshot.runtime
    if runtime is None or snapshot.native is None or ort_loaded(snapshot):
        return
    soname = runtime.headers.soname if runtime.headers else None
    refused = said(run_for(snapshot, None), NO_ENTRY_POINT.pattern)
    if refused or providers.library_stem(soname or ""):
        yield FILES_DAMAGED.finding(
            f"{shortened(snapshot, runtime.binary)} is not ORT"
            + (f": it is {soname}" if soname else ""),
            confidence=seen_if(refused),
            about=[runtime.binary, *variable_naming_ort(snapshot)],
            evidence=["it has no OrtGetApiBase, which every user of ORT calls first"] * refused,
            fixes=[Fix("put ORT's own library there, or point the program at that")],
        )
