"""The Python stacks of a 64-bit CPython, read from its memory.

Nothing runs in the process, so this works while native code holds the GIL. Its frames may change
under the reader, which then gives those that it has.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ortdoctor.facts.snapshot.process import PythonFrame
from ortdoctor.system.linux.process.line_tables import line_at
from ortdoctor.system.linux.process.memory import Memory, Unreadable

MOST_FRAMES, MOST_THREADS = 40, 4096
_LONGEST_NAME = 1000
_INTERPRETER_FILE = re.compile(r"(?:lib)?python3\.(\d+)(?:\.so.*)?")


class _Layout(NamedTuple):
    """Offsets in CPython's structures, as `offsetof` gives them on each release's headers."""

    interpreter: int  # in _PyRuntimeState
    threads: int  # in PyInterpreterState
    thread_id: int  # in PyThreadState
    frame: int
    through: int | None  # in the _PyCFrame, where `frame` points to one
    previous: int  # in a frame
    code: int
    instruction: int
    file: int  # in PyCodeObject; the function's name follows it
    first_line: int
    line_table: int
    bytecode: int | None  # None where `instruction` is an index and no pointer
    ascii_text: int  # in a str
    other_text: int


_LAYOUTS = {
    8: _Layout(32, 8, 176, 24, None, 24, 32, 104, 104, 40, 120, None, 48, 72),
    9: _Layout(32, 8, 176, 24, None, 24, 32, 104, 104, 40, 120, None, 48, 72),
    10: _Layout(32, 8, 176, 24, None, 24, 32, 96, 104, 40, 120, None, 48, 72),
    11: _Layout(40, 16, 152, 56, 8, 48, 32, 56, 112, 72, 136, 184, 48, 72),
    12: _Layout(40, 72, 136, 56, 0, 8, 0, 56, 112, 68, 136, 192, 40, 56),
    13: _Layout(0, 0, 152, 72, None, 8, 0, 56, 112, 68, 136, 200, 40, 56),
    14: _Layout(0, 0, 152, 72, None, 8, 0, 56, 112, 68, 136, 208, 40, 56),
}
# From 3.13 the first two offsets move between patch releases, and _PyRuntime begins with them.
_DEBUG_OFFSETS = "<8s8xQ16xQ24xQ"
_NEXT_THREAD = 8
_TYPE, _TYPE_NAME, _LENGTH, _TEXT_STATE, _BYTES = 8, 24, 16, 32, 32
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}


class PythonReader:
    def __init__(self, memory: Memory, runtime: int, minor: int) -> None:
        self._memory, self._runtime, self._minor = memory, runtime, minor
        self._layout = _LAYOUTS[minor]
        if minor >= 13:
            cookie, free_threaded, interpreter, threads = memory.unpack(_DEBUG_OFFSETS, runtime)
            if cookie != b"xdebugpy" or free_threaded:
                raise Unreadable
            self._layout = self._layout._replace(interpreter=interpreter, threads=threads)

    def threads(self) -> dict[int, int]:
        """The address of each thread's state, by its pthread_t."""
        word, found = self._memory.word, dict[int, int]()
        with suppress(Unreadable):
            state = word(word(self._runtime + self._layout.interpreter) + self._layout.threads)
            for _ in range(MOST_THREADS):
                if not state:
                    break
                found[word(state + self._layout.thread_id)] = state
                state = word(state + _NEXT_THREAD)
        return found

    def stack(self, state: int) -> tuple[PythonFrame, ...]:
        frames = []
        with suppress(Unreadable):
            for frame in self._frames(state):
                frames.append(frame)
        return tuple(frames)

    def _frames(self, state: int) -> Iterator[PythonFrame]:
        word, layout = self._memory.word, self._layout
        frame = word(state + layout.frame)
        if layout.through is not None:
            frame = word(frame + layout.through)
        for _ in range(MOST_FRAMES):
            if not frame:
                return
            code = word(frame + layout.code) & ~3  # 3.14 keeps flags in the low bits
            # The interpreter puts frames of its own where C calls into Python.
            if code and self._memory.read(word(word(code + _TYPE) + _TYPE_NAME), 5) == b"code\0":
                file = self._text(word(code + layout.file))
                function = self._text(word(code + layout.file + 8))
                if file != "<shim>":
                    yield PythonFrame(file, function, self._line(frame, code))
            frame = word(frame + layout.previous)

    def _line(self, frame: int, code: int) -> int | None:
        memory, layout = self._memory, self._layout
        if layout.bytecode is None:
            (offset,) = memory.unpack("<i", frame + layout.instruction)
            offset *= 2 if self._minor == 10 else 1
        else:
            offset = memory.word(frame + layout.instruction) - code - layout.bytecode
        (first,) = memory.unpack("<i", code + layout.first_line)
        table = memory.word(code + layout.line_table)
        data = memory.read(table + _BYTES, min(memory.word(table + _LENGTH), 1 << 20))
        return line_at(self._minor, data, first, max(offset, 0))

    def _text(self, address: int) -> str:
        length = self._memory.word(address + _LENGTH)
        (state,) = self._memory.unpack("B", address + _TEXT_STATE)
        width, is_compact, is_ascii = state >> 2 & 7, state & 0x20, state & 0x40
        if length > _LONGEST_NAME or width not in _ENCODINGS or not is_compact:
            raise Unreadable
        start = self._layout.ascii_text if is_ascii else self._layout.other_text
        data = self._memory.read(address + start, length * width)
        return data.decode(_ENCODINGS[width], "replace")


def python_reader(memory: Memory) -> PythonReader | None:
    """None unless the process holds a CPython of a known release."""
    for path, start in memory.mapped_files().items():
        name = _INTERPRETER_FILE.fullmatch(os.path.basename(path))
        # A virtual environment may have a copy of the interpreter that is called just python.
        is_copy = os.path.basename(path) in ("python", "python3")
        module = memory.module(start) if name or is_copy else None
        with suppress(Unreadable):
            runtime = module.address_of("_PyRuntime") if module else None
            if module is None or runtime is None:
                continue
            version = module.address_of("Py_Version")
            minor = int(name[1]) if name else None
            if version:
                minor = memory.word(version) >> 16 & 0xFF
            if minor in _LAYOUTS:
                return PythonReader(memory, runtime, minor)
    return None
