"""Protobuf's wire format: enough to read a model's structure without touching its weights."""

from __future__ import annotations

from typing import Any, Iterator


class Malformed(ValueError):
    """Not a protobuf message. `needed` is set if it would be one with that many bytes."""

    def __init__(self, needed: int | None = None) -> None:
        super().__init__("not a whole protobuf message")
        self.needed = needed


class Message:
    """One level of a message. Nested ones and bytes stay views of the buffer until asked for."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self._fields: dict[int, list[Any]] = {}
        for number, value, _ in _read_fields(data):
            self._fields.setdefault(number, []).append(value)

    def views(self, number: int) -> list[memoryview]:
        return [value for value in self._fields.get(number, ()) if not isinstance(value, int)]

    def messages(self, number: int) -> Iterator[Message]:
        return map(Message, self.views(number))

    def message(self, number: int) -> Message:
        views = self.views(number)
        return Message(views[-1] if views else memoryview(b""))

    def texts(self, number: int) -> list[str]:
        return [str(view, "utf-8", "surrogateescape") for view in self.views(number)]

    def text(self, number: int) -> str:
        return (self.texts(number) or [""])[-1]

    def integers(self, number: int) -> list[int]:
        """Signed, whether packed or not."""
        found = []
        for value in self._fields.get(number, ()):
            if isinstance(value, int):
                found.append(value)
                continue
            position = 0
            while position < len(value):
                item, position = _read_varint(value, position)
                found.append(item)
        return [item - (1 << 64) if item >> 63 else item for item in found]

    def integer(self, number: int) -> int | None:
        found = self.integers(number)
        return found[-1] if found else None

    def copied(self, *numbers: int) -> bytes:
        """These fields, encoded again. None may be a fixed-width number."""
        return b"".join(field(n, value) for n in numbers for value in self._fields.get(n, ()))

    def but_for(self, *numbers: int) -> bytes:
        """All other fields, as they were encoded."""
        kept, start = [], 0
        for number, _, end in _read_fields(self.data):
            if number not in numbers:
                kept.append(self.data[start:end])
            start = end
        return b"".join(kept)


def field(number: int, value: int | str | bytes | memoryview) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    data = value.encode("utf-8", "surrogateescape") if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(number: int) -> bytes:
    rest = number >> 7
    return bytes([number & 127 | 128]) + _varint(rest) if rest else bytes([number])


def _read_varint(data: memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        if position >= len(data):
            raise Malformed(position + 1)
        byte = data[position]
        position += 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value & (1 << 64) - 1, position
    raise Malformed


def _read_fields(data: memoryview) -> Iterator[tuple[int, int | memoryview, int]]:
    """Each field's number and value, and where it ends."""
    position = 0
    while position < len(data):
        tag, position = _read_varint(data, position)
        number, kind = tag >> 3, tag & 7
        if number == 0 or kind not in (0, 1, 2, 5):
            raise Malformed
        if kind in (0, 2):
            size, position = _read_varint(data, position)
        else:
            size = 8 if kind == 1 else 4
        if kind == 0:
            yield number, size, position
            continue
        if position + size > len(data):
            raise Malformed(position + size)
        yield number, data[position : position + size], position + size
        position += size
