"""A model of a process under glibc's loader. It reads files and executes nothing.

Unlike the loader it goes on after a miss, so that every missing library is listed.
"""

from __future__ import annotations

import copy
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Literal

from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.glibc_search import Identity, Loaded, Search
from ortdoctor.system.loader.links import failed, missing_versions

_PRELOAD_FILE = "/etc/ld.so.preload"
_FROM_THE_KERNEL = ("linux-vdso.so.1", "linux-gate.so.1")


class GlibcProcess:
    """`executable` may be a shared library, which then stands as the program, as under ldd."""

    def __init__(
        self, files: Files, executable: str, environment: Mapping[str, str], working_folder: str
    ) -> None:
        self._search = Search(files, executable, environment, working_folder)
        self._by_name: dict[str, Loaded] = {}
        self._by_file: dict[Identity, Loaded] = {}
        self._waiting: deque[Loaded] = deque()  # loaded, but not yet their dependencies
        main = self._search.main
        self._remember(main, main.binary.path)
        self._waiting.append(main)
        links = [*self._load_interpreter(), *self._preload(environment), *self._load_waiting()]
        self._program = self._closure(main.binary.path, "program", links)

    @property
    def program(self) -> Closure:
        return self._program

    def open(self, name: str, caller: str) -> Closure:
        """As with dlopen, a load that fails leaves nothing of itself in the process."""
        before = dict(self._by_name), dict(self._by_file)
        request = self._request(name, self._caller(caller), "late")
        root = request.chosen.path if request.chosen else name
        closure = self._closure(root, "preload", [request, *self._load_waiting()])
        if any(failed(link, closure) for link in closure.links):
            self._by_name, self._by_file = before
        return closure

    def copy(self) -> GlibcProcess:
        twin = copy.copy(self)
        twin._by_name, twin._by_file = dict(self._by_name), dict(self._by_file)
        twin._waiting = deque()
        return twin

    def _caller(self, path: str) -> Loaded:
        """One that failed to load still has its own search paths."""
        path = self._search.absolute(path)
        loaded = self._loaded_from(path)
        return loaded or Loaded(self._search.files.binary(path), posixpath.dirname(path))

    def _loaded_from(self, path: str) -> Loaded | None:
        identity = self._search.identity(path)
        return self._by_file.get(identity) if identity else None

    def _remember(self, loaded: Loaded, name: str) -> None:
        for alias in filter(None, (name, loaded.binary.soname)):
            self._by_name.setdefault(alias, loaded)
        identity = self._search.identity(loaded.binary.path)
        if identity:
            self._by_file.setdefault(identity, loaded)

    def _load_interpreter(self) -> Iterator[Link]:
        search, name = self._search, self._search.build.interpreter
        if name is None:
            return
        path = search.absolute(name)
        present = search.files.is_file(path)
        if present:
            self._remember(Loaded(search.library(path), posixpath.dirname(path)), name)
        main = search.main.binary
        if not main.is_program or not main.interpreter:
            return
        if present:
            yield Link(name, main.path, "found", chosen=Place(path, "interpreter"))
        else:
            folder = Place(posixpath.dirname(path), "interpreter")
            yield Link(name, main.path, "missing", searched=(folder,))

    def _preload(self, environment: Mapping[str, str]) -> Iterator[Link]:
        listed = (self._search.files.read_bytes(_PRELOAD_FILE, 1 << 16) or b"").decode(
            errors="replace"
        )
        preloads = "" if self._search.is_secure else environment.get("LD_PRELOAD", "")
        sources = {
            "LD_PRELOAD": re.split("[ :]", preloads),
            _PRELOAD_FILE: re.split("[ \t\n:]", re.sub("#.*", "", listed)),
        }
        for source, names in sources.items():
            for name in filter(None, dict.fromkeys(names)):
                yield self._request(name, self._search.main, "preload", source)

    def _load_waiting(self) -> Iterator[Link]:
        """Breadth first, which decides who loads a library that several need."""
        while self._waiting:
            asker = self._waiting.popleft()
            for name in dict.fromkeys(asker.binary.needed):
                if name not in _FROM_THE_KERNEL:
                    yield self._request(name, asker, "linked")

    def _request(
        self,
        name: str,
        asker: Loaded,
        kind: Literal["linked", "late", "preload"],
        rule: str | None = None,
    ) -> Link:
        search = self._search
        wanted = search.expand(name, asker)
        outcome = search.find(wanted, asker)
        loaded = self._by_name.get(wanted)
        skipped = () if loaded else tuple(outcome.skipped)
        if loaded is None and not outcome.usable:
            searched = tuple(outcome.searched)
            return Link(name, asker.binary.path, "missing", kind, None, (), skipped, searched)
        loaded = loaded or self._loaded_from(outcome.usable[0].path)
        if loaded:
            chosen = Place(loaded.binary.path, "already loaded")
        else:
            chosen = Place(outcome.usable[0].path, rule) if rule else outcome.usable[0]
            parent = None if kind == "late" else asker
            loaded = Loaded(search.library(chosen.path), posixpath.dirname(chosen.path), parent)
            # A preload that cannot be used is only warned about, and answers no later request.
            if kind == "preload" and loaded.binary.damage:
                return Link(name, asker.binary.path, "found", kind, chosen)
            self._waiting.append(loaded)
        self._remember(loaded, wanted)
        own = search.identity(chosen.path)
        return Link(
            name,
            asker.binary.path,
            "found",
            kind,
            chosen,
            shadowed=tuple(place for place in outcome.usable if search.identity(place.path) != own),
            skipped=skipped,
            missing_versions=missing_versions(name, asker.binary, loaded.binary),
        )

    def _closure(
        self, root: str, role: Literal["program", "preload"], links: list[Link]
    ) -> Closure:
        main = self._search.main.binary
        binaries: dict[str, Binary] = {root: main} if role == "program" else {}
        for link in links:
            for place in filter(None, (link.chosen, *link.shadowed, *link.skipped)):
                is_main = place.path == main.path
                binaries[place.path] = main if is_main else self._search.library(place.path)
        return Closure(root, role, links=tuple(links), binaries=binaries)
