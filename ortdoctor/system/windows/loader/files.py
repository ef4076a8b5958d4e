"""A mounted Windows drive, seen as Windows sees it."""

from __future__ import annotations

import ntpath
import os
import re

from ortdoctor.system.files import Files


class DriveFiles(Files):
    """The root is drive C:. Names match in any case, and either slash will do.

    Its paths have the host's separator, C:/Windows on Linux, so os.path works on them.
    """

    def __init__(self, root: str) -> None:
        super().__init__(root)
        self._entries: dict[str, dict[str, str]] = {}

    def host_path(self, path: str) -> str:
        inside = _on_drive_c(path)
        return "" if inside is None else super().host_path(inside)

    def realpath(self, path: str) -> str:
        inside = _on_drive_c(path)
        return path if inside is None else "C:" + super().realpath(inside).replace("/", os.sep)

    def entry_name(self, host_folder: str, name: str) -> str:
        if host_folder not in self._entries:
            try:
                entries = sorted(os.listdir(host_folder))
            except (OSError, ValueError):
                entries = []
            self._entries[host_folder] = {entry.lower(): entry for entry in entries}
        if os.path.lexists(os.path.join(host_folder, name)):
            return name
        return self._entries[host_folder].get(name.lower(), name)


def files_for(root: str | None) -> Files:
    """The view of --root, which is a Windows drive if it holds Windows\\System32."""
    if root is not None:
        drive = DriveFiles(root)
        if drive.is_dir(r"C:\Windows\System32"):
            return drive
    return Files(root)


def _on_drive_c(path: str) -> str | None:
    # On Linux, os.path.join does not know that a drive letter starts a path afresh.
    path = re.split(r"/(?=[A-Za-z]:[\\/])", path)[-1]
    # Windows removes ".." from a path before it looks at the disk.
    drive, rest = ntpath.splitdrive(ntpath.normpath(path).removeprefix("\\\\?\\"))
    return rest.replace("\\", "/") if drive.upper() in ("", "C:") else None
