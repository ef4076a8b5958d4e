"""Fills a snapshot from the untouched target: predict, and observe."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace

from ortdoctor.collect.correct_links import reconciled, with_copies
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.providers import run_provider
from ortdoctor.collect.selection import covered, name_plugins, resolve_names
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU, Gap
from ortdoctor.support.errors import InputError, own_failure

PendingRun = Future[ProviderRun | None]


def describe(inspection: Inspection, cpu: PendingRun) -> Snapshot:
    inspection.progress("reading the install")
    snapshot = name_plugins(inspection, inspection.target.describe(inspection.deadline))
    return resolve_names(snapshot, lambda: _available(cpu))


def observe(
    inspection: Inspection,
    snapshot: Snapshot,
    cpu: PendingRun,
    pool: Executor,
    while_waiting: Callable[[], object],
) -> Snapshot:
    """`while_waiting` is called once there is nothing left to do but wait for the children."""
    plugins = snapshot.runtime.plugins if snapshot.runtime else ()
    pending = {CPU: cpu}

    def start(names: Iterable[str]) -> None:
        for name in names:
            if name not in pending:
                pending[name] = pool.submit(run_provider, inspection, name, plugins)

    start(covered(snapshot))
    snapshot = guarded("library search", snapshot, lambda s: linked(inspection, s, NO_CHANGE))
    snapshot = guarded("other copies of libraries", snapshot, lambda s: with_copies(inspection, s))
    if any(name in NVIDIA_PROVIDERS for name in pending):
        inspection.progress("asking the NVIDIA driver")
        snapshot = guarded(
            "the NVIDIA driver", snapshot, lambda s: with_gpu(inspection, s, NO_CHANGE)
        )
    while_waiting()
    start(covered(snapshot, _available(cpu) or ()))

    runs = []
    for name, future in pending.items():
        inspection.progress(f"probing {providers.title(name)}")
        runs.append(future.result())
    snapshot = replace(snapshot, runs=tuple(filter(None, runs)))
    if snapshot.native:
        from ortdoctor.collect.native.borrowed_python import without_pythons_failures

        snapshot = without_pythons_failures(snapshot)
    files = inspection.target.files
    snapshot = guarded("the loader's trace", snapshot, lambda s: reconciled(files, s))
    if snapshot.gpu and snapshot.request.scope == "no-device":
        snapshot = guarded("NVIDIA's libraries", snapshot, lambda s: _without_device(inspection, s))
    if snapshot.target.platform.system == "windows":
        snapshot = guarded("Windows' own facts", snapshot, lambda s: _with_windows(inspection, s))
    for folder, reason in files.unreadable.items():
        snapshot = snapshot.with_gap(Gap(f"the folder {folder}", reason))
    return snapshot


def linked(inspection: Inspection, snapshot: Snapshot, change: Change) -> Snapshot:
    closures = inspection.target.link(snapshot, change)
    if closures is not None:
        return replace(snapshot, closures=closures)
    platform = snapshot.target.platform
    why = f"there is no model of the loader for {platform.libc or platform.system}"
    what = "library search, symbol versions and the copies of CUDA libraries"
    return replace(snapshot, closures=None).with_gap(Gap(what, why))


def with_gpu(inspection: Inspection, snapshot: Snapshot, change: Change) -> Snapshot:
    from ortdoctor.collect.gpu.driver import collect_gpu

    return replace(snapshot, gpu=collect_gpu(inspection, snapshot, change))


def guarded(what: str, snapshot: Snapshot, step: Callable[[Snapshot], Snapshot]) -> Snapshot:
    """A fault of our own in one step costs that step, and any pass, but not the report."""
    try:
        return step(snapshot)
    except InputError:
        raise
    except Exception as error:
        return snapshot.with_gap(Gap(what, own_failure(error), required=True))


def _without_device(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    from ortdoctor.collect.gpu.libraries import unchecked_libraries

    if snapshot.request.preload:  # only the trace tells which libraries that brought in
        snapshot = with_gpu(inspection, snapshot, NO_CHANGE)
    return replace(snapshot, gaps=(*snapshot.gaps, *unchecked_libraries(snapshot)))


def _with_windows(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    from ortdoctor.collect.windows.read_system import collect_windows

    facts = collect_windows(inspection, snapshot)
    snapshot = replace(snapshot, windows=facts)
    if facts.system_folder is None:
        return snapshot.with_gap(Gap("system DLLs and PATH", "no Windows drive; see --root"))
    if snapshot.target.root and "PATH" not in (snapshot.environment or ()):
        why = "a drive keeps it in its registry; give it with --env PATH=..."
        return snapshot.with_gap(Gap("DLLs on PATH", why))
    return snapshot


def _available(cpu: PendingRun) -> Sequence[str] | None:
    run = cpu.result()
    return run.runtime.available if run and run.runtime else None
