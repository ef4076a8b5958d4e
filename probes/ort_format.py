"""The inputs of a `.ort` file: a FlatBuffer, with fields in the order of ORT's ort.fbs."""

from __future__ import annotations

import struct
from typing import Iterator, NamedTuple

from .onnx_file import Declared

_TENSOR_TYPE, _FIXED_SIZE = 1, 1


def is_ort_format(data: memoryview) -> bool:
    return bytes(data[4:8]) == b"ORTM"


def ort_inputs(data: memoryview) -> list[Declared]:
    """Raises struct.error or ValueError for a file that is cut or damaged."""
    graph = _Table(data, 0).followed(0).table(1).table(7)
    constants = {tensor.text(0) for tensor in graph.items(0)}
    types = {value.text(0): value for value in graph.items(1)}
    names = [name.as_text() for name in graph.items(5)]
    if not types.keys() >= set(names):
        raise ValueError("an input has no type")
    return [_declared(name, types[name].table(2), name in constants) for name in names]


def _declared(name: str, kind: _Table, has_default: bool) -> Declared:
    if kind.number(1, "B") != _TENSOR_TYPE:
        return Declared(name, 0, None, has_default)
    tensor = kind.table(2)
    shape = tuple(map(_dimension, tensor.table(1).items(0))) if tensor.place(1) else None
    return Declared(name, tensor.number(0, "i"), shape, has_default)


def _dimension(dimension: _Table) -> int | str:
    value = dimension.table(0)
    size = value.number(1, "q")
    return size if value.number(0, "b") == _FIXED_SIZE and size >= 0 else value.text(2)


class _Table(NamedTuple):
    data: memoryview
    start: int

    def read(self, code: str, position: int) -> int:
        if position < 0:
            raise ValueError("an offset points before the file")
        return int(struct.unpack_from("<" + code, self.data, position)[0])

    def followed(self, position: int) -> _Table:
        return _Table(self.data, position + self.read("I", position))

    def place(self, field: int) -> int | None:
        slots, slot = self.start - self.read("i", self.start), 4 + 2 * field
        offset = self.read("H", slots + slot) if slot < self.read("H", slots) else 0
        return self.start + offset if offset else None

    def number(self, field: int, code: str) -> int:
        place = self.place(field)
        return self.read(code, place) if place else 0

    def table(self, field: int) -> _Table:
        place = self.place(field)
        if place is None:
            raise ValueError("a required field is missing")
        return self.followed(place)

    def items(self, field: int) -> Iterator[_Table]:
        if self.place(field):
            start = self.table(field).start
            yield from (self.followed(start + 4 + 4 * i) for i in range(self.read("I", start)))

    def text(self, field: int) -> str:
        return self.table(field).as_text() if self.place(field) else ""

    def as_text(self) -> str:
        return str(self.data[self.start + 4 :][: self.read("I", self.start)], "utf-8")
