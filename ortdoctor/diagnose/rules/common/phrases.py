"""Small pieces of the sentences in findings. Paths may be from any system."""

from __future__ import annotations

from collections.abc import Sequence

from ortdoctor.facts.quotes import quote
from ortdoctor.facts.snapshot.process import Crash, Frame
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import base_name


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
    return [f"the process dies with {crash.title}{module}, at stage {run.stage}"]
