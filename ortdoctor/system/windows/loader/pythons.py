"""Pythons whose DLL search is not that of python.org's."""

from __future__ import annotations

import ntpath
import os
import re

from ortdoctor.facts.catalog.windows_dlls import store_python_family
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.search import Load, SearchSettings

# conda's patch to CPython adds them as it starts, in this order.
_CONDA_FOLDERS = ("bin", "Scripts", "Library/bin", "Library/usr/bin", "Library/mingw-w64/bin")


def initial_settings(files: Files, executable: str) -> SearchSettings:
    name = ntpath.basename(executable)
    home = executable.removesuffix(name)
    if frozen := _frozen_folder(files, home):
        return SearchSettings(dll_directory=frozen)
    if not name.lower().startswith("python"):
        return SearchSettings()
    if store_python_family(executable):  # a packaged app has neither PATH nor a working folder
        return SearchSettings(default_flags=Load.DEFAULT_DIRS)
    if not files.is_dir(os.path.join(home, "conda-meta")):
        return SearchSettings()
    return SearchSettings(tuple(os.path.join(home, *each.split("/")) for each in _CONDA_FOLDERS))


def _frozen_folder(files: Files, home: str) -> str | None:
    """PyInstaller has it searched before System32. `home` is the program's folder, or ORT's."""
    folders = (
        os.path.join(home, "_internal"),
        re.sub(r"(?i)[\\/]onnxruntime[\\/]capi.$", "", home),
    )
    return next((f for f in folders if files.is_file(os.path.join(f, "base_library.zip"))), None)
