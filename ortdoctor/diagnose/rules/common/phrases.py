"""Small pieces of the sentences in findings. Paths may be from any system."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.facts.quotes import quote
from ortdoctor.facts.snapshot.process import Crash, Frame
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import base_name

AT_STAGE = {
    "import": "while ORT is being loaded",
    "load": "while the provider is being loaded",
    "session": "while a session is being created",
    "run": "while a test model runs",
    "exit": "as the process exits",
}
# For each resource limit: what it holds down, its flag for ulimit, and ulimit's unit.
_LIMITS = {
    "RLIMIT_AS": ("address space", "v", 1024),
    "RLIMIT_DATA": ("memory", "d", 1024),
    "RLIMIT_STACK": ("stack size", "s", 1024),
    "RLIMIT_FSIZE": ("file size", "f", 1024),
    "RLIMIT_CPU": ("processor time", "t", 1),
    "RLIMIT_NOFILE": ("open files", "n", 1),
    "RLIMIT_NPROC": ("processes and threads", "u", 1),
}


def shortened(snapshot: Snapshot, path: str) -> str:
    """Relative to the working folder, if it lies below it. For prose, never for commands."""
    here = (snapshot.target.working_folder or "").rstrip("/\\")
    if here and path.startswith((here + "/", here + "\\")):
        return path[len(here) + 1 :]
    return path


def frame_text(frame: Frame) -> str:
    place = base_name(frame.module) if frame.module else "?"
    if frame.offset is not None:
        place += f"+{frame.offset:#x}"
    known = ", ".join(filter(None, (frame.symbol, frame.source)))
    return f"{place} ({known})" if known else place


def crash_stack(frames: Sequence[Frame], most: int | None = 5) -> list[str]:
    return [f"#{index} {frame_text(frame)}" for index, frame in enumerate(frames[:most])]


def uncaught_exception(crash: Crash) -> list[str]:
    if crash.exception is None:
        return []
    said = [quote(crash.message)] if crash.message else []
    return [f"it aborts over a C++ exception, {crash.exception}", *said]


def how_it_ends(run: ProviderRun | None) -> list[str]:
    """What the user would have seen, for a run that crashed."""
    crash = run.child.crash if run else None
    if run is None or crash is None:
        return []
    module = f" in {base_name(crash.module)}" if crash.module else ""
    return [f"the process dies with {crash.title}{module}, {AT_STAGE[run.stage or 'import']}"]


def limit_text(snapshot: Snapshot, name: str) -> tuple[str, str]:
    """A resource limit in words, and the advice that lifts it."""
    limits = snapshot.surroundings.limits if snapshot.surroundings else ()
    limit = next(each for each in limits if each.name == name)
    what, flag, unit = _LIMITS.get(name, (name, "a", 1))
    now, usual = ("unlimited" if n is None else n // unit for n in (limit.value, limit.usual))
    advice = f"change that limit where it is set, as with `ulimit -{flag} {usual}`"
    return f"the limit on {what} (ulimit -{flag} {now})", advice
