"""What a live process or a dump shows, though none of its sessions was seen."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.phrases import crash_stack, shortened
from ortdoctor.diagnose.rules.common.waits import (
    is_in_ort_call,
    own_frames,
    python_text,
    thread_text,
)
from ortdoctor.diagnose.rules.program.hangs import hang_id, stuck_calls
from ortdoctor.diagnose.rules.program.misuse import BINDING_DEVICE_MISMATCH, SESSION_AFTER_FORK
from ortdoctor.diagnose.rules.program.queries import crash_id, death, loaded_providers, local
from ortdoctor.diagnose.rules.program.sessions import THREAD_AFFINITY
from ortdoctor.diagnose.rules.symptoms.execution import SILENT_FALLBACK
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

FILES_CHANGED = Code(
    "files-changed",
    Layer.FILES,
    "libraries on the disk are not those that the process loaded",
    """
    A process keeps the libraries that it has loaded, even after an upgrade replaces them on the
    disk. It then runs the old release, and whatever it loads later comes from the new one. A
    provider of one release fails or crashes in the ORT of another. Restart the process.

    For a core file or a minidump it means that the files have changed since the crash, or that
    this is another machine. `--root` gives the files as they were, from an image or a folder.

    It is a warning for the files of ORT, NumPy and NVIDIA, and a note for the rest.
    """,
)
_BEARS_ON_ORT = re.compile(r"onnxruntime|[/\\]numpy")


@rule()
def files_changed(snapshot: Snapshot) -> Iterator[Finding]:
    examined = snapshot.program.examined if snapshot.program else None
    if examined is None or not examined.changed:
        return
    close = [
        each
        for each in examined.changed
        if _BEARS_ON_ORT.search(each.path) or nvidia_library(base_name(each.path))
    ]
    changed = sorted(close, key=lambda x: "onnxruntime" not in x.path) or examined.changed
    names = listed((base_name(each.path) for each in changed), most=1)
    evidence = [f"{shortened(snapshot, each.path)} was {each.how}" for each in changed[:3]]
    if examined.source == "live":
        summary = f"the process still runs {names}, which the disk no longer has"
        fix = Fix("restart the process, so that all of it comes from one release")
        if snapshot.ort_version and "onnxruntime" in changed[0].path:
            evidence.append(f"the disk now has ORT {snapshot.ort_version}")
    else:
        summary = f"the process had {names}, which the disk here does not have as it was"
        fix = Fix("check the dump where it was made, or give those files with --root")
    yield FILES_CHANGED.finding(
        summary,
        confidence="observed",
        about=[each.path for each in changed[:10]],
        evidence=evidence,
        fixes=[fix],
        severity="warning" if close else "note",
        subject="program",
    )


@rule()
def live_process_lacks_provider(snapshot: Snapshot) -> Iterator[Finding]:
    """A provider of --require is `program_falls_back`'s."""
    program = snapshot.program
    if program is None or program.examined is None or not program.examined.live:
        return
    loaded = {name for each in program.processes for name in loaded_providers(each)}
    refused = {name for each in program.examined.live for name in each.refused}
    if loaded:
        return
    for provider in local(snapshot.required):
        has_library = providers.describe(provider).library is not None
        if provider in program.demanded or not (has_library or provider in refused):
            continue
        title, run = providers.title(provider), snapshot.run_of(provider)
        evidence = [f"none of its processes has loaded ORT's library for {title}"]
        fixes = []
        if provider in refused:
            evidence = [f"it asked for {title}, and ORT warned it that this build has none"]
        elif not (run and run.failed):
            evidence.append(f"it may not have asked for {title}, or have no session yet")
            fixes.append(Fix(f'give the session providers=["{provider}"], and read its log'))
        yield SILENT_FALLBACK.finding(
            f"the process runs without {title}",
            confidence="observed",
            provider=provider,
            evidence=evidence,
            fixes=fixes,
            severity="error" if provider in refused or (run and run.failed) else "warning",
            subject="program",
        )


@rule()
def stuck_after_fork(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if program is None or program.examined is None:
        return
    forked = {each.pid: each for each in program.examined.live if each.inherited_ort}
    stuck = [
        (stacks.pid, thread)
        for stacks, thread in stuck_calls(program)
        if stacks.pid in forked
        and thread.call == "futex"
        and any("onnxruntime" in base_name(x.module or "") for x in own_frames(thread)[:1])
    ]
    for stacks in program.stacks:
        if stacks.pid in forked and forked[stacks.pid].spins:
            stuck += [(stacks.pid, each) for each in stacks.threads if is_in_ort_call(each)][:1]
    if not stuck:
        return
    pid, thread = stuck[0]
    is_alone = not forked[pid].ort_threads
    doing = thread_text(snapshot, thread).replace("computes", "waits in a busy loop", 1)
    evidence = [f"process {pid} {doing}"]
    evidence.append("it was forked from a process that had loaded ORT, and a fork copies no thread")
    if is_alone:
        evidence.append("none of ORT's threads is there to end the wait")
    if len(stuck) > 1:
        evidence.append(f"it is the same for {listed((str(x) for x, _ in stuck[1:]), most=5)}")
    yield SESSION_AFTER_FORK.finding(
        "a forked worker is stuck in a session that its parent created",
        confidence="observed" if is_alone else "suspected",
        explains=[hang_id(each) for each, _ in stuck],
        evidence=evidence,
        fixes=[
            Fix("create the session in each worker, after the fork; in gunicorn, drop --preload")
        ],
        subject="program",
    )


@rule()
def threads_left_their_cpus(snapshot: Snapshot) -> Iterator[Finding]:
    examined = snapshot.program.examined if snapshot.program else None
    process = next((x for x in examined.live if x.stray_cpus), None) if examined else None
    if process is None:
        return
    strays = listed(map(str, process.stray_cpus), most=6)
    yield THREAD_AFFINITY.finding(
        "ORT's threads left the CPUs that the process was given",
        confidence="observed",
        about=["intra_op_num_threads"],
        evidence=[f"process {process.pid} may not use CPU {strays}, and has threads pinned there"],
        fixes=[
            Fix(
                "set the number of threads on the SessionOptions",
                code=f"options.intra_op_num_threads = {process.cpus}",
            )
        ],
        severity="warning",
        subject="program",
    )


@rule()
def cpu_kernel_met_device_memory(snapshot: Snapshot) -> Iterator[Finding]:
    program = snapshot.program
    if not (program and program.examined and program.examined.fault_in_reserved_memory):
        return
    process = program.processes[0]
    crash, module = process.crash, base_name((process.crash and process.crash.module) or "")
    callers = program.stacks[0].threads[0].python if program.stacks else ()
    has_driver = any(base_name(x).startswith("libcuda.so") for x in process.libraries or ())
    is_cpu_kernel = "onnxruntime" in module and not providers.of_library(module)
    is_bound = bool(callers) and callers[0].function == "run_with_iobinding"
    if not (crash and has_driver and is_cpu_kernel and is_bound):
        return
    yield BINDING_DEVICE_MISMATCH.finding(
        "a CPU kernel used a bound buffer that seems to be in a GPU's memory",
        confidence="suspected",
        explains=[crash_id(process.pid)],
        evidence=[
            f"the process died with {death(crash)}, in run_with_iobinding",
            *(f"called from {python_text(snapshot, frame)}" for frame in callers[1:2]),
            "it had used CUDA, and the address is reserved but closed to the CPU, as a GPU's is",
            *crash_stack(crash.frames, most=1),
        ],
        fixes=[Fix("bind to the CPU unless session.get_providers() has CUDAExecutionProvider")],
        subject="program",
    )
