"""Waits in the user's program for it to import ORT, and only then loads the watcher.

Every Python that the program starts runs this, so it imports nothing that is not loaded already.
"""

from __future__ import annotations

import os
import sys

from .watch_notes import note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_READ_AT_START = ("LD_", "DYLD_", "PYTHON")


class ImportHook:
    def __init__(self) -> None:
        self._searching = self._watching = False
        self._first_path = list(sys.path)
        self._variables = {k: v for k, v in os.environ.items() if k.startswith(_READ_AT_START)}
        try:
            self._folder: str | None = os.getcwd()
        except OSError:  # it has been removed
            self._folder = None

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        # Another import hook may ask every finder again, this one included.
        if name != "onnxruntime" or self._searching or self._watching or self not in sys.meta_path:
            return None
        self._searching = True
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            later = finders[finders.index(self) + 1 :]
            spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in later)), None)
        finally:
            self._searching = False
        if spec is None or not hasattr(spec.loader, "__dict__"):
            self._note_import(None)
        else:
            self._watch_execution(spec.loader, spec.origin)
        return spec

    def _watch_execution(self, loader: Any, origin: str | None) -> None:
        execute: Any = getattr(loader, "exec_module", None)

        def exec_module(module: Any) -> None:
            vars(loader).pop("exec_module", None)
            is_ort = module.__name__ == "onnxruntime"  # a zip file has one loader for all
            if is_ort:
                self._note_import(origin)
            execute(module)
            if is_ort and not self._watching:
                self._watching = True
                _start_watcher(module)

        if execute and not isinstance(loader, type) and "exec_module" not in vars(loader):
            vars(loader)["exec_module"] = exec_module

    def _note_import(self, origin: str | None) -> None:
        folder = os.path.dirname(origin or "")
        if os.path.basename(folder) == "onnxruntime":
            folder = os.path.dirname(folder)
        note(
            "import",
            executable=sys.executable,
            found=origin is not None,
            added_folder=None if folder in self._first_path else folder,
            variables=self._variables,
            folder=self._folder,
        )


def _start_watcher(ort: Any) -> None:
    try:
        from .watcher import watch

        watch(ort)
    except Exception as error:
        note("incomplete", why=f"the watcher could not start: {error!r}")


def install() -> None:
    sys.meta_path.insert(0, ImportHook())
    note("python")
