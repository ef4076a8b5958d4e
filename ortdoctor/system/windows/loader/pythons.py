"""Pythons whose DLL search is not that of python.org's."""

from __future__ import annotations

import ntpath
import os

from ortdoctor.facts.catalog.windows_dlls import store_python_family
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.search import Load, SearchSettings

# conda's patch to CPython adds them as it starts, in this order.
_CONDA_FOLDERS = ("bin", "Scripts", "Library/bin", "Library/usr/bin", "Library/mingw-w64/bin")


def initial_settings(files: Files, executable: str) -> SearchSettings:
    name = ntpath.basename(executable)
    home = executable.removesuffix(name)
    if not name.lower().startswith("python"):
        return SearchSettings()
    if store_python_family(executable):  # a packaged app has neither PATH nor a working folder
        return SearchSettings(default_flags=Load.DEFAULT_DIRS)
    if not files.is_dir(os.path.join(home, "conda-meta")):
        return SearchSettings()
    return SearchSettings(tuple(os.path.join(home, *each.split("/")) for each in _CONDA_FOLDERS))
