"""Makes a debugged process stop as it enters and leaves chosen functions. No file is changed.

A function that is called through a table has its slot pointed at a little code of ours. One that is
called directly gets a breakpoint, from which the thread is sent to the same code.
"""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from ortdoctor.system.windows.process import api, hook_code
from ortdoctor.system.windows.process.context import Context, context_of
from ortdoctor.system.windows.process.modules import Module

if sys.platform != "win32":
    raise ImportError("for Windows only")

ALWAYS = 1
_BREAKPOINT = b"\xcc"
_MOST_HOOKS, _MOST_AWAITED, _ARGUMENTS = 1000, 63, 10
_THUNK_SIZE = 16
_DEEPEST_CALL = 256 << 10
_AWAITED_AT, _ROWS_AT = 0x400, 0x600
_THUNKS_AT = _ROWS_AT + _MOST_HOOKS * hook_code.ROW.size
_AREA_SIZE = _THUNKS_AT + _MOST_HOOKS * _THUNK_SIZE


@dataclass(eq=False)
class Hook:
    name: str
    module: Module
    function: int
    when: int = ALWAYS
    first_byte: bytes | None = None  # of a function that has a breakpoint
    only_if: Callable[[int], object] | None = None  # is asked about a call's first argument
    number: int | None = None  # of its row, once it has one


@dataclass
class Stop:
    hook: Hook
    arguments: tuple[int, ...]
    caller: Context  # as it will be at the return address, but that no argument has been popped
    result: int | None = None  # None on the way in
    popped: int = 0  # the bytes of arguments that a 32-bit function has taken off the stack


