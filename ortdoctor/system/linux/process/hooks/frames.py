"""The stack frame of the call hook, which has no unwind entry and keeps a frame pointer."""

from __future__ import annotations

import struct
from typing import NamedTuple

from ortdoctor.system.linux.process.hooks.machine import Machine

MARK = b"ortdoctor hooks\0"  # at the start of the page that holds the hook
_WORD = 8
_STACK_ARGUMENTS = 6


class HookFrame(NamedTuple):
    row: int
    arguments: tuple[int, ...]
    result: int
    was_reported: bool  # it stopped on the way in
    callers_frame: int
    return_address: int
    callers_stack: int


def frame_start(machine: Machine, frame_pointer: int) -> int:
    return frame_pointer - _WORD * (machine.argument_registers + 3)


def parse_frame(machine: Machine, frame_pointer: int, data: bytes) -> HookFrame | None:
    """`data` is the stack from `frame_start` on."""
    layout = struct.Struct(f"<{machine.argument_registers + 5 + _STACK_ARGUMENTS}Q")
    if len(data) < layout.size:
        return None
    was_reported, result, *words = layout.unpack_from(data)
    in_registers, rest = words[: machine.argument_registers], words[machine.argument_registers :]
    row, callers_frame, return_address, *on_stack = rest
    return HookFrame(
        row,
        (*in_registers, *on_stack),
        result,
        bool(was_reported),
        callers_frame,
        return_address,
        callers_stack=frame_pointer + 2 * _WORD,
    )
