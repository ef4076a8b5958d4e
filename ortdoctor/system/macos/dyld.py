"""A model of a process under macOS's loader, as its manual page, dyld(1), describes it."""

from __future__ import annotations

import copy
import os
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place, Slice
from ortdoctor.system.files import Files
from ortdoctor.system.loader.links import failed
from ortdoctor.system.macos.mac import process_machine

_FRAMEWORK = re.compile(r"(?:^|/)(([^/]+)\.framework/(?:Versions/[^/]+/)?\2)$")
# The system's libraries are in the shared cache, and no file has their path.
_SYSTEM_FOLDERS = ("/usr/lib/", "/System/")
_SYSTEM_NAMES = (
    "libswift",
    "libSystem.",
    "libc++",
    "libobjc.",
    "libz.",
    "libiconv.",
    "libsqlite3.",
)
_FIRST_SDK_WITHOUT_FALLBACK = (14,)
_NO_SLICE = Slice("")

Kind = Literal["linked", "late", "preload"]


@dataclass(frozen=True, eq=False)
class _Image:
    path: str
    code: Slice
    parent: _Image | None = None  # whose run paths it inherits


class DyldProcess:
    """`executable` may be a library, which then stands as the program."""

    def __init__(
        self, files: Files, executable: str, environment: Mapping[str, str], working_folder: str
    ) -> None:
        self._files, self._environment, self._working_folder = files, environment, working_folder
        # Away from the Mac, a path that leads outside the application says nothing.
        self._is_afar = not files.root and sys.platform != "darwin"
        path = self._absolute(executable)
        self._binary = files.binary(path)
        self._machine = process_machine(files, self._binary)
        self._main = _Image(path, self._binary.slice_for(self._machine) or _NO_SLICE)
        self._loaded = {files.realpath(path): self._main}
        self._waiting = deque([self._main])
        inserted = self._listed("DYLD_INSERT_LIBRARIES")
        links = [self._request(name, self._main, "preload") for name in inserted]
        self._program = self._closure(path, "program", [*links, *self._load_waiting()])

    @property
    def program(self) -> Closure:
        return self._program

    def open(self, name: str, caller: str) -> Closure:
        """As with dlopen, a load that fails leaves nothing of itself in the process."""
        before = dict(self._loaded)
        asker = self._loaded.get(self._files.realpath(caller), self._main)
        request = self._request(name, asker, "late")
        root = request.chosen.path if request.chosen else name
        closure = self._closure(root, "preload", [request, *self._load_waiting()])
        if any(failed(link, closure) for link in closure.links):
            self._loaded = before
        return closure

    def copy(self) -> DyldProcess:
        twin = copy.copy(self)
        twin._loaded, twin._waiting = dict(self._loaded), deque()
        return twin

    def _load_waiting(self) -> Iterator[Link]:
        while self._waiting:
            asker = self._waiting.popleft()
            for name in dict.fromkeys(asker.code.needed):
                yield self._request(name, asker, "linked")
            for name in dict.fromkeys(asker.code.weakly_needed):
                link = self._request(name, asker, "linked")
                yield link if link.chosen else Link(name, asker.path, "not-checked")

    def _request(self, name: str, asker: _Image, kind: Kind) -> Link:
        for image in self._loaded.values():
            if name.startswith("@rpath/") and image.code.install_name == name:
                return Link(name, asker.path, "found", kind, Place(image.path, "already loaded"))
        candidates = list(self._candidates(name, asker, kind))
        present = {self._files.realpath(x.path): x for x in reversed(candidates) if self._has(x)}
        found = [place for place in candidates if place in present.values()]
        usable = [place for place in found if self._slice_of(place.path)]
        # dyld passes over any file that it cannot use. If there is no other, that is the fault.
        usable = usable or [place for place in found if self._library(place.path).damage][:1]
        skipped = tuple(found[: found.index(usable[0])] if usable else found)
        if usable:
            chosen = self._load(usable[0], asker)
            return Link(name, asker.path, "found", kind, chosen, tuple(usable[1:]), skipped)
        if self._is_in_shared_cache(name) or (not found and self._may_be_elsewhere(name, asker)):
            return Link(name, asker.path, "not-checked", kind)
        searched = tuple(replace(x, path=os.path.dirname(x.path)) for x in candidates)
        return Link(name, asker.path, "missing", kind, skipped=skipped, searched=searched)

    def _load(self, place: Place, asker: _Image) -> Place:
        real = self._files.realpath(place.path)
        if real in self._loaded:
            return Place(self._loaded[real].path, "already loaded")
        self._loaded[real] = _Image(place.path, self._slice_of(place.path) or _NO_SLICE, asker)
        self._waiting.append(self._loaded[real])
        return place

    def _candidates(self, name: str, asker: _Image, kind: Kind) -> Iterator[Place]:
        framework = _FRAMEWORK.search(name)
        leaf, sort = (framework[1], "FRAMEWORK") if framework else (name.split("/")[-1], "LIBRARY")
        for folder in self._listed(f"DYLD_{sort}_PATH"):
            yield Place(self._absolute(f"{folder}/{leaf}"), f"DYLD_{sort}_PATH")
        # dlopen seeks a bare name along the run paths too.
        if name.startswith("@rpath/") or (kind == "late" and "/" not in name):
            for owner, entry in self._run_paths(asker):
                path = self._expanded(f"{entry}/{name.removeprefix('@rpath/')}", owner)
                if path:
                    yield Place(path, "LC_RPATH", owner.path)
        if not name.startswith("@rpath/") and (path := self._expanded(name, asker)):
            yield Place(path, "path")
        fallback, rule = self._listed(f"DYLD_FALLBACK_{sort}_PATH"), f"DYLD_FALLBACK_{sort}_PATH"
        is_old = release(self._main.code.sdk) < _FIRST_SDK_WITHOUT_FALLBACK
        if rule not in self._environment and is_old and not self._is_afar:
            fallback = ["/Library/Frameworks"] if framework else ["/usr/local/lib", "/usr/lib"]
            rule = "default folder"
        for folder in fallback:
            yield Place(self._absolute(f"{folder}/{leaf}"), rule)

    def _run_paths(self, image: _Image | None) -> Iterator[tuple[_Image, str]]:
        while image is not None:
            yield from ((image, entry) for entry in image.code.rpath)
            image = image.parent

    def _expanded(self, path: str, owner: _Image) -> str | None:
        """None where it depends on a program that is not known."""
        first, _, rest = path.partition("/")
        if first == "@executable_path" and not self._binary.is_program:
            return None
        base = {"@loader_path": owner, "@executable_path": self._main}.get(first)
        if base is None:
            return self._absolute(path)
        return os.path.normpath(
            os.path.join(os.path.dirname(self._files.realpath(base.path)), rest)
        )

    def _is_in_shared_cache(self, name: str) -> bool:
        if "onnxruntime" in name:
            return False
        return name.startswith(_SYSTEM_FOLDERS) or name.split("/")[-1].startswith(_SYSTEM_NAMES)

    def _may_be_elsewhere(self, name: str, asker: _Image) -> bool:
        """Whether the Mac, or the program that loads this library, may still supply it."""
        entries = [name]
        if name.startswith("@rpath/"):
            entries = [entry for _, entry in self._run_paths(asker)]
        needs_program = not entries or any(x.startswith("@executable_path") for x in entries)
        if needs_program and not self._binary.is_program:
            return True
        outside = [x for x in entries if not x.startswith(("@", *_SYSTEM_FOLDERS))]
        return self._is_afar and bool(outside)

    def _has(self, place: Place) -> bool:
        return self._files.is_file(place.path)

    def _slice_of(self, path: str) -> Slice | None:
        return self._library(path).slice_for(self._machine)

    def _library(self, path: str) -> Binary:
        binary = self._files.binary(path)
        if binary.format in ("elf", "pe"):
            return replace(binary, damage="not a macOS library", needed=())
        return binary

    def _listed(self, variable: str) -> list[str]:
        return [entry for entry in self._environment.get(variable, "").split(":") if entry]

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._working_folder, path))

    def _closure(
        self, root: str, role: Literal["program", "preload"], links: list[Link]
    ) -> Closure:
        binaries = {root: self._binary} if role == "program" else {}
        for link in links:
            for place in filter(None, (link.chosen, *link.shadowed, *link.skipped)):
                binaries[place.path] = self._library(place.path)
        return Closure(root, role, links=tuple(links), binaries=binaries)
