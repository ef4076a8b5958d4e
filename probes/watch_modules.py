"""Notes the native modules that the program has imported, in order, for a probe to repeat."""

from __future__ import annotations

import os
import sys

from .watch_notes import note

_MOST_MODULES, _MOST_NOTES = 400, 4
_noted_at: list[int] = []  # how many modules there were


def note_native_modules() -> None:
    if len(_noted_at) >= _MOST_NOTES or len(sys.modules) in _noted_at:
        return
    _noted_at.append(len(sys.modules))
    found = []
    for name, module in list(sys.modules.items()):
        try:  # In this way a module that loads lazily is not woken.
            path = object.__getattribute__(module, "__dict__").get("__file__")
        except AttributeError:
            continue
        if type(path) is str and path.endswith((".so", ".pyd")):
            is_orts = "onnxruntime_pybind11_state" in name
            found.append(["onnxruntime" if is_orts else name, os.path.abspath(path)])
    note("modules", imports=found[:_MOST_MODULES])
