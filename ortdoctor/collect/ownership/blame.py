"""Adds to a snapshot what is wrong with the files that its failures touched."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.ownership import imports
from ortdoctor.collect.ownership.damage import recorded_faults, unrecorded_faults
from ortdoctor.collect.ownership.owners import claims
from ortdoctor.collect.ownership.touched import Touched
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS, nvidia_library
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.snapshot.ownership import Ownership
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU


def with_ownership(
    inspection: Inspection, snapshot: Snapshot, failed: Sequence[Failure]
) -> Snapshot:
    found = [_of_failure(inspection, snapshot, failure) for failure in failed]
    ownership = Ownership(
        faults=tuple(fault for each in found for fault in each.faults),
        absent=tuple(module for each in found for module in each.absent),
        unresolved=tuple(symbols for each in found for symbols in each.unresolved),
        unowned=tuple(dict.fromkeys(file for each in found for file in each.unowned)),
    )
    return replace(snapshot, ownership=ownership)


def _of_failure(inspection: Inspection, snapshot: Snapshot, failure: Failure) -> Ownership:
    files, python = inspection.target.files, snapshot.python
    run = _run_of(snapshot, failure)
    if run and failure.provider in NVIDIA_PROVIDERS and lacks_nvidia_library(run):
        return Ownership()  # No checksum can explain that, and these files are gigabytes.
    touched = Touched(files, failure, run, python.search_path if python else ())
    owned = claims(files, python, touched.tops) if python else {}
    touched.follow_links(owned)

    cleared = _cleared(snapshot, failure, touched, owned)
    faults = list(recorded_faults(files, failure.id, touched, owned, cleared, inspection.deadline))
    if failure.ending != "fallback" and (failure.crash or failure.source == "probe"):
        # The rules for a predicted load know more of its files, such as what each one hides.
        predicted = [
            each for closure in snapshot.closures or () for each in closure.binaries.values()
        ]
        known = {files.realpath(each.path) for each in predicted if each.damage}
        suspects = [*touched.origins, *touched.refused, *_own_libraries(snapshot, failure)]
        recorded = {files.realpath(path) for path in suspects if path in owned}
        suspects = [path for path in suspects if files.realpath(path) not in known | recorded]
        faults += unrecorded_faults(files, failure.id, suspects)
    result = Ownership(faults=tuple(faults))

    program = python.executable if python else next((c.root for c in snapshot.closures or ()), None)
    if program:
        environment = inspection.target.environment
        lacking = imports.unresolved_symbols(
            files, failure.id, touched, program, environment, owned
        )
        result = replace(result, unresolved=tuple(lacking))
    if python and run:
        absent = imports.absent_modules(files, failure.id, touched, python, owned)
        unowned = imports.unowned_files(files, touched, python, owned)
        result = replace(result, absent=tuple(absent))
        if cleared == ():
            result = replace(result, unowned=tuple(unowned))
    return result


def _run_of(snapshot: Snapshot, failure: Failure) -> ProviderRun | None:
    if failure.source != "probe":
        return None
    return snapshot.run_of(failure.provider or CPU) or next(iter(snapshot.runs), None)


def lacks_nvidia_library(run: ProviderRun) -> bool:
    """Whether the run stopped because the loader did not find one."""
    trace = run.child.trace
    if trace is None:
        return False
    if trace.ends_in_search_for:
        return nvidia_library(trace.ends_in_search_for) is not None
    for search in trace.failed:
        if nvidia_library(search.name) and f"{search.name}: cannot open shared" in run.said:
            return True
    return False


def _cleared(
    snapshot: Snapshot, failure: Failure, touched: Touched, owned: Collection[str]
) -> Collection[str] | None:
    """A program or a model uses far more than it needs, so there mere use shows nothing."""
    if failure.source != "probe":
        return None
    cpu = snapshot.run_of(CPU)
    if cpu is None or cpu.failed:
        return ()
    loaded = touched.spelt(cpu.child.trace.loaded if cpu.child.trace else ())
    return {*loaded, *(path for path in owned if touched.module_of(path) in touched.imports)}


def _own_libraries(snapshot: Snapshot, failure: Failure) -> list[str]:
    """A hole in the loader's tables crashes the loader, which leaves no frame in the library."""
    runtime = snapshot.runtime
    if runtime is None or failure.source != "probe":
        return []
    if failure.provider in (None, CPU):
        return [runtime.binary]
    return [path for name, path in runtime.provider_libraries.items() if name == failure.provider]
