"""Tells from 32-bit x86 code who its author expects to take a call's arguments off the stack.

Under __stdcall the function does, and under __cdecl the caller. Only the few instructions that
compilers put around a call are understood; at any other, the answer is None.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

Read = Callable[[int, int], bytes]  # an address and a size
_MOST_INSTRUCTIONS = 40
_ESP = 4
# A call with a 32-bit distance, or through a register or memory.
_ENDS_IN_CALL = re.compile(
    rb"(\xe8....|\xff[\xd0-\xd7\x10-\x13\x16\x17]|\xff[\x14\x50-\x53\x55-\x57].|\xff\x54.."
    rb"|\xff[\x15\x90-\x93\x95-\x97]....|\xff\x94.....)\Z",
    re.DOTALL,
)
# The sizes of the constants that follow a ModRM operand, by opcode.
_WITH_OPERAND = {
    **{kind + form: 0 for kind in range(0, 0x40, 8) for form in range(4)},
    **dict.fromkeys((0x84, 0x85, 0x88, 0x89, 0x8A, 0x8B, 0x8D), 0),
    0x80: 1,
    0x81: 4,
    0x83: 1,
    0xC1: 1,
    0xC6: 1,
    0xC7: 4,
}
_PLAIN_LENGTHS = {
    **dict.fromkeys(range(0x70, 0x80), 2),  # a branch that is not taken
    **dict.fromkeys((0x05, 0x25, 0x3D, 0xA1, 0xA3, 0xB8, 0xB9, 0xBA, 0xBB, 0xBD, 0xBE, 0xBF), 5),
    0x90: 1,
    0x3C: 2,
    0xA8: 2,
}


class Expectation(NamedTuple):
    convention: Literal["stdcall", "cdecl"]
    is_certain: bool = False  # the caller is about to return to a word that is no return address
    calls: int = 1  # that it is true of, counting back from this one


class _Step(NamedTuple):
    kind: Literal["add", "push", "pop", "call", "ret"]
    change: int = 0  # of the stack pointer


def expectation(
    read: Read, address: int, stack_pointer: int, pops: Sequence[int]
) -> Expectation | None:
    """What the caller expects of the call that returns to `address`.

    `pops` has the bytes that its function popped, and then those of the calls just before it.
    """
    popped, totals = pops[0], list(accumulate(pops))
    steps = list(_steps(read, address))
    if steps and steps[-1].kind == "ret":
        slot = stack_pointer + sum(step.change for step in steps)
        if _holds_return_address(read, slot):
            return Expectation("stdcall")
        if _holds_return_address(read, slot - popped):
            return Expectation("cdecl", is_certain=True)
    if not steps:
        return None
    if steps[0].kind == "add" and steps[0].change in totals:  # it may clear up after several
        return Expectation("cdecl", calls=totals.index(steps[0].change) + 1)
    if steps[0].change < 0:  # it makes room again, or goes on to the next call's arguments
        return Expectation("stdcall")
    if steps[0].kind == "call":
        # GCC keeps room for arguments, and has to win it back after a function that pops them.
        return Expectation("cdecl" if _stores_arguments(read, address, popped) else "stdcall")
    return None


def _holds_return_address(read: Read, slot: int) -> bool:
    address = int.from_bytes(read(slot, 4), "little")
    return address > 7 and _ENDS_IN_CALL.search(read(address - 7, 7)) is not None


def _stores_arguments(read: Read, address: int, size: int) -> bool:
    """Whether a `mov` just before the call fills each argument's place, as against a `push`."""
    code = read(address - 24 - 4 * size, 24 + 4 * size)
    for offset in range(0, size, 4):
        mode, distance = (0x44, bytes([offset])) if offset else (0x04, b"")
        operands = (bytes([mode | register << 3, 0x24]) + distance for register in range(8))
        forms = [b"\xc7" + bytes([mode, 0x24]) + distance, *(b"\x89" + each for each in operands)]
        if not any(form in code for form in forms):
            return False
    return True


def _steps(read: Read, address: int) -> Iterator[_Step]:
    """What the code does to the stack, up to its next call or return."""
    for _ in range(_MOST_INSTRUCTIONS):
        code = read(address, 16)
        if len(code) < 16:
            return
        if code[0] in (0xC2, 0xC3):
            yield _Step("ret")
            return
        if code[0] == 0xE8 or (code[0] == 0xFF and code[1] >> 3 & 7 == 2):
            yield _Step("call")
            return
        length, step = _decode(code)
        if length is None:
            return
        if step:
            yield step
        address += length


def _decode(code: bytes) -> tuple[int | None, _Step | None]:
    """How far on the next instruction is, and what this one does to the stack."""
    opcode = code[0]
    if opcode in _PLAIN_LENGTHS:
        return _PLAIN_LENGTHS[opcode], None
    if opcode in (0xEB, 0xE9):
        size = 1 if opcode == 0xEB else 4
        return 1 + size + _signed(code[1 : 1 + size]), None
    if 0x50 <= opcode < 0x60:
        return 1, _Step("push", -4) if opcode < 0x58 else _Step("pop", 4)
    if opcode in (0x6A, 0x68):
        return 2 if opcode == 0x6A else 5, _Step("push", -4)
    if opcode == 0xFF and code[1] >> 3 & 7 == 6:
        return 1 + _operand_length(code[1:]), _Step("push", -4)
    if opcode == 0x0F and code[1] >> 4 == 8:  # a long branch that is not taken
        return 6, None
    if opcode == 0x0F and (code[1] >> 4 in (4, 9) or code[1] in (0xB6, 0xB7)):  # cmov, set, movzx
        return 2 + _operand_length(code[2:]), None
    if opcode in (0x81, 0x83) and code[1] in (0xC4, 0xEC):  # add to esp, or take from it
        size = _WITH_OPERAND[opcode]
        amount = _signed(code[2 : 2 + size])
        return 2 + size, _Step("add", amount if code[1] == 0xC4 else -amount)
    if opcode in _WITH_OPERAND and not _may_set_stack_pointer(opcode, code[1]):
        return 1 + _operand_length(code[1:]) + _WITH_OPERAND[opcode], None
    return None, None


def _may_set_stack_pointer(opcode: int, operand: int) -> bool:
    if opcode in (0x80, 0x81, 0x83, 0xC1, 0xC6, 0xC7) or not (opcode & 2 or opcode == 0x8D):
        return operand >> 6 == 3 and operand & 7 == _ESP
    return operand >> 3 & 7 == _ESP


def _operand_length(code: bytes) -> int:
    mode, base = code[0] >> 6, code[0] & 7
    if mode == 3:
        return 1
    has_index = base == _ESP
    is_absolute = mode == 0 and (code[1] & 7 if has_index else base) == 5
    return 1 + has_index + (4 if is_absolute else (0, 1, 4)[mode])


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)
