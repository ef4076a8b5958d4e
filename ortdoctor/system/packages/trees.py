"""Duplicates a tree of files, and puts one back as it was."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
import sys

_LARGE = 64 << 20
# An installer unlinks a file of its own before it writes one. Only where two packages share a
# folder may it write into a file that is there, and so through a hard link.
_SHARED_FOLDER = re.compile(r"onnxruntime|cudnn", re.IGNORECASE)


def is_inside(path: str, folder: str) -> bool:
    path, folder = os.path.normcase(path), os.path.normcase(folder)
    return path == folder or path.startswith(os.path.join(folder, ""))


def duplicate(source: str, destination: str, root: str, *, is_backup: bool = False) -> None:
    """Copies a file or folder of the environment at `root`; large files are only linked.

    A backup keeps every symbolic link as it is. In a copy to install into, none leads to a folder
    of the original.
    """
    if os.path.islink(source):
        link, real = os.readlink(source), os.path.realpath(source)
        stays = not os.path.isabs(link) and is_inside(real, os.path.realpath(root))
        is_loop = is_inside(os.path.realpath(os.path.dirname(source)), real)
        if is_backup or stays or not os.path.exists(real):
            os.symlink(link, destination, os.path.isdir(source))
        elif is_loop:
            os.symlink(os.path.relpath(real, os.path.dirname(source)), destination, True)
        elif os.path.isdir(real) or "-packages" in source:
            duplicate(real, destination, real)
        else:
            os.symlink(real, destination)
    elif os.path.isdir(source):
        os.mkdir(destination)
        for name in os.listdir(source):
            inner = os.path.join(source, name), os.path.join(destination, name)
            duplicate(*inner, root, is_backup=is_backup)
        if is_backup:
            shutil.copystat(source, destination)
    elif os.path.isfile(source):
        is_shared = _SHARED_FOLDER.search(source[len(root) :])
        # Windows cannot delete a link to a library that some process has loaded.
        if os.path.getsize(source) > _LARGE and not is_shared and sys.platform != "win32":
            with contextlib.suppress(OSError):  # another file system
                os.link(source, destination)
                return
        shutil.copy2(source, destination)


def restore(backup: str, live: str) -> None:
    """Uses the backup up. Files are renamed, so it works on a full disk too."""
    if not _is_folder(backup):
        if _is_folder(live) or not os.path.lexists(backup):
            remove(live)
        if os.path.lexists(backup) and not _is_same(backup, live):
            os.replace(backup, live)
        return
    if not _is_folder(live):
        remove(live)
        os.replace(backup, live)
        return
    kept = os.listdir(backup)
    for name in set(os.listdir(live)) - set(kept):
        remove(os.path.join(live, name))
    for name in kept:
        restore(os.path.join(backup, name), os.path.join(live, name))


def _is_folder(path: str) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _is_same(one: str, other: str) -> bool:
    """A file that was never touched stays, with its owner and its other hard links."""
    if not os.path.lexists(other):
        return False
    first, second = os.lstat(one), os.lstat(other)
    if stat.S_ISLNK(first.st_mode):
        return stat.S_ISLNK(second.st_mode) and os.readlink(one) == os.readlink(other)
    return all(
        getattr(first, name) == getattr(second, name)
        for name in ("st_size", "st_mtime_ns", "st_mode")
    )


def remove(path: str) -> None:
    if _is_folder(path):
        if not os.access(path, os.W_OK):
            os.chmod(path, stat.S_IRWXU)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)
    elif os.path.lexists(path):
        if sys.platform == "win32" and not os.path.islink(path):
            os.chmod(path, stat.S_IWRITE)
        os.unlink(path)
