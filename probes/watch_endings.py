"""Tells whether an error of ORT's ended a thread or the whole process."""

from __future__ import annotations

import atexit
import os
import re
import sys
import threading
from types import FunctionType
from typing import Any, Iterator

from .watch_errors import (
    error_log,
    frames_of,
    is_in_ort,
    note_version_lack,
    packages,
    raised_by_ort,
)
from .watch_notes import guarded, note, write_last_notes

_LONGEST_CHAIN = 20
_LACKS_NAME = re.compile(r"(partially initialized )?module 'onnxruntime[.']")
# Python itself raises these, so no frame of ORT's is in the traceback.
_MISUSES_OBJECT = re.compile(
    r"(cannot|can't) pickle '?onnxruntime\.|'InferenceSession' object "
    r"|\w*\(\): incompatible \w+ arguments.*\n.*onnxruntime_pybind11_state"
)
_NO_KEYWORD = re.compile(r"(\w+)\(\) got an unexpected keyword argument")
_exit_has_begun = False


class Witness:
    """Sees where an error is let go of. Python has no hook for SystemExit, which may carry one.

    A wrapper keeps this in a local variable, so it lives for as long as the error's traceback.
    """

    def __init__(self, key: str | None) -> None:
        self._key = key
        self._pid = os.getpid()

    def __del__(self) -> None:
        try:
            if self._key and self._pid == os.getpid() and _is_ending(sys._getframe().f_back):
                note("fatal", error=self._key)
        except Exception:  # the interpreter is being taken apart
            pass


def _is_ending(frame: Any) -> bool:
    if _exit_has_begun or hasattr(sys, "ps1"):
        return False
    if frame is None:  # none of the program's code is running any more
        return threading.get_ident() == threading.main_thread().ident
    place = frame.f_globals.get("__name__"), frame.f_code.co_name
    return place == ("multiprocessing.process", "_bootstrap")


def install() -> None:
    earlier = threading.excepthook

    def excepthook(arguments: Any) -> Any:
        guarded(_note_ending, arguments.exc_value, False)
        return earlier(arguments)

    threading.excepthook = excepthook
    atexit.register(guarded, _at_exit)


def _at_exit() -> None:
    """Python keeps what it printed a traceback for, so nothing need be hooked."""
    global _exit_has_begun
    _exit_has_begun = True
    if not hasattr(sys, "ps1"):  # at a prompt, the last error ended nothing
        _note_ending(getattr(sys, "last_value", None), True)
    write_last_notes()


def _note_ending(last: BaseException | None, is_fatal: bool) -> None:
    for error in _chain(last):
        if is_fatal and packages:
            note_version_lack(str(error))
        key = error_log().key_of(error) or _note_if_orts(error, is_fatal)
        if key:
            if is_fatal:
                note("fatal", error=key)
            return


def _note_if_orts(error: BaseException, is_fatal: bool) -> str | None:
    if not isinstance(error, Exception):
        return None
    ours = filter(is_in_ort, frames_of(error))
    imported = [frame.f_globals["__name__"] for frame in ours if frame.f_code.co_name == "<module>"]
    # A script inside the package may be the program itself.
    if imported and imported[0] == "__main__":
        return error_log().add(error, "import", importing="onnxruntime's tool")
    if imported:
        return error_log().add(error, "import", importing=imported[0])
    if isinstance(error, ImportError) and (error.name or "").split(".")[0] == "onnxruntime":
        return error_log().add(error, "import", importing=error.name) if is_fatal else None
    if _refused_keyword(error):
        return error_log().add(error, "other", refuses_keyword=True)
    lacks_name = isinstance(error, AttributeError) and _LACKS_NAME.match(str(error))
    misuses = isinstance(error, (TypeError, AttributeError)) and _MISUSES_OBJECT.match(str(error))
    is_orts = lacks_name or misuses or raised_by_ort(error)
    return error_log().add(error, "other") if is_orts else None


def _refused_keyword(error: Exception) -> bool:
    """Whether the function that it names is one that the caller imported from ORT."""
    match, frames = _NO_KEYWORD.match(str(error)), list(frames_of(error))
    if not (isinstance(error, TypeError) and match and frames):
        return False
    function = frames[-1].f_globals.get(match[1])
    return isinstance(function, FunctionType) and function.__code__.co_filename.startswith(
        tuple(packages)
    )


def _chain(last: BaseException | None) -> Iterator[BaseException]:
    """The error, those that were being handled when it was raised, and those of its group."""
    waiting: list[Any] = [last]
    for _ in range(_LONGEST_CHAIN):
        error = waiting.pop(0) if waiting else None
        if not isinstance(error, BaseException):
            return
        yield error
        if "BaseExceptionGroup" in (each.__name__ for each in type(error).__mro__):
            waiting += getattr(error, "exceptions", ())
        earlier = error.__cause__ or error.__context__
        if earlier is not None:
            waiting.append(earlier)
