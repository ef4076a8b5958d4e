"""The models and feeds that the watcher kept in its folder, as files that a probe can take."""

from __future__ import annotations

import ast
import zipfile
from dataclasses import replace
from pathlib import Path

from ortdoctor.collect.program.notes import Notes
from ortdoctor.facts.snapshot.program import ProgramError, WatchedSession


class Kept:
    def __init__(self, folder: Path | None, notes: Notes) -> None:
        self._folder, self._notes = folder, notes

    def model(self, session: WatchedSession) -> str | None:
        path = self._newest("model", self._keys(session))
        return str(path) if path else None

    def fed_at(self, session: WatchedSession) -> int:
        """When it was last given a feed, or 0 if that is not known."""
        path = self._newest("feed", self._keys(session))
        return path.stat().st_mtime_ns if path else 0

    def last_feed(self, session: WatchedSession) -> str | None:
        return _as_npz(self._newest("feed", self._keys(session)))

    def failed_feed(self, error: ProgramError) -> str | None:
        keys = [
            key
            for key, noted in self._notes.errors.items()
            if (noted.pid, noted.text, noted.feed) == (error.pid, error.text, error.feed)
        ]
        return _as_npz(self._newest("failed", keys))

    def _keys(self, session: WatchedSession) -> list[str]:
        """The keys of all the repeated sessions that this one stands for."""
        kind = replace(session, ran=False, count=1)
        sessions = self._notes.sessions.items()
        return [key for key, each in sessions if replace(each, ran=False, count=1) == kind]

    def _newest(self, kind: str, keys: list[str]) -> Path | None:
        paths = (self._folder / f"{kind}-{key}" for key in keys if self._folder)
        found = [path for path in paths if path.parent == self._folder and path.is_file()]
        return max(found, key=lambda path: path.stat().st_mtime_ns, default=None)


def _as_npz(kept: Path | None) -> str | None:
    if kept is None:
        return None
    path = kept.with_name(f"{kept.name}.npz")
    try:
        with kept.open("rb") as source, zipfile.ZipFile(path, "w") as archive:
            for name, dtype, shape, size in ast.literal_eval(source.readline().decode("ascii")):
                header = repr({"descr": dtype, "fortran_order": False, "shape": shape}).encode()
                start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little")
                archive.writestr(f"{name}.npy", start + header + source.read(size))
    except (OSError, ValueError, SyntaxError):
        return None
    return str(path)
