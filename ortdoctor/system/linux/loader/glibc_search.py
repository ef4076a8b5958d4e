"""Where glibc looks for one library, in which order, and what it makes of each file there."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ortdoctor.facts.snapshot.linking import Binary, Place
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.glibc_build import glibc_build
from ortdoctor.system.linux.loader.glibc_hwcaps import Hwcaps
from ortdoctor.system.linux.loader.ldcache import LARGEST_CACHE, LdCache
from ortdoctor.system.linux.loader.privileges import raised_privileges

_TOKEN = re.compile(r"\$(?:(ORIGIN|LIB|PLATFORM)(?![A-Za-z0-9_])|\{(ORIGIN|LIB|PLATFORM)\})")
_CACHE = "ld.so.cache"

Identity = tuple[int, int]  # device and inode


@dataclass(frozen=True, eq=False)
class Loaded:
    """A binary in the process."""

    binary: Binary
    origin: str
    # Whose RPATH it inherits: the first that needed it. What dlopen is asked for has none.
    parent: Loaded | None = None


@dataclass
class Outcome:
    usable: list[Place] = field(default_factory=list)  # distinct files; the loader takes the first
    skipped: list[Place] = field(default_factory=list)
    searched: list[Place] = field(default_factory=list)


class _Folders:
    """One list of folders. Each is listed once, so a long list costs little per library."""

    def __init__(self, places: Sequence[Place], search: Search) -> None:
        self.places = places
        self._listings = [
            (place, folder, names)
            for place in places
            for folder, names in search.listings(place.path)
        ]

    def candidates(self, name: str, files: Files) -> Iterator[Place]:
        for place, folder, names in self._listings:
            # A folder that cannot be listed may still be entered.
            if name in names if names is not None else files.stat(f"{folder}/{name}"):
                yield Place(posixpath.join(folder, name), place.rule, place.source)


class Search:
    """All that does not change as libraries are loaded, so twins of a process share it."""

    def __init__(
        self, files: Files, executable: str, environment: Mapping[str, str], working_folder: str
    ) -> None:
        self.files = files
        self._working_folder = working_folder
        self._binaries: dict[str, Binary] = {}
        self._identities: dict[str, Identity | None] = {}
        self._names: dict[str, frozenset[str] | None] = {}
        self._lists: dict[tuple[str, str | None], _Folders] = {}
        path = self.absolute(executable)
        binary = files.binary(path)
        # The kernel resolves a program's symlinks; nobody resolves a library's.
        origin = posixpath.dirname(files.realpath(path) if binary.is_program else path)
        self.main = Loaded(binary, origin)
        self.is_secure = raised_privileges(files, path) is not None
        self._library_path = "" if self.is_secure else environment.get("LD_LIBRARY_PATH", "")
        self.build = glibc_build(files, binary)
        self._hwcaps = Hwcaps(binary.machine, self.build.version)

    def absolute(self, path: str) -> str:
        """Without "." and "..", unless a symlink makes that another place."""
        path = posixpath.join(self._working_folder, path)
        tidy = posixpath.normpath(path).replace("//", "/")
        if ".." not in path.split("/") or self.identity(tidy) == self.identity(path):
            return tidy
        return path.rstrip("/")

    def expand(self, text: str, owner: Loaded) -> str:
        def value(token: re.Match[str]) -> str:
            name = token[1] or token[2]
            if name == "PLATFORM":
                return self._hwcaps.platform
            return owner.origin if name == "ORIGIN" else self.build.lib

        return _TOKEN.sub(value, text)

    def identity(self, path: str) -> Identity | None:
        if path not in self._identities:
            status = self.files.stat(path)
            self._identities[path] = status and (status.st_dev, status.st_ino)
        return self._identities[path]

    def library(self, path: str) -> Binary:
        """A sound file that glibc refuses as a library counts as damaged."""
        if path not in self._binaries:
            binary = self.files.binary(path)
            if binary.format == "pe":
                binary = replace(binary, damage="a Windows file, not an ELF library", needed=())
            elif binary.format == "macho":
                binary = replace(binary, damage="a macOS file, not an ELF library", needed=())
            elif binary.is_program and self.build.version >= (2, 30):  # earlier ones load a PIE
                refusal = None if path == self.build.interpreter else "a program, not a library"
                binary = replace(binary, damage=binary.damage or refusal)
            self._binaries[path] = binary
        return self._binaries[path]

    def find(self, name: str, asker: Loaded) -> Outcome:
        """Goes on past the winner, to learn what it shadows."""
        outcome = Outcome()
        seen: set[Identity | str] = set()
        for place in self._candidates(name, asker, outcome):
            identity = self.identity(place.path) or self.files.realpath(place.path)
            if identity in seen:
                continue
            seen.add(identity)
            if not self._passed_over(self.library(place.path)):
                outcome.usable.append(place)
            elif not outcome.usable:
                outcome.skipped.append(place)
        return outcome

    def _passed_over(self, binary: Binary) -> bool:
        """Any other bad file ends the search with an error."""
        main = self.main.binary
        if binary.format != "elf" or binary.bits is None or main.bits is None:
            return binary.unreadable is not None
        return (binary.bits, binary.machine) != (main.bits, main.machine)

    def _candidates(self, name: str, asker: Loaded, outcome: Outcome) -> Iterator[Place]:
        if "/" in name:
            path = self.absolute(name)
            outcome.searched.append(Place(posixpath.dirname(path), "path"))
            if self.identity(path):
                yield Place(path, "path")
            return
        for folders in self._before_cache(asker):
            outcome.searched.extend(folders.places)
            yield from folders.candidates(name, self.files)
        outcome.searched.append(Place(self.build.cache_path, _CACHE))
        defaults = self.build.default_folders
        barred = tuple(f"{path}/" for path in defaults) if asker.binary.no_default_folders else ()
        cached = self._cache.lookup(name, self.main.binary.machine, self._hwcaps)
        for rank, path in enumerate(cached):
            # If its best entry fails, the loader does not try the next.
            if (rank == 0 or outcome.usable) and not path.startswith(barred):
                yield Place(path, _CACHE)
        if not barred:
            folders = self._folders("default folder", defaults, None)
            outcome.searched.extend(folders.places)
            yield from folders.candidates(name, self.files)

    def _before_cache(self, asker: Loaded) -> Iterator[_Folders]:
        if not asker.binary.runpath:
            # A library that stands as the program lends its RPATH only to what it links.
            program = [self.main] if self.main.binary.is_program else []
            for owner in dict.fromkeys((*_lineage(asker), *program)):
                if owner.binary.rpath and not owner.binary.runpath:
                    yield self._folders("RPATH", owner.binary.rpath, owner)
        yield self._from_environment
        if asker.binary.runpath:
            yield self._folders("RUNPATH", asker.binary.runpath, asker)

    @cached_property
    def _from_environment(self) -> _Folders:
        return self._folders("LD_LIBRARY_PATH", re.split("[:;]", self._library_path), None)

    @cached_property
    def _cache(self) -> LdCache:
        return LdCache(self.files.read_bytes(self.build.cache_path, LARGEST_CACHE) or b"")

    def _folders(self, rule: str, entries: Sequence[str], owner: Loaded | None) -> _Folders:
        source = owner.binary.path if owner else None
        if (rule, source) not in self._lists:
            # An empty entry is the working folder, but an empty list is no folder at all.
            wanted = () if list(entries) == [""] else entries
            if self.is_secure and owner is self.main:
                wanted = list(filter(self._is_trusted, wanted))
            paths = (self.absolute(self.expand(entry, owner or self.main)) for entry in wanted)
            places = [Place(path, rule, source) for path in dict.fromkeys(paths)]
            self._lists[rule, source] = _Folders(places, self)
        return self._lists[rule, source]

    def _is_trusted(self, entry: str) -> bool:
        """A privileged program's $ORIGIN counts only where it leads into the system's folders."""
        path = posixpath.normpath(self.expand(entry, self.main)) + "/"
        trusted = tuple(f"{folder}/" for folder in self.build.default_folders)
        return "ORIGIN" not in entry or path.startswith(trusted)

    def listings(self, folder: str) -> Iterator[tuple[str, frozenset[str] | None]]:
        """The folder's hwcaps subfolders and then itself, without those that hold nothing."""
        names = self._listing(folder)
        if names is not None and not names:
            return
        for subfolder in self._hwcaps.subfolders:
            if names is None or subfolder.partition("/")[0] in names:
                path = posixpath.join(folder, subfolder)
                if self.files.is_dir(path):
                    yield path, self._listing(path)
        yield folder, names

    def _listing(self, folder: str) -> frozenset[str] | None:
        if folder not in self._names:
            names = frozenset(self.files.listdir(folder))
            self._names[folder] = None if folder in self.files.unreadable else names
        return self._names[folder]


def _lineage(loaded: Loaded | None) -> Iterable[Loaded]:
    while loaded is not None:
        yield loaded
        loaded = loaded.parent
