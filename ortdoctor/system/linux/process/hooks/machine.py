"""All that the hooks need to know of a processor. To add one, write such a table for it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import cache
from typing import NamedTuple


class Machine(NamedTuple):
    register_count: int  # words in user_regs_struct, and then the places in it of:
    frame_word: int  # the frame pointer
    mark_word: int  # the number by which a hook's stop is told from any other SIGURG
    reason_word: int
    answer_word: int  # the result of a system call
    system_call_word: int
    tgkill: int  # that call's number
    frame_register: int  # as DWARF numbers it
    argument_registers: int
    reach: int  # of `jump`, less room for the library itself
    plain_return: bytes
    call_hook: bytes
    loader_hook: Callable[[int, int], bytes]  # given its own address, and that of _r_debug
    jump: Callable[[int, int], bytes]  # from, to
    row: Callable[[int, int], bytes]  # code at a row's start that enters the call hook
    is_empty_function: Callable[[bytes], bool]  # and has room for a jump
    # What a jump would overwrite of a function, made to run elsewhere and then go on in it.
    moved_start: Callable[[bytes, int, int], bytes | None]
    constant_returned: Callable[[bytes, int], int | None]  # by a function that does nothing else


@cache
def this_machine() -> Machine | None:
    if sys.platform == "linux" and os.uname().machine == "x86_64":
        from ortdoctor.system.linux.process.hooks.x86_64 import MACHINE

        return MACHINE
    return None
