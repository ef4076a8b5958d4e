"""A model of a process under musl's loader. It reads files and executes nothing.

musl has no cache and no symbol versions, pays no heed to sonames, and treats RPATH and RUNPATH
alike. It takes the first file of the right name, even one that it cannot use.
"""

from __future__ import annotations

import copy
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import musl_interpreter, musl_machine
from ortdoctor.system.loader.links import failed

# The loader is the C library too, and answers to all of these itself.
_OWN_NAMES = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.")
_ORIGIN = re.compile(r"\$(ORIGIN|\{ORIGIN\})")
_DEFAULT_FOLDERS = "/lib:/usr/local/lib:/usr/lib"


@dataclass(frozen=True, eq=False)
class _Loaded:
    binary: Binary
    origin: str
    parent: _Loaded | None = None  # the first that needed it, whose paths it inherits


class MuslProcess:
    """`executable` may be a shared library, which then stands as the program, as under ldd."""

    def __init__(
        self, files: Files, executable: str, environment: Mapping[str, str], working_folder: str
    ) -> None:
        self._files, self._working_folder = files, working_folder
        self._library_path = environment.get("LD_LIBRARY_PATH", "")
        path = self._absolute(executable)
        binary = files.binary(path)
        origin = posixpath.dirname(files.realpath(path) if binary.is_program else path)
        self._main = _Loaded(binary, origin)
        self._interpreter = musl_interpreter(binary)
        self._by_name: dict[str, _Loaded] = {}
        self._by_file: dict[tuple[int, int], _Loaded] = {}
        self._waiting = deque([self._main])
        links = [self._libc(self._interpreter, self._main)] if binary.interpreter else []
        preloads = filter(None, re.split(r"[\s:]", environment.get("LD_PRELOAD", "")))
        links += [self._request(name, None, "preload") for name in preloads]
        self._program = self._closure(path, "program", [*links, *self._load_waiting()])

    @property
    def program(self) -> Closure:
        return self._program

    def open(self, name: str, caller: str) -> Closure:
        """dlopen searches with the program's paths, whoever calls it."""
        before = set(self._by_file.values())
        request = replace(self._request(name, self._main, "late"), needed_by=caller)
        root = request.chosen.path if request.chosen else name
        closure = self._closure(root, "preload", [request, *self._load_waiting()])
        if any(failed(link, closure) for link in closure.links):
            self._by_name = {key: each for key, each in self._by_name.items() if each in before}
            self._by_file = {key: each for key, each in self._by_file.items() if each in before}
        return closure

    def copy(self) -> MuslProcess:
        twin = copy.copy(self)
        twin._by_name, twin._by_file = dict(self._by_name), dict(self._by_file)
        twin._waiting = deque()
        return twin

    def _load_waiting(self) -> Iterator[Link]:
        while self._waiting:
            asker = self._waiting.popleft()
            for name in dict.fromkeys(asker.binary.needed):
                yield self._request(name, asker, "linked")

    def _libc(self, name: str, asker: _Loaded) -> Link:
        path = self._absolute(self._interpreter)
        if self._files.is_file(path):
            return Link(name, asker.binary.path, "found", chosen=Place(path, "interpreter"))
        folder = Place(posixpath.dirname(path), "interpreter")
        return Link(name, asker.binary.path, "missing", searched=(folder,))

    def _request(
        self, name: str, asker: _Loaded | None, kind: Literal["linked", "late", "preload"]
    ) -> Link:
        """A preload has no asker, so no binary's paths count for it."""
        if _OWN_NAMES.match(name) or name == self._interpreter:
            return replace(self._libc(name, asker or self._main), kind=kind)
        link = Link(name, (asker or self._main).binary.path, "found", kind)
        if name in self._by_name:
            return replace(link, chosen=Place(self._by_name[name].binary.path, "already loaded"))
        folders = list(dict.fromkeys(self._folders(name, asker)))
        leaf = posixpath.basename(name)
        places = [replace(folder, path=posixpath.join(folder.path, leaf)) for folder in folders]
        found: dict[tuple[int, int], Place] = {}
        for place in places:
            status = self._files.stat(place.path)
            if status and not self._files.binary(place.path).unreadable:
                found.setdefault((status.st_dev, status.st_ino), place)
        if not found:
            denied = tuple(place for place in places if self._files.stat(place.path))
            return replace(link, state="missing", skipped=denied, searched=tuple(folders))
        (identity, chosen), *others = found.items()
        binary = self._library(chosen.path)
        if self._is_foreign(binary):
            return replace(link, state="missing", skipped=(chosen,), searched=tuple(folders))
        link = replace(link, chosen=chosen, shadowed=tuple(place for _, place in others))
        if binary.damage:
            return link
        loaded = self._by_file.get(identity)
        if loaded:
            link = replace(link, chosen=Place(loaded.binary.path, "already loaded"))
        else:
            loaded = self._by_file[identity] = _Loaded(
                binary, posixpath.dirname(chosen.path), asker
            )
            self._waiting.append(loaded)
        if "/" not in name:  # it then answers to the name under which it was first opened
            self._by_name.setdefault(posixpath.basename(loaded.binary.path), loaded)
        return link

    def _folders(self, name: str, asker: _Loaded | None) -> Iterator[Place]:
        if "/" in name:
            yield Place(self._absolute(posixpath.dirname(name)), "path")
            return
        yield from self._listed(self._library_path, "LD_LIBRARY_PATH")
        while asker is not None:
            binary = asker.binary
            entries = ":".join(binary.runpath or binary.rpath)
            if "$" not in _ORIGIN.sub("", entries):  # any other token voids the whole list
                entries = _ORIGIN.sub(asker.origin.replace("\\", r"\\"), entries)
                rule = "RUNPATH" if binary.runpath else "RPATH"
                yield from self._listed(entries, rule, binary.path)
            asker = asker.parent
        prefix = posixpath.dirname(posixpath.dirname(self._interpreter))
        settings = posixpath.join(prefix, f"etc/ld-musl-{musl_machine(self._main.binary)}.path")
        listed = self._files.read_bytes(settings, 1 << 16)
        if listed is None:
            yield from self._listed(_DEFAULT_FOLDERS, "default folder")
        else:
            yield from self._listed(listed.decode(errors="surrogateescape"), settings)

    def _listed(self, entries: str, rule: str, source: str | None = None) -> Iterator[Place]:
        for entry in filter(None, re.split("[:\n]", entries)):
            yield Place(self._absolute(entry), rule, source)

    def _absolute(self, path: str) -> str:
        """Without "." and "..", unless a symlink makes that another place."""
        path = posixpath.join(self._working_folder, path)
        tidy, files = posixpath.normpath(path), self._files
        is_same = ".." not in path.split("/") or files.stat(tidy) == files.stat(path)
        return tidy if is_same else path.rstrip("/")

    def _library(self, path: str) -> Binary:
        binary = self._files.binary(path)
        if binary.format in ("pe", "macho"):
            return replace(binary, damage="not an ELF library", needed=())
        return binary

    def _is_foreign(self, binary: Binary) -> bool:
        main = self._main.binary
        return binary.bits is not None and (binary.bits, binary.machine) != (
            main.bits,
            main.machine,
        )

    def _closure(
        self, root: str, role: Literal["program", "preload"], links: list[Link]
    ) -> Closure:
        binaries = {root: self._main.binary} if role == "program" else {}
        for link in links:
            for place in filter(None, (link.chosen, *link.shadowed, *link.skipped)):
                binaries[place.path] = self._library(place.path)
        return Closure(root, role, links=tuple(links), binaries=binaries)
