"""Reads the C++ exception over which a thread has aborted. No code of the program's is run.

The layout is that of the Itanium C++ ABI, section 2.2, as libstdc++ and libc++abi have it on 64-bit
machines: a header that ends in an _Unwind_Exception, and then the object that was thrown.
"""

from __future__ import annotations

import re
import struct
import sys
from collections.abc import Sequence
from contextlib import closing, suppress

from ortdoctor.system.binaries.demangle import readable_name
from ortdoctor.system.linux.process.interrupted import top_of_stack
from ortdoctor.system.linux.process.memory import Memory, Unreadable

if sys.platform == "win32":
    raise ImportError("not for Windows")

# For each runtime's mark, how far before it the count of references lies.
_COUNT_BEFORE_MARK = {b"\0++CCUNG": 96, b"\0++CGNLC": 88}
_TYPE_BEFORE_MARK, _HANDLERS_BEFORE_MARK, _OBJECT_AFTER_MARK = 80, 40, 32
# The runtime's frames hold a pointer to the mark, to the header or to the object.
_DISTANCES_TO_MARK = (0, 80, 96, -_OBJECT_AFTER_MARK)
_STACK_SEARCHED = 4096
_MOST_REFERENCES = 100
_LONGEST_TEXT = 1500
# x86-64 for a what() that returns one of the object's fields, with or without a frame.
_RETURNS_FIELD = re.compile(
    rb"(?:\xf3\x0f\x1e\xfa)?(?:\x55\x48\x89\xe5)?\x48\x8b(?:\x47(.)|\x87(....))\x5d?\xc3", re.DOTALL
)
_FIRST_FIELD = 8  # where std::runtime_error and Ort::Exception keep their text


def exception_in_flight(thread: int, registers: Sequence[int]) -> tuple[str, str | None] | None:
    """The C++ exception's type, and its what() if that can be read."""
    with suppress(OSError), closing(Memory(thread)) as memory:
        return exception_in(memory, registers)
    return None


def exception_in(memory: Memory, registers: Sequence[int]) -> tuple[str, str | None] | None:
    with suppress(Unreadable):
        stack = top_of_stack(memory, registers, _STACK_SEARCHED)
        words = struct.unpack_from(f"<{len(stack) // 8}Q", stack)
        for word in dict.fromkeys((*registers, *words)):
            if not memory.region(word):
                continue
            for distance in _DISTANCES_TO_MARK:
                with suppress(Unreadable):
                    if _is_being_handled(memory, word + distance):
                        return _describe(memory, word + distance)
    return None


def _is_being_handled(memory: Memory, mark: int) -> bool:
    """One that was freed keeps its mark, but the allocator has overwritten its count."""
    count_before = _COUNT_BEFORE_MARK.get(memory.read(mark, 8))
    if count_before is None:
        return False
    (references,) = memory.unpack("<I", mark - count_before)
    (handlers,) = memory.unpack("<i", mark - _HANDLERS_BEFORE_MARK)
    return bool(handlers and 0 < references < _MOST_REFERENCES)


def _describe(memory: Memory, mark: int) -> tuple[str, str | None]:
    type_info = memory.word(mark - _TYPE_BEFORE_MARK)
    mangled = _text(memory, memory.word(type_info + 8))
    if mangled is None:
        raise Unreadable
    mangled = mangled.removeprefix("*")  # which marks a type that is local to its file
    kind = readable_name(f"_Z{mangled}").removeprefix("_Z")
    with suppress(Unreadable):
        return kind, _what(memory, mark + _OBJECT_AFTER_MARK)
    return kind, None


def _what(memory: Memory, thrown: int) -> str | None:
    method = memory.word(memory.word(thrown) + 16)  # it follows the two destructors
    code = _RETURNS_FIELD.match(memory.read(method, 20))
    offset = int.from_bytes(code[1] or code[2], "little") if code else _FIRST_FIELD
    return _text(memory, memory.word(thrown + offset))


def _text(memory: Memory, address: int) -> str | None:
    text = memory.read(address, _LONGEST_TEXT).partition(b"\0")[0].decode("utf-8", "replace")
    is_text = "".join(text.split()).isprintable() and "\ufffd" not in text[:8]
    return text if text and is_text else None
