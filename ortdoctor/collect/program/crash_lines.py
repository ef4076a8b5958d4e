"""Adds files and lines to the top of a crash's stack, once the program has ended."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.facts.snapshot.process import Crash, Frame
from ortdoctor.support.paths import base_name

_MOST_FRAMES = 8


def with_source_lines(crash: Crash) -> Crash:
    if crash.stack_source != "ptrace":
        return crash
    top = [_with_line(frame, index) for index, frame in enumerate(crash.frames[:_MOST_FRAMES])]
    return replace(crash, frames=(*top, *crash.frames[_MOST_FRAMES:]))


def _with_line(frame: Frame, index: int) -> Frame:
    from ortdoctor.system.binaries.source_lines import source_lines

    if not (frame.module and frame.offset):
        return frame
    # All but the first are return addresses, which may belong to the next line.
    lines = source_lines(frame.module, frame.offset - 1 if index else frame.offset)
    if not (lines and lines[-1].file and lines[-1].line):
        return frame
    return replace(frame, source=f"{base_name(lines[-1].file)}:{lines[-1].line}")
