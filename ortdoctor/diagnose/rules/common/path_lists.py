"""Variables that list folders or files, such as LD_LIBRARY_PATH and PYTHONPATH."""

from __future__ import annotations

import ntpath
import posixpath
import re

from ortdoctor.facts.snapshot.root import Snapshot


def entries_of(snapshot: Snapshot, name: str) -> list[str]:
    value = (snapshot.environment or {}).get(name)
    if snapshot.target.platform.system == "windows":
        separators = ";"
    else:
        separators = {"LD_PRELOAD": "[: ]", "LD_LIBRARY_PATH": "[:;]"}.get(name, ":")
    return re.split(separators, value) if value else []


def entries_for(snapshot: Snapshot, name: str, path: str) -> list[str]:
    """The entries that mean this path. A relative or empty one starts at the working folder."""
    wanted = _normal(snapshot, path)
    return [entry for entry in entries_of(snapshot, name) if _normal(snapshot, entry) == wanted]


def is_within(snapshot: Snapshot, path: str, folder: str) -> bool:
    return f"{_normal(snapshot, path)}/".startswith(_normal(snapshot, folder).rstrip("/") + "/")


def _normal(snapshot: Snapshot, path: str) -> str:
    here = snapshot.target.working_folder or ""
    if snapshot.target.platform.system == "windows":
        return ntpath.normpath(ntpath.join(here, path)).lower().replace("\\", "/")
    return posixpath.normpath(posixpath.join(here, path)).replace("//", "/")
