"""Programs that were frozen together with their Python, as by PyInstaller."""

from __future__ import annotations

import re

from ortdoctor.diagnose.rules.program.queries import unwatched
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name

# PyInstaller unpacks a one-file program to _MEI and some characters; a folder has _internal.
_BUNDLE = re.compile(r"(.*[\\/](?:_MEI\w+|_internal))[\\/](.*)")


def bundling_fixes(snapshot: Snapshot, path: str | None) -> list[Fix]:
    """For a data file that a frozen program does not find. Empty for any other program."""
    if snapshot.program is None or path is None or not _is_pyinstaller(snapshot):
        return []
    if not any("NO_SUCHFILE" in line for line in snapshot.program.printed or ()):
        return []
    inside = _BUNDLE.fullmatch(path)
    relative = inside[2] if inside else base_name(path)
    folder = relative[: -len(base_name(relative))].rstrip("/\\") or "."
    summary = "PyInstaller bundles no data file unless it is told to: build again with --add-data"
    if not inside:
        summary += ", and open the file relative to __file__"
    return [Fix(summary, code=f"--add-data {f'PATH/TO/{base_name(path)}:{folder}'!r}")]


def _is_pyinstaller(snapshot: Snapshot) -> bool:
    assert snapshot.program is not None
    libraries = (path for each in unwatched(snapshot.program) for path in each.libraries or ())
    return any("pybind11_state" in path and _BUNDLE.fullmatch(path) for path in libraries)
