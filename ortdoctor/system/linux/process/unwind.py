"""Steps from a stack frame to its caller by the .eh_frame tables that C++ exceptions use.

pyelftools parses a library's whole table before it answers, which takes seconds for ORT. This
looks up one entry by the index, in the process's own memory. The format is in DWARF 5, section
6.4, and in the Linux Standard Base, "Exception Frames".
"""

from __future__ import annotations

import struct
from bisect import bisect_right
from dataclasses import dataclass, field

from ortdoctor.system.linux.process.memory import Memory, Unreadable

Registers = dict[int, int]  # by DWARF number
_FIXED_ENCODINGS = {0: "<Q", 2: "<H", 3: "<I", 4: "<Q", 10: "<h", 11: "<i", 12: "<q"}
_PC_RELATIVE = 0x10
_SORTED_INDEX = b"\x01\x1b\x03\x3b"  # the version and encodings that every linker writes


class _Cursor:
    def __init__(self, data: bytes, address: int = 0) -> None:
        self._data, self._address, self._position = data, address, 0

    def __bool__(self) -> bool:
        return self._position < len(self._data)

    def take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise Unreadable
        return self._data[self._position - size : self._position]

    def fixed(self, layout: str = "B") -> int:
        return int(struct.unpack(layout, self.take(struct.calcsize(layout)))[0])

    def number(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.fixed()
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (0x80 << shift) if signed and byte & 0x40 else value
        raise Unreadable

    def block(self) -> bytes:
        return self.take(self.number())

    def pointer(self, encoding: int) -> int:
        if encoding & 0xF not in _FIXED_ENCODINGS:
            raise Unreadable
        base = self._address + self._position if encoding & 0x70 == _PC_RELATIVE else 0
        return base + self.fixed(_FIXED_ENCODINGS[encoding & 0xF])


@dataclass
class _Row:
    """Where the frame begins, and where the caller's registers are saved."""

    base: int = 0
    offset: int = 0
    expression: bytes | None = None
    # An offset from the frame, an expression for an address, (another register,), or None if lost.
    saved: dict[int, int | bytes | tuple[int] | None] = field(default_factory=dict)

    def copy(self) -> _Row:
        return _Row(self.base, self.offset, self.expression, dict(self.saved))


class Function:
    """The unwind entry that covers an address."""

    def __init__(self, memory: Memory, index: int, address: int) -> None:
        self._memory, self._address = memory, address
        start = _find_entry(memory, index, address)
        entry = _record(memory, start)
        common = _record(memory, start + 4 - entry.fixed("<I"))
        letters, encoding = self._read_header(common)
        self.is_signal_frame = b"S" in letters
        self._location = entry.pointer(encoding)
        if not 0 <= address - self._location < entry.pointer(encoding & 0xF):
            raise Unreadable
        if b"z" in letters:
            entry.block()
        self._row, self._initial = _Row(), _Row()
        self._remembered: list[_Row] = []
        self._run(common)
        self._initial = self._row.copy()
        self._run(entry)

    def _read_header(self, common: _Cursor) -> tuple[bytes, int]:
        common.take(5)  # its id and version
        letters = bytes(iter(common.fixed, 0))
        self._code_unit, self._data_unit = common.number(), common.number(signed=True)
        self.return_register = common.number()
        extras, encoding = _Cursor(common.block() if b"z" in letters else b""), 0
        for letter in letters.decode("latin-1"):
            if letter == "R":
                encoding = extras.fixed()
            elif letter == "P":
                extras.pointer(extras.fixed())
            elif letter == "L":
                extras.fixed()
        return letters, encoding

    def _run(self, program: _Cursor) -> None:
        while program and self._location <= self._address:
            code = program.fixed()
            kind, operand = code >> 6, code & 0x3F
            if kind == 1:  # advance_loc
                self._location += operand * self._code_unit
            elif kind == 2:  # offset
                self._row.saved[operand] = program.number() * self._data_unit
            elif kind == 3:
                self._restore(operand)
            else:
                self._run_extended(code, program)

    def _run_extended(self, code: int, program: _Cursor) -> None:
        row = self._row
        if code in (2, 3, 4):  # advance_loc1, 2, 4
            self._location += program.fixed("<" + "BHI"[code - 2]) * self._code_unit
        elif code in (5, 0x11):  # offset_extended, _sf
            register = program.number()
            row.saved[register] = program.number(signed=code == 0x11) * self._data_unit
        elif code == 6:
            self._restore(program.number())
        elif code == 7:  # undefined
            row.saved[program.number()] = None
        elif code == 8:  # same_value
            row.saved.pop(program.number(), None)
        elif code in (9, 0x10):  # register, expression
            register = program.number()
            row.saved[register] = (program.number(),) if code == 9 else program.block()
        elif code == 0xA:
            self._remembered.append(row.copy())
        elif code == 0xB and self._remembered:
            self._row = self._remembered.pop()
        elif code == 0xC:  # def_cfa
            row.base, row.offset, row.expression = program.number(), program.number(), None
        elif code == 0xD:
            row.base, row.expression = program.number(), None
        elif code == 0xE:
            row.offset = program.number()
        elif code == 0xF:
            row.expression = program.block()
        elif code == 0x2E:  # GNU_args_size
            program.number()
        elif code not in (0, 0x2D):  # nop; ARM's signed return address
            raise Unreadable

    def _restore(self, register: int) -> None:
        self._row.saved[register] = self._initial.saved.get(register, (register,))

    def caller(self, registers: Registers, stack_pointer: int) -> Registers:
        """The caller's registers, less those that cannot be recovered."""
        row = self._row
        if row.expression is not None:
            frame = self._evaluate(row.expression, registers)
        elif row.base in registers:
            frame = registers[row.base] + row.offset
        else:
            raise Unreadable
        caller = {**registers, stack_pointer: frame}
        for register, rule in row.saved.items():
            if isinstance(rule, int):
                caller[register] = self._memory.word(frame + rule)
            elif isinstance(rule, bytes):
                caller[register] = self._memory.word(self._evaluate(rule, registers))
            elif rule and rule[0] in registers:
                caller[register] = registers[rule[0]]
            else:
                caller.pop(register, None)
        return caller

    def _evaluate(self, expression: bytes, registers: Registers) -> int:
        """Only a register plus an offset, perhaps dereferenced: signal and realigned frames."""
        program = _Cursor(expression)
        register = program.fixed() - 0x70  # DW_OP_breg0
        if register not in registers:
            raise Unreadable
        value = registers[register] + program.number(signed=True)
        while program:
            if program.fixed() != 6:  # DW_OP_deref
                raise Unreadable
            value = self._memory.word(value)
        return value


def _find_entry(memory: Memory, index: int, address: int) -> int:
    header, count = memory.unpack("<4s4xI", index)

    def row(number: int) -> tuple[int, ...]:
        return memory.unpack("<ii", index + 12 + 8 * number)

    if header != _SORTED_INDEX:
        raise Unreadable
    after = bisect_right(range(count), address - index, key=lambda number: row(number)[0])
    if after == 0:
        raise Unreadable
    return index + row(after - 1)[1]


def _record(memory: Memory, address: int) -> _Cursor:
    (length,) = memory.unpack("<I", address)
    return _Cursor(memory.read(address + 4, min(length, 1 << 20)), address + 4)
