"""A native target is probed by a Python that is no part of it, and has needs of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace

from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import base_name

# What Python and the probe take before ORT is loaded, in bytes.
_OWN_USE = {"RLIMIT_AS": 16 << 20, "RLIMIT_DATA": 8 << 20}
_LIBRARY = re.compile(r"[\w+.-]+\.so[.\d]*(?=: )")


def with_room_for_python(limits: Mapping[str, int | None]) -> dict[str, int | None]:
    return {name: value and value + _OWN_USE.get(name, 0) for name, value in limits.items()}


def without_pythons_failures(snapshot: Snapshot) -> Snapshot:
    """A library that stops only that Python is no fault of the target's."""
    links = (link for closure in snapshot.closures or () for link in closure.links)
    needed = {base_name(link.name) for link in links}

    def judged(run: ProviderRun) -> ProviderRun:
        named = _LIBRARY.findall(run.said) if run.failed and run.child.stage is None else []
        if not (named and needed and needed.isdisjoint(named)):
            return run
        why = f"the Python that runs the probe cannot load {named[0]}; --probe-python names another"
        return replace(run, status="not-checked", stage=None, why_not=why)

    return replace(snapshot, runs=tuple(map(judged, snapshot.runs)))
