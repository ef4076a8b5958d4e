"""Notes the error that ended the program, if ORT or the loader raised it. Others are private."""

from __future__ import annotations

import os
import re
import sys
from types import FrameType
from typing import Any, Iterator

from .watch_notes import FOLDER, note
from .watch_wrap import describe_error

_LACKS_VERSION = re.compile(r"(/[^:\n]+): version `([\w.]+)' not found \(required by (/[^\n]+)\)")
_LONGEST_CHAIN = 10


def note_uncaught(ort: Any) -> None:
    """Called at exit. Python keeps what it printed a traceback for, so nothing need be hooked."""
    if hasattr(sys, "ps1"):  # at a prompt, the last error ended nothing
        return
    package = os.path.dirname(ort.__file__) + os.sep
    for error, is_cause in _chain(getattr(sys, "last_value", None)):
        frames = list(_frames(error))
        ours = [frame for frame in frames if frame.f_code.co_filename.startswith(package)]
        imported = [f.f_globals["__name__"] for f in ours if f.f_code.co_name == "<module>"]
        raised_by_ort = type(error).__module__.startswith("onnxruntime.") or (
            bool(ours) and ours[-1] is frames[-1]
        )
        if lack := _LACKS_VERSION.search(str(error)):
            note("lacks-version", path=lack[1], version=lack[2], needed_by=lack[3])
        elif is_cause and (raised_by_ort or imported):
            # pybind11 goes on to print the arguments, which are the program's data.
            text = (describe_error(error) or "").partition("Invoked with:")[0].strip()
            note("uncaught", text=text, importing=_public(imported[0]) if imported else None)
            return


def _chain(error: BaseException | None) -> Iterator[tuple[Exception, bool]]:
    """Each with whether it caused the last, as against being handled when that was raised."""
    is_cause = True
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(error, Exception):
            return
        yield error, is_cause
        is_cause = is_cause and error.__cause__ is not None
        error = error.__cause__ or error.__context__


def _frames(error: Exception) -> Iterator[FrameType]:
    entry = error.__traceback__
    while entry:
        if not entry.tb_frame.f_code.co_filename.startswith(FOLDER + os.sep):
            yield entry.tb_frame
        entry = entry.tb_next


def _public(module: str) -> str:
    """A script inside the package may be the program itself."""
    return module if module.startswith("onnxruntime") else "onnxruntime's tool"
