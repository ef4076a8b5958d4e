"""One call of the C API, and the process that makes it, as a platform's debugger hands them in."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from ortdoctor.collect.program.calls.functions import described
from ortdoctor.facts.catalog.c_api import STATUS_NAMES
from ortdoctor.facts.snapshot.process import Frame

MOST_ITEMS = 200  # that are read of any array
_LONGEST_ERROR = 1500

Way = Literal["input", "output"]
_WAYS: tuple[Way, ...] = ("input", "output")


class Process(Protocol):
    pid: int
    pointer_size: int
    has_wide_paths: bool  # ORTCHAR_T is wchar_t

    def read(self, address: int, size: int) -> bytes:
        """As many of the bytes as can be read, which may be none."""

    def working_folder(self) -> str | None: ...


@dataclass(eq=False)
class Call:
    process: Process
    thread: int
    library: str  # the path of the copy of ORT that is called
    function: str
    arguments: Sequence[int]  # a word for each, and perhaps more
    stack_pointer: int = 0  # the caller's; 0 if it is not known
    # The caller's stack as it was at the call. It is asked for rarely, and perhaps much later.
    stack: Callable[[], Sequence[Frame]] = tuple

    def has(self, parameter: str) -> bool:
        return parameter in described(self.function).places

    def __getitem__(self, parameter: str) -> int:
        return self.arguments[described(self.function).places[parameter]]

    def integer(self, parameter: str) -> int:
        """A C int. The rest of its word may hold anything."""
        return (self[parameter] + 2**31) % 2**32 - 2**31

    def numbers(self, address: int, count: int, size: int) -> list[int]:
        data = self.process.read(address, min(count, MOST_ITEMS) * size)
        starts = range(0, len(data) - size + 1, size)
        return [int.from_bytes(data[start : start + size], "little") for start in starts]

    def pointers(self, address: int, count: int) -> list[int]:
        return self.numbers(address, count, self.process.pointer_size)

    def pointer(self, address: int) -> int:
        return next(iter(self.pointers(address, 1)), 0)

    def text(self, address: int, most: int = 200) -> str:
        return self.process.read(address, most).partition(b"\0")[0].decode(errors="replace")

    def texts(self, address: int, count: int) -> list[str]:
        return [self.text(each) for each in self.pointers(address, count)]

    def named_values(self) -> Iterator[tuple[Way, int, int]]:
        """For each input and output of a run, the addresses of its name and of its OrtValue."""
        if not self.has("inputs"):
            return
        for way in _WAYS:
            names = self.pointers(self[f"{way}_names"], self[f"{way}_count"])
            values = self.pointers(self[f"{way}s"], self[f"{way}_count"])
            for name, value in zip(names, values, strict=False):
                yield way, name, value

    def path(self, parameter: str) -> str:
        data = self.process.read(self[parameter], 4096)
        if self.process.has_wide_paths:
            return data.decode("utf-16-le", "replace").partition("\0")[0]
        return os.fsdecode(data.partition(b"\0")[0])

    def error(self, status: int) -> str:
        """An OrtStatus is a code and then its message. This is how ORT itself prints one."""
        code = next(iter(self.numbers(status, 1, 4)), 1)
        name = STATUS_NAMES[code] if code < len(STATUS_NAMES) else "FAIL"
        text = f"[ONNXRuntimeError] : {code} : {name} : {self.text(status + 4, 8192).strip()}"
        if len(text) > _LONGEST_ERROR:  # a long error often ends with its cause
            return f"{text[: _LONGEST_ERROR - 505]} ... {text[-500:]}"
        return text
