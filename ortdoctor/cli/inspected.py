"""The files that a diagnosis turned out to be about, which no output may replace."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.saving import check_writable


def check_not_inspected(path: str, snapshot: Snapshot) -> None:
    if os.path.isfile(path):
        check_writable(path, spare=list(_inspected(snapshot)))


def _inspected(snapshot: Snapshot) -> Iterator[str]:
    root, program = snapshot.target.root or "", snapshot.program
    for closure in snapshot.closures or ():
        yield from (root + path for path in closure.binaries)
    if snapshot.native and snapshot.native.launcher:
        yield root + snapshot.native.launcher
    if program is None:
        return
    for process in program.processes:
        yield from process.libraries or ()
    for model in {session.model for session in program.sessions if session.model}:
        from ortdoctor.collect.model.reading import external_data

        yield from (model, *external_data(model))
