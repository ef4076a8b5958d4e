"""The first code to run in a child: makes the sources it was sent importable, and calls `main`.

Nothing of the probes can be imported until `start` has installed the importer.
"""

from __future__ import annotations

import importlib.util
import marshal
import os
import sys
from contextlib import suppress
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, Mapping

PACKAGE = __name__.rpartition(".")[0]
TRACEBACK_LIMIT = 8000


class SourceImporter:
    def __init__(self, sources: Mapping[str, str], bytecode: Mapping[str, bytes]) -> None:
        self._bytecode = bytecode
        self._sources = {f"{PACKAGE}.{name}": source for name, source in sources.items()}
        self._sources[PACKAGE] = ""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        if name not in self._sources:
            return None
        return ModuleSpec(name, loader, is_package=name == PACKAGE)

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__.rpartition(".")[2]
        if name in self._bytecode:
            code = marshal.loads(self._bytecode[name])
        else:
            source = self._sources[module.__name__]
            code = compile(source, f"<ortdoctor {name}>", "exec", dont_inherit=True)
        exec(code, vars(module))


def use_working_folder() -> None:
    """Puts the working folder first on `sys.path`, as the user's own script has it."""
    if sys.flags.isolated or getattr(sys.flags, "safe_path", False):
        return
    # NumPy and the C API probe need it later, when a file of that name could hide it.
    with suppress(ImportError):
        import ctypes  # noqa: F401
    sys.path.insert(0, "")


def start(order: Mapping[str, Any]) -> None:
    bytecode = order["bytecode"].get(importlib.util.MAGIC_NUMBER, {})
    sys.meta_path.insert(0, SourceImporter(order["sources"], bytecode))
    importlib.import_module(PACKAGE).bootstrap = sys.modules[__name__]  # type: ignore[attr-defined]
    sys.path.extend(order["import_paths"])
    # The loader has read it, and programs that the probe starts are not to be traced.
    os.environ.pop("LD_DEBUG", None)
    _forbid_core_files()

    import json

    from . import events
    from .own_errors import is_own

    events.connect(_open_channel(order["channel"]))
    events.emit("started", pid=os.getpid())
    try:
        if order["handle_faults"]:
            importlib.import_module(".faults", PACKAGE).install()
        importlib.import_module("." + order["module"], PACKAGE).main(json.loads(order["request"]))
    except Exception as error:
        events.emit("raised", stage=events.current_stage, own=is_own(error), **_describe(error))
    events.stage("exit")
    events.emit("done")


def _open_channel(number: int) -> int:
    if sys.platform == "win32":
        import msvcrt

        os.set_handle_inheritable(number, False)
        return msvcrt.open_osfhandle(number, os.O_WRONLY | os.O_BINARY | os.O_NOINHERIT)
    os.set_inheritable(number, False)
    return number


def _forbid_core_files() -> None:
    """On Linux the doctor has set the limit from outside, which covers start-up too."""
    if sys.platform != "win32" and not sys.platform.startswith("linux"):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _describe(error: Exception) -> dict[str, str]:
    sys.path[:] = [entry for entry in sys.path if entry]
    import traceback

    return {
        "type": type(error).__name__,
        "message": str(error),
        "traceback": traceback.format_exc()[-TRACEBACK_LIMIT:],
    }
