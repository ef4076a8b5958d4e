"""A thread that has stopped in a hook, and the memory of its process."""

from __future__ import annotations

import os
import struct
import sys
from typing import NamedTuple

from ortdoctor.system.linux.process import ptrace
from ortdoctor.system.linux.process.hooks.machine import Machine

if sys.platform == "win32":
    raise ImportError("not for Windows")

ENTERING, RETURNING = 1, 2  # any other reason is an address, from the loader's hook
GO_ON = 1
_MARK = 0x6F727464


class Stop(NamedTuple):
    thread: int
    reason: int
    registers: tuple[int, ...]


def hook_stop(machine: Machine, thread: int) -> Stop | None:
    """For a thread that has stopped with SIGURG. None if that is the program's own."""
    words = ptrace.registers(thread)
    if len(words) != machine.register_count:
        return None
    found = words[machine.mark_word], words[machine.system_call_word], words[machine.answer_word]
    if found != (_MARK, machine.tgkill, 0):
        return None
    return Stop(thread, words[machine.reason_word], words)


def answer(machine: Machine, stop: Stop, value: int) -> None:
    """An answer is never 0, so that a real SIGURG at the same place is not taken for the hook's."""
    words = list(stop.registers)
    words[machine.answer_word] = value
    ptrace.set_registers(stop.thread, words)


class Space:
    """A process's memory. Its tracer may write even where the process itself may not."""

    def __init__(self, thread: int) -> None:
        self._descriptor = os.open(f"/proc/{thread}/mem", os.O_RDWR)

    def close(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)
            self._descriptor = -1

    def read(self, address: int, size: int) -> bytes:
        try:
            return os.pread(self._descriptor, size, address)
        except (OSError, OverflowError):
            return b""

    def words(self, address: int, count: int) -> tuple[int, ...]:
        """Zeros for what cannot be read."""
        return struct.unpack(f"<{count}Q", self.read(address, 8 * count).ljust(8 * count, b"\0"))

    def text(self, address: int, most: int) -> str:
        return os.fsdecode(self.read(address, most).partition(b"\0")[0])

    def write(self, address: int, data: bytes) -> None:
        if os.pwrite(self._descriptor, data, address) != len(data):
            raise ProcessLookupError  # it has ended, or has begun another program
