"""Questions that several rules ask of a snapshot."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Confidence
from ortdoctor.facts.snapshot.linking import Binary, Closure, LibraryCopy
from ortdoctor.facts.snapshot.python import OrtDistribution
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.paths import folder_of


def run_for(snapshot: Snapshot, provider: str | None) -> ProviderRun | None:
    """For ORT as a whole, the CPU's run, or in a trial the only one."""
    if provider:
        return snapshot.run_of(provider)
    return snapshot.run_of(CPU) or next(iter(snapshot.runs), None)


def cpu_works(snapshot: Snapshot) -> bool:
    """Whether ORT as a whole was seen to compute, on any provider."""
    return any(canary.correct for run in snapshot.runs for canary in run.canaries)


def ort_loaded(snapshot: Snapshot) -> bool:
    return any(run.runtime for run in snapshot.runs)


def said(run: ProviderRun | None, pattern: str) -> bool:
    return run is not None and re.search(pattern, run.said) is not None


def seen_if(condition: object) -> Confidence:
    return "observed" if condition else "suspected"


def seen_to_fail(snapshot: Snapshot, closure: Closure) -> Confidence:
    """A run that ended before it came to a provider shows nothing of that provider's libraries."""
    run = run_for(snapshot, closure.provider)
    return seen_if(run and run.failed and not (closure.provider and run.stage == "import"))


def is_absent(snapshot: Snapshot, provider: str) -> bool:
    """Whether the build lacks this provider: as ORT said, or with no run, by its files."""
    run, runtime = snapshot.run_of(provider), snapshot.runtime
    if run:
        return run.status == "unavailable"
    if runtime is None or snapshot.runs or provider in runtime.purpose:
        return False
    known = providers.describe(provider)
    if known.library is None:  # built in, so only the package's name can tell
        other = providers.of_distribution(runtime.package or "")
        return provider != CPU and bool(known.distributions) and other not in (None, known)
    return provider not in runtime.provider_libraries


def ort_location(snapshot: Snapshot) -> str | None:
    """The folder on a Python's search path that holds the ORT in use."""
    runtime = snapshot.runtime
    return folder_of(folder_of(folder_of(runtime.binary))) if runtime else None


def owners(snapshot: Snapshot) -> list[OrtDistribution]:
    """The distributions that claim the folder which ORT is imported from, or would be."""
    installed = (snapshot.python.ort if snapshot.python else None) or ()
    if not installed:
        return []
    location = ort_location(snapshot) or installed[0].distribution.location
    return [ort for ort in installed if ort.distribution.location == location]


def closures_that_matter(snapshot: Snapshot) -> Iterator[Closure]:
    """A prediction about loading ORT itself counts for nothing once ORT was seen to load."""
    for closure in snapshot.closures or ():
        if closure.role == "preload":
            continue  # what fails there shows again in the closure that needs it
        is_ours = snapshot.python is not None or closure.role == "runtime"
        if closure.provider is None and is_ours and ort_loaded(snapshot):
            continue
        yield closure


def fits_platform(snapshot: Snapshot, file: Binary | LibraryCopy) -> bool:
    """True unless it is known to be for another machine or bitness."""
    platform = snapshot.target.platform
    if isinstance(file, Binary) and file.slices:
        return file.slice_for(platform.machine) is not None
    pairs = ((file.machine, platform.machine), (file.bits, platform.bits))
    return all(None in pair or pair[0] == pair[1] for pair in pairs)
