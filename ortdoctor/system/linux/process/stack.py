"""The native stack of a thread that ptrace has stopped."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple

from ortdoctor.facts.snapshot.process import Frame
from ortdoctor.system.children.blame import MOST_FRAMES
from ortdoctor.system.linux.process.hooks.frames import MARK
from ortdoctor.system.linux.process.memory import Memory, Unreadable
from ortdoctor.system.linux.process.unwind import Function, Registers

if sys.platform == "win32":
    raise ImportError("not for Windows")


class _Machine(NamedTuple):
    words: int  # in user_regs_struct, which also tells a 32-bit process apart
    counter: int  # the word that holds the program counter
    layout: Sequence[int]  # the word of each DWARF register
    stack_pointer: int
    link_register: int | None
    frame_pointer: int


class Position(NamedTuple):
    """Where a thread stands. Without its other registers, a walk may end early."""

    counter: int
    stack_pointer: int
    registers: Registers


_MACHINES = {
    "x86_64": _Machine(27, 16, (10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0), 7, None, 6),
    "aarch64": _Machine(34, 32, range(32), 31, 30, 29),
}
_ADDRESS_BITS = (1 << 48) - 1  # ARM signs return addresses in the bits above


def read_stack(thread: int, words: Sequence[int]) -> tuple[Frame, ...]:
    """`words` are the thread's registers. Empty where the stack cannot be read."""
    start = position_in(words)
    with suppress(OSError), closing(Memory(thread)) as memory:
        return walk_stack(memory, start) if start else ()
    return ()


def position_in(words: Sequence[int], name: str | None = None) -> Position | None:
    """None for the registers of a machine that is not known, or of a 32-bit process."""
    machine = _MACHINES.get(name or os.uname().machine)
    if machine is None or len(words) != machine.words:
        return None
    registers = {number: words[word] for number, word in enumerate(machine.layout)}
    return Position(words[machine.counter], registers[machine.stack_pointer], registers)


def walk_stack(
    memory: Memory,
    start: Position,
    hooks: list[Registers] | None = None,
    most: int = MOST_FRAMES,
    from_first_signal: bool = False,
) -> tuple[Frame, ...]:
    """The frames of our own hooks are left out. `hooks` is given the registers in each.

    `from_first_signal` leaves out the handlers that reported a fault and raised it again.
    """
    machine = _MACHINES.get(memory.machine)
    if machine is None:
        return ()
    frames: list[Frame] = []
    registers = {**start.registers, machine.stack_pointer: start.stack_pointer}
    counter, interrupted = start.counter, True
    with suppress(OSError, Unreadable):
        while len(frames) < most:
            # A return address may lie just past a function that ends in a call.
            inside = counter if interrupted else counter - 1
            module = memory.module(inside)
            if module is None and _is_hook(memory, inside):
                if hooks is not None:
                    hooks.append(registers)
                registers, counter = _leave_hook(memory, machine, registers)
                interrupted = False
                continue
            if module:
                frames.append(Frame(module.path, counter - module.bias, module.symbol(inside)))
            else:
                frames.append(Frame(offset=counter))
            function = None
            if module and module.unwind_index and _is_code(memory, inside):
                with suppress(Unreadable):
                    function = Function(memory, module.unwind_index, inside)
            if function:
                registers = function.caller(registers, machine.stack_pointer)
                counter = registers.get(function.return_register, 0) & _ADDRESS_BITS
                interrupted = function.is_signal_frame
                if interrupted and from_first_signal:
                    frames.clear()
            elif interrupted and (module or not _is_code(memory, inside)):
                counter, interrupted = _undo_call(memory, machine, registers), False
            else:
                break
            if not interrupted and not _is_code(memory, counter - 1):
                break
    return tuple(frames)


def file_at(thread: int, address: int) -> str | None:
    with suppress(OSError), closing(Memory(thread)) as memory:
        module = memory.module(address)
        return module.path if module else None
    return None


def _is_code(memory: Memory, address: int) -> bool:
    region = memory.region(address)
    return region is not None and region.executable


def _is_hook(memory: Memory, address: int) -> bool:
    with suppress(Unreadable):
        return _is_code(memory, address) and memory.read(address & ~0xFFF, len(MARK)) == MARK
    return False


def _leave_hook(memory: Memory, machine: _Machine, registers: Registers) -> tuple[Registers, int]:
    """The caller's registers and the return address, by the hook's frame pointer."""
    frame = registers.get(machine.frame_pointer, 0)
    if frame < registers[machine.stack_pointer]:
        raise Unreadable
    callers_frame, counter = memory.unpack("<QQ", frame)
    changed = {machine.frame_pointer: callers_frame, machine.stack_pointer: frame + 16}
    return {**registers, **changed}, counter


def _undo_call(memory: Memory, machine: _Machine, registers: Registers) -> int:
    """The return address where no frame has begun: after a bad pointer, or in a kernel of ORT's
    that is written in assembly and has no unwind entry."""
    if machine.link_register is not None:
        return registers.get(machine.link_register, 0)
    registers[machine.stack_pointer] += 8
    return memory.word(registers[machine.stack_pointer] - 8)
