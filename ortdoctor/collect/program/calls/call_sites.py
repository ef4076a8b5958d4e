"""Finds the place in the program's own code from which a call was made."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.facts.snapshot.process import Frame
from ortdoctor.system.binaries.source_lines import source_lines

# ORT's C++ header, and the standard libraries' smart pointers and containers.
_WRAPPER_FUNCTION = re.compile(r"(Ort|std|core|alloc|ort|__gnu_cxx)::|_+ZZ?NK?(3Ort|St)|_ZSt|<")
_WRAPPER_FILE = re.compile(r"onnxruntime_cxx_\w+\.h|/include/c\+\+/|^/rustc/|/\.cargo/registry/")


def own_caller(stack: Sequence[Frame]) -> Frame | None:
    """Where every frame is a wrapper's, the first one."""
    for frame in stack:
        for place in _with_inlined(frame):
            if place.source:
                is_wrapper = _WRAPPER_FILE.search(place.source)
            else:
                is_wrapper = _WRAPPER_FUNCTION.match(place.symbol or "")
            if place.module and not is_wrapper:
                return place
    return next((frame for frame in stack if frame.module), None)


def _with_inlined(frame: Frame) -> Iterator[Frame]:
    lines = source_lines(frame.module, frame.offset - 1) if frame.module and frame.offset else ()
    known = [each for each in lines if each.file]
    for each in known:
        source = f"{each.file}:{each.line}" if each.line else each.file
        # The symbol has the function's class as well, but only that of the outermost.
        symbol = frame.symbol if each is known[-1] and frame.symbol else each.function
        yield replace(frame, symbol=symbol, source=source)
    if not known:
        yield frame
