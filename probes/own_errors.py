"""Tells an exception of the probe's own making from one that says something about the target."""

from __future__ import annotations

import errno
import os
import sys
from types import FrameType

_PROBES = __name__.rpartition(".")[0] + "."
_MARK = "_comes_from_target"


class TargetCall:
    """Around a call whose errors are the target's, though it leaves no frame to show that.

    `unless` are the errors that mean that the probe made the call wrongly.
    """

    def __init__(self, unless: tuple[type[Exception], ...] = ()) -> None:
        self._unless = unless

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, self._unless):
            from_target(error)


def from_target(error: Exception) -> Exception:
    """Marks an error that the probe raises to report what it found."""
    setattr(error, _MARK, True)
    return error


def is_own(error: Exception) -> bool:
    """Whether only the probe, and the standard library on its behalf, had a hand in it."""
    if getattr(error, _MARK, False) or _is_from_surroundings(error):
        return False
    entry = error.__traceback__
    while entry:
        if not _acts_for_probe(entry.tb_frame, error):
            return False
        entry = entry.tb_next
    return True


def _is_from_surroundings(error: Exception) -> bool:
    """The limits of the process, the loader, or a module that is missing, broken or hidden."""
    if isinstance(error, (MemoryError, RecursionError)):
        return True
    if isinstance(error, ImportError):
        return not (error.name or "").startswith(_PROBES)
    if isinstance(error, SyntaxError):
        return not (error.filename or "").startswith("<ortdoctor")
    if isinstance(error, OSError):
        # The loader's errors have no number, and ctypes gives a Windows fault its NTSTATUS.
        is_fault = abs(getattr(error, "winerror", None) or 0) > 0xFFFF
        return is_fault or error.errno in (None, errno.ENOMEM)
    if isinstance(error, AttributeError) and "module '" in str(error):
        # Old releases of ORT lack much, so the backend says which of its names must be there.
        name = str(error).split("'")[1]
        if name != "onnxruntime" and not name.startswith(_PROBES):
            return not _is_standard(getattr(sys.modules.get(name), "__file__", None) or "")
    return False


def _acts_for_probe(frame: FrameType, error: Exception) -> bool:
    module = str(frame.f_globals.get("__name__"))
    if module.startswith(_PROBES):
        return True
    if module == "ctypes" and isinstance(error, (OSError, AttributeError)):
        return False  # a library does not load, or lacks a symbol
    is_being_imported = frame.f_code.co_name == "<module>"
    return not is_being_imported and _is_standard(frame.f_code.co_filename)


def _is_standard(path: str) -> bool:
    folder = os.path.dirname(getattr(os, "__file__", "")) + os.sep
    is_inside = path.startswith(folder) and "-packages" not in path[len(folder) :]
    return is_inside or path.startswith("<frozen ")
