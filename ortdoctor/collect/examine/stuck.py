"""Tells whether a live process is stuck in ORT. Only one that already seems so is ever paused."""

from __future__ import annotations

import sys
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace

from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.facts.snapshot.process import Frame, ProcessStacks, ThreadStack
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.paths import base_name
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.live_stacks import read_process
from ortdoctor.system.linux.process.memory import Memory, Unreadable
from ortdoctor.system.linux.process.progress import Progress

if sys.platform == "win32":
    raise ImportError("not for Windows")

_SECONDS_BETWEEN_LOOKS = 0.25
_PATIENCE, _PATIENCE_ON_DEVICE = 2.3, 10.3  # a little over what the rules call stuck
_RUNTIME = ("libc.", "libc-", "libpthread", "libstdc++")
_SAMPLES, _SECONDS_BETWEEN_SAMPLES = 8, 0.1
# The instructions by which a loop says that it only waits: pause and tpause; yield and isb.
_SPIN_HINTS = {
    "x86_64": (b"\xf3\x90", b"\x66\x0f\xae"),
    "aarch64": (b"\x3f\x20\x03\xd5", b"\xdf\x3f\x03\xd5"),
}


def _has_ort(thread: ThreadStack) -> bool:
    return any(ORT_FILE.search(frame.module or "") for frame in thread.frames)


def is_orts_own(thread: ThreadStack, pid: int) -> bool:
    """Nothing but ORT and the C runtime is on its stack."""
    others = (x.module or "" for x in thread.frames if not ORT_FILE.search(x.module or ""))
    is_bare = all(base_name(path).startswith(_RUNTIME) for path in others)
    return thread.tid != pid and not thread.python and _has_ort(thread) and is_bare


def _calls_of_ort(stacks: ProcessStacks | None) -> set[object]:
    if stacks is None:
        return set()
    callers = (x for x in stacks.threads if _has_ort(x) and not is_orts_own(x, stacks.pid))
    return {(each.tid, each.frames, each.python) for each in callers}


def standing_still(
    glimpses: Mapping[int, ProcessStacks | None],
    on_device: Collection[int],
    use_ptrace: bool,
    deadline: Deadline,
) -> Iterator[ProcessStacks]:
    """The stacks of those that do no work, and sleep in the same call as at the first glimpse."""
    waiting = [pid for pid, stacks in glimpses.items() if _calls_of_ort(stacks)]
    progress, started = Progress(), time.monotonic()
    while waiting and not deadline.passed:
        progress.look(waiting)
        waited = time.monotonic() - started
        for pid in list(waiting):
            idle = progress.idle_seconds(pid)
            if idle is None or waited - idle > 1:
                waiting.remove(pid)
            elif idle >= (_PATIENCE_ON_DEVICE if pid in on_device else _PATIENCE):
                waiting.remove(pid)
                again = read_process(pid, use_ptrace=False)
                if again and _calls_of_ort(again) & _calls_of_ort(glimpses[pid]):
                    whole = read_process(pid) if use_ptrace else None
                    yield replace(whole or again, idle_seconds=idle)
        time.sleep(_SECONDS_BETWEEN_LOOKS if waiting else 0)


def never_resting(glimpses: Sequence[ProcessStacks], deadline: Deadline) -> list[int]:
    """The processes with a thread that runs on, perhaps in ORT, and never waits."""

    def waits(thread: int) -> bytes | None:
        return procfs.status(thread).get(b"voluntary_ctxt_switches")

    def may_be_in_ort(thread: ThreadStack) -> bool:
        return thread.state == "R" and all("onnxruntime" in x.file for x in thread.python[:1])

    threads = {x.tid: each.pid for each in glimpses for x in each.threads if may_be_in_ort(x)}
    counts = {thread: waits(thread) for thread in threads}
    end = time.monotonic() + _PATIENCE
    while counts and time.monotonic() < end and not deadline.passed:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
        counts = {thread: n for thread, n in counts.items() if n and n == waits(thread)}
    return list(dict.fromkeys(threads[thread] for thread in counts))


def spinning_stacks(pid: int) -> ProcessStacks | None:
    """The process's stacks, if most samples find one thread at a spin-wait in ORT."""
    hits: dict[int, int] = {}
    with suppress(OSError, Unreadable), closing(Memory(pid)) as memory:
        for _ in range(_SAMPLES):
            stacks = read_process(pid)
            for thread in stacks.threads if stacks else ():
                if thread.frames and _is_at_spin_hint(memory, thread.frames[0]):
                    hits[thread.tid] = hits.get(thread.tid, 0) + 1
                    if hits[thread.tid] > _SAMPLES // 2:
                        return stacks
            time.sleep(_SECONDS_BETWEEN_SAMPLES)
    return None


def _is_at_spin_hint(memory: Memory, frame: Frame) -> bool:
    """Such an instruction is slow, so a thread that spins is mostly found just after it."""
    start = memory.mapped_files().get(frame.module or "")
    module = memory.module(start) if start and ORT_FILE.search(frame.module or "") else None
    if module is None or frame.offset is None:
        return False
    code = memory.read(module.bias + frame.offset - 6, 10)
    return any(hint in code for hint in _SPIN_HINTS.get(memory.machine, ()))
