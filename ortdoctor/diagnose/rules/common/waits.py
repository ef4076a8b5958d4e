"""What a live thread was doing, from its stacks."""

from __future__ import annotations

import re
from dataclasses import replace

from ortdoctor.diagnose.rules.common.phrases import crash_stack, frame_text, shortened
from ortdoctor.facts.snapshot.process import (
    ChildRun,
    Frame,
    ProcessStacks,
    PythonFrame,
    ThreadStack,
)
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

STUCK_SECONDS = 2.0  # with no work done
_RUNTIME = re.compile(
    r"libc[.-]|libm[.-]|libpthread|libstdc\+\+|libc\+\+|libgcc_s|ld-|\[vdso"
    r"|(ntdll|kernel32|kernelbase|ucrtbase|msvcp\d+|vcruntime\w+)\.dll",
    re.IGNORECASE,
)
_ORT_PYTHON = re.compile(r"[/\\]onnxruntime[/\\]capi[/\\]")
_NOT_OWN_CODE = re.compile(
    r"[/\\](site|dist)-packages[/\\]|[/\\]lib[/\\]python3\.\d+[/\\]|^<frozen"
)
_WAITS = {
    "futex": "waits for a lock or another thread",
    "semop": "waits for a semaphore",
    "flock": "waits for a lock on a file",
    "fcntl": "waits for a lock on a file",
    "read": "waits to read from a pipe, a file or a terminal",
    "write": "waits for its output to be read",
    "open": "waits to open a file",
    "poll": "waits for input",
    "select": "waits for input",
    "accept": "waits for a connection",
    "connect": "waits for the network",
    "send": "waits for the network",
    "recv": "waits for the network",
    "wait": "waits for a child process",
    "ioctl": "waits for a driver",
    "nanosleep": "sleeps",
    "pause": "waits for a signal",
    "sigwait": "waits for a signal",
}


def is_idle(stacks: ProcessStacks | None, seconds: float = STUCK_SECONDS) -> bool:
    return stacks is not None and (stacks.idle_seconds or 0) >= seconds


def is_working(stacks: ProcessStacks | None) -> bool:
    """Neither this nor `is_idle` holds where no progress could be measured."""
    return stacks is not None and stacks.idle_seconds is not None and stacks.idle_seconds < 1


def own_frames(thread: ThreadStack) -> list[Frame]:
    """Without those of the C and C++ runtimes, which only carry out the wait."""
    return [x for x in thread.frames if x.module and not _RUNTIME.match(base_name(x.module))]


def is_in_ort_call(thread: ThreadStack) -> bool:
    """As against one of ORT's own workers, or a thread that only waits for Python's lock."""
    names = [base_name(frame.module or "").lower() for frame in own_frames(thread)]
    if not names:
        return bool(thread.python and _ORT_PYTHON.search(thread.python[0].file))
    inside = ["onnxruntime" in name for name in names]
    if not any(inside):
        return False
    is_back_in_python = any(re.match(r"(lib)?python", x) for x in names[: inside.index(True)])
    return not is_back_in_python and (bool(thread.python) or not inside[-1])


def thread_text(snapshot: Snapshot, thread: ThreadStack) -> str:
    """Such as "waits for a lock or another thread inside ORT, called from app.py:12 in main"."""
    text = _WAITS.get(thread.call or "", "waits")
    if thread.state == "R":
        text = "computes"
    elif thread.state == "D":
        text = "waits for a disk or a driver"
    elif not thread.state:
        text = "is"
    module = base_name(next((x.module or "" for x in own_frames(thread)), ""))
    is_native = bool(module) and not (thread.python and "python" in module.split(".")[0])
    if is_in_ort_call(thread):
        is_other = bool(module) and "onnxruntime" not in module.lower()
        text += f" in {module}, inside ORT" if is_other else " inside ORT"
    elif is_native:
        text += f" in {module}"
    if thread.python:
        own = (frame for frame in thread.python if not _NOT_OWN_CODE.search(frame.file))
        text += f", at {python_text(snapshot, next(own, thread.python[0]))}"
    return text


def python_text(snapshot: Snapshot, frame: PythonFrame) -> str:
    place = shortened(snapshot, frame.file) + (f":{frame.line}" if frame.line else "")
    return place if frame.function == "<module>" else f"{place} in {frame.function}"


def telling_threads(stacks: ProcessStacks) -> list[ThreadStack]:
    """The main thread, and the others that run Python or are in a call of ORT's."""
    others = (each for each in stacks.threads[1:] if each.python or is_in_ort_call(each))
    return [*stacks.threads[:1], *sorted(others, key=lambda each: not is_in_ort_call(each))]


def stack_lines(snapshot: Snapshot, stacks: ProcessStacks) -> list[str]:
    """Every frame of every thread."""
    lines = []
    for thread in stacks.threads:
        alike = f" and {thread.count - 1} more" if thread.count > 1 else ""
        lines.append(f"thread {thread.tid}{alike} {thread_text(snapshot, thread)}")
        lines += (f"  #{n} {frame_text(frame)}" for n, frame in enumerate(thread.frames))
        lines += (f"  {python_text(snapshot, frame)}" for frame in thread.python)
    return lines


def hang_text(snapshot: Snapshot, child: ChildRun) -> str:
    """For a probe that timed out."""
    if child.stacks and is_idle(child.stacks):
        return f"nothing happens for {child.stacks.idle_seconds:.0f} s"
    if is_working(child.stacks):
        return f"the process computes for {child.seconds:.0f} s without an end"
    return f"nothing happens for {snapshot.request.timeout:g} s"


def hang_evidence(snapshot: Snapshot, child: ChildRun) -> list[str]:
    if not (child.stacks and child.stacks.threads):
        return crash_stack(child.hung_at)
    main, *others = child.stacks.threads
    lines = [f"it {thread_text(snapshot, replace(main, python=()))}"]
    if busy := sum(each.count for each in others if each.state == "R"):
        lines.append(f"{busy} of its other threads were computing")
    return [*lines, *(f"in {frame_text(frame)}" for frame in own_frames(main)[:2])]
