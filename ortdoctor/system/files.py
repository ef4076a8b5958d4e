"""The target's view of a file system: this machine's, or an unpacked image's."""

from __future__ import annotations

import os
import re
import stat
import sys
from dataclasses import replace

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.system.binaries import open_regular, read_binary

if sys.platform == "win32":
    from ortdoctor.system.binaries.windows_alias import alias_target, is_alias

_ROOT_OF_PROCESS = re.compile(r"/proc/\d+/root/?")
_INVALID_NAME = 123  # on Windows, such as a PATH entry in quotes
_MOST_LINKS = 40  # Linux gives up on a path after as many


class Files:
    """With a root, paths are spelt as inside the image, and nothing outside it is read.

    No method raises or blocks. A subclass with other paths overrides `host_path` and `realpath`,
    or only `entry_name` if all that differs is how a name is matched.
    """

    def __init__(self, root: str | None = None, working_folder: str | None = None) -> None:
        self.working_folder = working_folder  # the target's, where that is not ours
        # The link to a container's root reads as "/", and leads there only as it stands.
        is_of_process = root is not None and _ROOT_OF_PROCESS.fullmatch(root)
        self.root = root if root is None or is_of_process else os.path.realpath(root)
        self.unreadable: dict[str, str] = {}  # folders that could not be listed, and why
        self._binaries: dict[str, Binary] = {}
        self._mounts: dict[str, str] = {}  # folders that stand in for files, by their host paths

    def mount(self, path: str, host_folder: str) -> None:
        """In a root, shows that folder where the file is, as if an archive were a folder."""
        self._mounts[self.host_path(path)] = host_folder

    def host_path(self, path: str) -> str:
        """Where to open it. In a root no link is left in it; a loop of links gives ""."""
        if self.root is None:
            return path
        parts = self._resolve(self.root, path)
        return "" if parts is None else self._on_host(self.root, parts)

    def realpath(self, path: str) -> str:
        if self.root is None:
            try:
                if sys.platform == "win32" and "windowsapps" in path.lower():
                    path = alias_target(path) if is_alias(os.stat(path)) else path
                return os.path.realpath(path)
            except (OSError, ValueError):
                return path
        parts = self._resolve(self.root, path)
        return path if parts is None else "/" + "/".join(parts)

    def entry_name(self, host_folder: str, name: str) -> str:
        """The entry of a folder in the root that `name` means."""
        return name

    def _on_host(self, root: str, parts: list[str]) -> str:
        path = os.path.join(root, *parts)
        for file, folder in self._mounts.items():
            if (path + os.sep).startswith(file + os.sep):
                return folder + path[len(file) :]
        return path

    def _resolve(self, root: str, path: str) -> list[str] | None:
        """The parts of the real path, as the kernel would walk it after chroot."""
        done: list[str] = []
        ahead = path.split("/")[::-1]
        links = 0
        while ahead:
            name = ahead.pop()
            if name in ("", "."):
                continue
            if name == "..":
                del done[-1:]
                continue
            if os.path.basename(name) != name:  # on Windows, a backslash or a drive
                return None
            name = self.entry_name(self._on_host(root, done), name)
            entry = self._on_host(root, [*done, name])
            try:
                mode = os.lstat(entry).st_mode
                target = os.readlink(entry) if stat.S_ISLNK(mode) else None
            except (OSError, ValueError):
                mode, target = 0, None
            if target is not None:
                links += 1
                if links > _MOST_LINKS:
                    return None
                if target.startswith("/"):
                    done.clear()
                ahead.extend(target.replace(os.sep, "/").split("/")[::-1])
            elif stat.S_ISDIR(mode) or not ahead:
                done.append(name)
            else:
                # Nothing lies beyond this part, and ".." must not lead back out of it.
                rest = [name, *(part for part in reversed(ahead) if part not in ("", "."))]
                plain = all(part != ".." and os.path.basename(part) == part for part in rest)
                return done + rest if plain else None
        return done

    def stat(self, path: str) -> os.stat_result | None:
        """The status of the file that the path leads to."""
        try:
            return os.stat(self.host_path(path))
        except (OSError, ValueError):
            return None

    def link_target(self, path: str) -> str | None:
        """What a symbolic link holds, which may be another link."""
        folder = self.host_path(os.path.dirname(path))
        try:
            return os.readlink(os.path.join(folder, os.path.basename(path)))
        except (OSError, ValueError):
            return None

    def is_file(self, path: str) -> bool:
        return self.size(path) is not None

    def is_dir(self, path: str) -> bool:
        status = self.stat(path)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def size(self, path: str) -> int | None:
        """None for anything but a regular file."""
        status = self.stat(path)
        return status.st_size if status and stat.S_ISREG(status.st_mode) else None

    def listdir(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(self.host_path(path)))
        except (FileNotFoundError, NotADirectoryError, ValueError):
            return []
        except OSError as error:
            if getattr(error, "winerror", None) != _INVALID_NAME:
                self.unreadable[path] = error.strerror or str(error)
            return []

    def read_bytes(self, path: str, limit: int) -> bytes | None:
        """The first `limit` bytes of a regular file."""
        try:
            with open_regular(self.host_path(path)) as stream:
                # Python allocates whatever is asked for; files in /proc claim to be empty.
                size = os.fstat(stream.fileno()).st_size
                return stream.read(min(limit, max(size, 1 << 20)))
        except OSError:
            return None

    def read_text(self, path: str, limit: int = 1 << 20) -> str:
        """Empty if the file cannot be read."""
        return (self.read_bytes(path, limit) or b"").decode("utf-8-sig", "surrogateescape")

    def expand(self, pattern: str) -> list[str]:
        """The paths that exist, where `*` in the pattern stands for any part of one name."""
        if "*" not in pattern:
            return [pattern] if self.stat(pattern) else []
        parent, last = os.path.split(pattern.rstrip("/"))
        before, star, after = last.partition("*")
        found: list[str] = []
        folders = self.expand(parent) if "*" in parent else [parent]
        for folder in folders:
            names = [last]
            if star and not self.stat(os.path.join(folder, last)):  # a name may hold a star
                listed = self.listdir(folder)
                names = [x for x in listed if x.startswith(before) and x.endswith(after)]
            found += filter(self.stat, (os.path.join(folder, name) for name in names))
        return found

    def binary(self, path: str) -> Binary:
        """Each real file is read once, whatever it is called."""
        real = self.realpath(path)
        if self.stat(path) is None:  # "absent/../file" has a real path, but cannot be opened
            return replace(read_binary(self.host_path(path)), path=path)
        if real not in self._binaries:
            self._binaries[real] = read_binary(self.host_path(path))
        return replace(self._binaries[real], path=path)
