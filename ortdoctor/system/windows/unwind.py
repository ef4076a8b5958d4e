"""Unwinds a saved x86-64 stack by the tables in the modules' files, on any system.

The format is in Microsoft's "x64 exception handling". A thread that was stopped in an epilogue is
not recognised, so its stack may end early.
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from collections.abc import Callable

import pefile

RSP = 4  # registers are numbered as the instruction set does

_EXCEPTION_DIRECTORY = 3
_CHAINED = 4
_LONGEST_CHAIN = 32
_PUSH, _LARGE, _SMALL, _SET_FRAME, _SAVE, _SAVE_FAR, _MACHINE_FRAME = 0, 1, 2, 3, 4, 5, 10
_SLOTS = {_LARGE: 2, _SAVE: 2, _SAVE_FAR: 3, 8: 2, 9: 3}  # 8 and 9 save vector registers


class UnwindTables:
    def __init__(self, image: pefile.PE) -> None:
        self._image = image
        table = image.OPTIONAL_HEADER.DATA_DIRECTORY[_EXCEPTION_DIRECTORY]
        data = image.get_data(table.VirtualAddress, table.Size) if table.Size else b""
        self._functions = list(struct.iter_unpack("<III", data[: len(data) // 12 * 12]))

    def step(self, offset: int, registers: list[int], word: Callable[[int], int]) -> int:
        """Makes `registers` the caller's, and returns the address that it goes on at."""
        index = bisect_right(self._functions, offset, key=lambda each: each[0]) - 1
        if index >= 0 and offset < self._functions[index][1]:  # or else it is a leaf
            start, _, info = self._functions[index]
            done = offset - start
            for _ in range(_LONGEST_CHAIN):
                info = self._undo(info, done, registers, word)
                if not info:
                    break
                done = 0xFF  # the whole of an earlier part's prologue has run
        registers[RSP] += 8
        return word(registers[RSP] - 8)

    def _undo(self, info: int, done: int, registers: list[int], word: Callable[[int], int]) -> int:
        """Undoes the first `done` bytes of a prologue. Returns the next in its chain, or 0."""
        flags, prologue, count, frame = self._image.get_data(info, 4)
        data = self._image.get_data(info + 4, 2 * count + 14)
        base = registers[RSP]
        if frame & 0xF and done >= prologue:
            base = registers[frame & 0xF] - (frame & 0xF0)
        slot = 0
        while slot < count:
            after, packed, near = struct.unpack_from("<BBH", data, 2 * slot)
            (far,) = struct.unpack_from("<I", data, 2 * slot + 2)
            operation, operand = packed & 0xF, packed >> 4
            slot += _SLOTS.get(operation, 1) + (operand if operation == _LARGE else 0)
            if after > done:
                continue
            if operation == _PUSH:
                registers[operand] = word(registers[RSP])
                registers[RSP] += 8
            elif operation == _LARGE:
                registers[RSP] += far if operand else near * 8
            elif operation == _SMALL:
                registers[RSP] += operand * 8 + 8
            elif operation == _SET_FRAME:
                registers[RSP] = registers[frame & 0xF] - (frame & 0xF0)
            elif operation in (_SAVE, _SAVE_FAR):
                registers[operand] = word(base + (near * 8 if operation == _SAVE else far))
            elif operation == _MACHINE_FRAME:
                raise ValueError("the kernel made this frame")
        if flags >> 3 & _CHAINED:
            return int(struct.unpack_from("<8xI", data, 2 * (count + count % 2))[0])
        return 0
