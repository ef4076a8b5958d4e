"""A ._pth file, which gives a Python for Windows all of its sys.path."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from ortdoctor.system.files import Files


class PathFile(NamedTuple):
    path: str
    folders: Sequence[str]
    imports_site: bool


def read_path_file(files: Files, executable: str, version: str | None) -> PathFile | None:
    """One that is named for Python's DLL comes before one that is named for the program."""
    if not executable.lower().endswith(".exe"):
        return None
    home = os.path.dirname(executable)
    library = "python" + "".join((version or "").split(".")[:2])
    paths = (os.path.join(home, library + "._pth"), executable[: -len(".exe")] + "._pth")
    path = next(filter(files.is_file, paths), None)
    if path is None:
        return None
    lines = [line.partition("#")[0].strip() for line in files.read_text(path).splitlines()]
    entries = (line for line in lines if line and not line.startswith("import "))
    folders = [os.path.normpath(os.path.join(home, x.replace("\\", os.sep))) for x in entries]
    return PathFile(path, folders, "import site" in lines)