class Hooks:
    """Each method is called while the process is stopped. OSError: it cannot be changed."""

    def __init__(self, process: int, bits: int) -> None:
        self._process, self._bits, self._word = process, bits, bits // 8
        self._area = 0
        self._rows: list[Hook] = []
        self._breakpoints: dict[int, Hook] = {}
        self._stepping: dict[int, Hook] = {}  # by thread
        self._awaited: Sequence[int] = ()
        self._is_attached = True
        self._unwind_is_known = bits == 32

    def add_breakpoint(
        self,
        name: str,
        module: Module,
        function: int,
        only_if: Callable[[int], object] | None = None,
    ) -> None:
        """The breakpoint is lifted for each call that stops, until `put_back` is called."""
        first_byte = api.read_memory(self._process, function, 1)
        if function not in self._breakpoints and first_byte:
            hook = Hook(name, module, function, first_byte=first_byte, only_if=only_if)
            self._breakpoints[function] = hook
            self.put_back(hook)

    def finish_step(self, thread: int) -> bool:
        """Whether that thread has just been let past a breakpoint."""
        hook = self._stepping.pop(thread, None)
        if hook:
            self.put_back(hook)
        return hook is not None

    def put_back(self, hook: Hook) -> None:
        if self._is_attached and hook.first_byte and hook.module.mapped:
            api.patch_memory(self._process, hook.function, _BREAKPOINT)

    def redirect(self, module: Module, table: int, slots: dict[int, tuple[str, int]]) -> None:
        """`slots` has the name of each, and when it is to stop. None is redirected twice."""
        size = (max(slots, default=-1) + 1) * self._word
        data = bytearray(api.read_memory(self._process, table, size))
        added = []
        for slot, (name, when) in slots.items():
            place = slice(slot * self._word, (slot + 1) * self._word)
            function = int.from_bytes(data[place], "little")
            if 0 < function - module.base < module.size and function not in self._breakpoints:
                added.append(hook := Hook(name, module, function, when))
                data[place] = self._thunk_of(hook).to_bytes(self._word, "little")
        if added:
            self._write_rows()
            api.patch_memory(self._process, table, bytes(data))

    def forget(self, base: int) -> None:
        """Called when the module at `base` has been unloaded."""
        self._breakpoints = {at: x for at, x in self._breakpoints.items() if x.module.base != base}

    def choose_stops(self, when: Callable[[Hook], int]) -> None:
        for hook in self._rows:
            hook.when = when(hook)
        self._write_rows()

    def set_awaited(self, values: Sequence[int]) -> None:
        if self._area and list(values) != list(self._awaited):
            self._awaited = values
            words = (*values[:_MOST_AWAITED], 0)
            data = b"".join(each.to_bytes(self._word, "little") for each in words)
            api.patch_memory(self._process, self._area + _AWAITED_AT, data)

    def detach(self) -> None:
        """Our code stays, since a thread may be in it, but it stops no more."""
        self._is_attached = False
        for hook in self._breakpoints.values():
            api.patch_memory(self._process, hook.function, hook.first_byte or b"")
        self._write_rows()

    def is_own_code(self, address: int) -> bool:
        return bool(self._area) and 0 <= address - self._area < hook_code.UNWIND_ENTRY_AT

    def owns(self, breakpoint: int) -> bool:
        return breakpoint in self._breakpoints or self.is_own_code(breakpoint)

    def take(self, thread: int, breakpoint: int) -> Stop | None:
        """Readies the thread to go on. None where it has only been sent to our code."""
        context = context_of(thread, self._bits)
        if context is None:
            raise ctypes.WinError(ctypes.get_last_error())
        if hook := self._breakpoints.get(breakpoint):
            self._send_on(thread, context, hook)
            return None
        if not self._unwind_is_known:
            self._unwind_is_known = True
            self._write_rows()
        stop = self._read_frame(context)
        if breakpoint - self._area > self._return_offset:
            stop.result = context["result"]
        return stop if self._is_attached else None

    def call_in_progress(self, thread: int) -> Stop | None:
        """The innermost on the stack of a thread that is known to be in a hooked function."""
        context = context_of(thread, self._bits)
        if context is None or not self._area:
            return None
        stack = api.read_memory(self._process, context["sp"], _DEEPEST_CALL)
        place = stack.find((self._area + self._return_offset).to_bytes(self._word, "little"))
        if place < 0:
            return None
        top = context["sp"] + place + self._word
        if self._bits == 32:
            return self._read_frame(context.changed(sp=top, fp=top + 8 + 4 * _ARGUMENTS))
        return self._read_frame(context.changed(sp=top))

    @cached_property
    def _return_offset(self) -> int:
        """Where the real function comes back to."""
        return hook_code.offsets_after(self._bits, "call [")[0]

    def _send_on(self, thread: int, context: Context, hook: Hook) -> None:
        api.patch_memory(self._process, hook.function, hook.first_byte or b"")
        going_on = context.changed(pc=hook.function)
        try:
            if not self._is_attached:
                return
            if hook.only_if and not hook.only_if(context.first_argument(self._read_word)):
                self._stepping[thread] = hook
                going_on = going_on.stepping()
                return
            is_new, thunk = hook.number is None, self._thunk_of(hook)
            if is_new:
                self._write_rows()
            going_on = context.changed(pc=thunk)
        finally:  # without our code, the function still has to run
            going_on.give_to(thread)

    def _read_word(self, address: int) -> int:
        return api.read_number(self._process, address, self._word)

    def _read_frame(self, context: Context) -> Stop:
        if self._bits == 32:
            frame = context["fp"]
            data = api.read_memory(self._process, frame - 4, 12 + 4 * _ARGUMENTS)
            row, saved_frame, address, *arguments = struct.unpack(f"<{3 + _ARGUMENTS}I", data)
            caller = context.changed(pc=address, fp=saved_frame, sp=frame + 8)
            popped = context["sp"] - (frame - 8 - 4 * _ARGUMENTS)
        else:
            data = api.read_memory(self._process, context["sp"], hook_code.FRAME_SIZE + 0x58)
            row, *arguments, address = struct.unpack_from("<80xQ8x4Q8xQ", data)
            arguments += struct.unpack_from("<6Q", data, hook_code.FRAME_SIZE + 0x28)
            caller = context.changed(pc=address, sp=context["sp"] + hook_code.FRAME_SIZE + 8)
            popped = 0
        hook = self._rows[(row - self._area - _ROWS_AT) // hook_code.ROW.size]
        return Stop(hook, tuple(arguments), caller, popped=popped)

    def _thunk_of(self, hook: Hook) -> int:
        if not self._area:
            self._allocate()
        if hook.number is None:
            if len(self._rows) == _MOST_HOOKS:
                raise OSError("it has loaded ORT too many times")
            hook.number = len(self._rows)
            self._rows.append(hook)
        return self._area + _THUNKS_AT + hook.number * _THUNK_SIZE

    def _allocate(self) -> None:
        area = api.allocate_code(self._process, _AREA_SIZE)
        code = hook_code.machine_code(self._bits).ljust(hook_code.UNWIND_ENTRY_AT, _BREAKPOINT)
        image = bytearray((code + hook_code.unwind_entry()).ljust(_THUNKS_AT, b"\0"))
        for number in range(_MOST_HOOKS):
            row = area + _ROWS_AT + number * hook_code.ROW.size
            thunk = hook_code.thunk(self._bits, area + len(image), row, area)
            image += thunk.ljust(_THUNK_SIZE, _BREAKPOINT)
        api.patch_memory(self._process, area, bytes(image))
        self._area = area

    def _write_rows(self) -> None:
        # ntdll has the same address in every process of our own bitness.
        register = 0 if self._unwind_is_known else api.address_in_ntdll("RtlAddFunctionTable")
        rows = b""
        for hook in self._rows:
            when = hook.when | hook_code.ATTACHED if self._is_attached else 0
            rows += hook_code.ROW.pack(hook.function, when, self._area + _AWAITED_AT, register)
        if rows:
            api.patch_memory(self._process, self._area + _ROWS_AT, rows)
