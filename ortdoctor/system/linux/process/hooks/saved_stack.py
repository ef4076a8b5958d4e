"""Walks a stack as it was at an earlier call, from a copy of its top.

To walk it at every call would take a hundred times as long as the stop itself.
"""

from __future__ import annotations

import sys
from contextlib import closing, suppress
from dataclasses import replace

from ortdoctor.facts.snapshot.process import Frame
from ortdoctor.system.linux.process.hooks.frames import HookFrame
from ortdoctor.system.linux.process.hooks.machine import Machine
from ortdoctor.system.linux.process.memory import Memory, Unreadable
from ortdoctor.system.linux.process.stack import Position, walk_stack
from ortdoctor.system.linux.process.unwind import Registers

if sys.platform == "win32":
    raise ImportError("not for Windows")

SAVED_BYTES = 3072


class _MemoryAsItWas(Memory):
    def __init__(self, thread: int, start: int, saved: bytes) -> None:
        super().__init__(thread)
        self._start, self._saved, self._stack = start, saved, self.region(start)

    def read(self, address: int, size: int) -> bytes:
        if 0 <= address - self._start <= len(self._saved) - size:
            return self._saved[address - self._start :][:size]
        if self._stack and self.region(address) == self._stack:
            raise Unreadable  # the rest of the stack has changed since
        return super().read(address, size)


def callers_of(
    machine: Machine, thread: int, frame: HookFrame, registers: Registers, start: int, saved: bytes
) -> tuple[Frame, ...]:
    """`thread` is any that the process still has. `saved` is its stack from `start` on."""
    registers = {**registers, machine.frame_register: frame.callers_frame}
    # One byte back is inside the call instruction, and so inside the function that made it.
    position = Position(frame.return_address - 1, frame.callers_stack, registers)
    with suppress(OSError), closing(_MemoryAsItWas(thread, start, saved)) as memory:
        frames = walk_stack(memory, position)
        return tuple(
            replace(each, offset=(each.offset or 0) + 1) if each is frames[0] else each
            for each in frames
        )
    return ()
