"""A model of the Windows loader. It runs on any host."""

from __future__ import annotations

import copy
import ntpath
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Literal

from ortdoctor.facts.catalog.windows_dlls import (
    KNOWN_DLLS,
    WINDOWS_DLLS,
    is_api_set,
    is_python_dll,
    is_side_by_side,
    is_system_dll,
)
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.binaries.pe import pe_has_wide_text
from ortdoctor.system.files import Files
from ortdoctor.system.windows.loader.pythons import initial_settings
from ortdoctor.system.windows.loader.search import Load, Search
from ortdoctor.system.windows.loader.system import system_dll_fits

Kind = Literal["linked", "delay"]
_BEFORE_SYSTEM32 = ("DLL's folder", "program's folder", "added folder", "SetDllDirectory")
_OTHER_SYSTEMS = {"elf": "Linux", "macho": "macOS"}


class WindowsProcess:
    """`executable` may be a DLL, which then stands for a program in its own folder."""

    def __init__(
        self,
        files: Files,
        executable: str,
        environment: Mapping[str, str],
        working_folder: str | None,
    ) -> None:
        self.settings = initial_settings(files, executable)
        self._files = files
        self._search = Search(files, executable, environment, working_folder)
        self._loaded = {_key(executable): executable}  # the first of each name
        self._walked = {executable.lower()}
        # Neither a DLL nor a virtual environment's launcher shows which Python would be there.
        self._stands_in = not _key(executable).endswith(".exe") or (
            _key(executable).startswith("python")
            and not any(map(is_python_dll, files.binary(executable).needed))
        )
        order = self._search.order(Load.STANDARD, self.settings, None)
        links = self._imports([executable], order, "linked")
        links += self._damaged_namesakes(links, order)
        links += self._delay_imports([executable, *_chosen(links)])
        self._program = replace(self._closure(executable, links), role="program")

    @property
    def program(self) -> Closure:
        return self._program

    def copy(self) -> WindowsProcess:
        twin = copy.copy(self)
        twin._loaded, twin._walked = dict(self._loaded), set(self._walked)
        return twin

    def open(self, name: str, caller: str) -> Closure:
        """As ORT loads a provider: its folder and PATH count, added folders do not."""
        return self.load(name, caller, Load.ALTERED_SEARCH_PATH)

    def open_extension(self, path: str, added_folders: Sequence[str] = ()) -> Closure:
        """As CPython and ctypes load a file: its folder and added folders count, PATH does not."""
        folders = (*self.settings.added_folders, *added_folders)
        self.settings = replace(self.settings, added_folders=folders)
        return self.load(path, self._program.root, Load.DEFAULT_DIRS | Load.DLL_LOAD_DIR)

    def load(self, name: str, caller: str, flags: Load = Load.STANDARD) -> Closure:
        """LoadLibraryEx. A load that fails leaves nothing behind."""
        twin = self.copy()
        by_path = ntpath.basename(name) != name
        own_folder = self._search.folder_of(name) if by_path else None
        order = self._search.order(flags, self.settings, own_folder)
        request = twin._by_path(name, caller) if by_path else twin._by_name(name, caller, order)
        links = [request, *twin._imports(twin._new([request]), order, "linked")]
        links += twin._damaged_namesakes(links, order)
        new = [path for path in _chosen(links) if path.lower() not in self._walked]
        if all(map(self._succeeds, links)):
            self._loaded, self._walked = twin._loaded, twin._walked
        links += twin._delay_imports(new)
        return self._closure(request.chosen.path if request.chosen else name, links)

    def _imports(self, importers: list[str], order: list[Place], kind: Kind) -> list[Link]:
        links: list[Link] = []
        queue = deque(importers)
        while queue:
            importer = queue.popleft()
            binary = self._files.binary(importer)
            for name in binary.needed if binary.format == "pe" else ():
                links.append(replace(self._by_name(name, importer, order), kind=kind))
                queue.extend(self._new(links[-1:]))
        return links

    def _damaged_namesakes(self, links: list[Link], order: list[Place]) -> list[Link]:
        """The requests of Windows' own DLLs that meet a damaged file ahead of System32.

        Their imports are followed only if there is such a file, since there are hundreds.
        """
        system = self._search.system
        if system is None:
            return []
        ahead = takewhile(lambda place: place.rule != "System32", order)
        files = (path for place in ahead for path in self._search.namesakes(place.path))
        damaged = {path for path in files if self._files.binary(path).damage}
        queue = deque(filter(self._is_part_of_windows, _chosen(links)) if damaged else ())
        found, seen = [], {link.name.lower() for link in links}
        while queue:
            importer = queue.popleft()
            for name in self._files.binary(importer).needed:
                if name.lower() in seen:
                    continue
                seen.add(name.lower())
                link = self._by_name(name, importer, order)
                if link.chosen and link.chosen.path in damaged:
                    found.append(link)
                queue.extend(filter(self._in_system32, _chosen([link])))
        return found

    def _delay_imports(self, importers: list[str]) -> list[Link]:
        """Delayed imports load at the first call, however their importer was loaded."""
        twin = self.copy()
        links: list[Link] = []
        queue, seen = deque(importers), set()
        while queue:
            importer = queue.popleft()
            if importer.lower() in seen or self._is_part_of_windows(importer):
                continue
            seen.add(importer.lower())
            for name in self._files.binary(importer).delay_needed:
                order = self._delay_order(importer, name)
                request = replace(twin._by_name(name, importer, order), kind="delay")
                added = [request, *twin._imports(twin._new([request]), order, "delay")]
                queue.extend(p for p in _chosen(added) if p.lower() not in self._walked)
                links += added
        return links

    def _delay_order(self, importer: str, name: str) -> list[Place]:
        order = self._search.order(Load.STANDARD, self.settings, None)
        if not (_key(importer).startswith("onnxruntime") and self._has_delay_hook(importer, name)):
            return order
        own = self._search.folder_of(importer)
        return [Place(own, "DLL's folder"), *(p for p in order if p.path.lower() != own.lower())]

    def _has_delay_hook(self, importer: str, name: str) -> bool:
        """From 1.21 ORT looks beside itself first; only its hook holds the name as wide text."""
        if name.lower() not in ("directml.dll", "webgpu_dawn.dll"):
            return False
        try:
            with open_regular(self._files.host_path(importer)) as stream:
                return pe_has_wide_text(stream, name)
        except OSError:
            return False

    def _new(self, links: list[Link]) -> list[str]:
        """Maps the chosen files, and returns those whose imports are still to be resolved."""
        new = [path for path in _chosen(links) if path.lower() not in self._walked]
        for path in new:
            self._walked.add(path.lower())
            self._loaded.setdefault(_key(path), path)
        return [path for path in new if not self._is_part_of_windows(path)]

    def _by_path(self, path: str, caller: str) -> Link:
        folder = self._search.folder_of(path)
        found = self._search.file_in(folder, _file_name(ntpath.basename(path)))
        if found is None:
            return Link(path, caller, "missing", searched=(Place(folder, "path"),))
        if self._files.realpath(found) == self._files.realpath(path):
            found = path  # the caller's spelling
        if not self._fits(found):
            return Link(path, caller, "missing", skipped=(Place(found, "path"),))
        return Link(path, caller, "found", chosen=Place(found, "path"))

    def _by_name(self, name: str, importer: str, order: list[Place]) -> Link:
        key, system = _file_name(name).lower(), self._search.system
        if is_api_set(key) and (link := self._api_set(name, importer)):
            return link
        copies = [
            Place(path, place.rule)
            for place in order
            if (path := self._search.file_in(place.path, key))
        ]
        settled = Place(self._loaded[key], "already loaded") if key in self._loaded else None
        if settled is None and key in (system.known_dlls if system else KNOWN_DLLS):
            if system is None:
                return Link(name, importer, "not-checked")
            path = self._search.file_in(system.system, key)
            settled = Place(path, "KnownDLLs") if path else None
        usable = [place for place in copies if self._fits(place.path)]
        chosen = settled or next(iter(usable), None)
        passed = []
        if not settled:
            passed = copies[: copies.index(chosen)] if chosen else copies
        link = Link(name, importer, "found", skipped=tuple(passed))
        if not settled and self._is_beyond_sight(key, chosen, passed):
            return replace(link, state="not-checked")
        if chosen is None:
            return replace(link, state="missing", searched=tuple(order))
        others = (place for place in usable if place.path.lower() != chosen.path.lower())
        return replace(link, chosen=chosen, shadowed=tuple(others))

    def _is_beyond_sight(self, key: str, chosen: Place | None, passed: list[Place]) -> bool:
        """Whether the answer lies with a manifest, or an unseen System32 or interpreter."""
        if chosen is None and (is_side_by_side(key) or self._search.in_private_assembly(key)):
            return True
        if chosen is None and self._stands_in and is_python_dll(key):
            return True
        if self._search.system is not None or not is_system_dll(key):
            return False
        if chosen is None:
            # Windows' own DirectML is no substitute for the one that a program ships.
            return not (passed and key == "directml.dll")
        return chosen.rule not in _BEFORE_SYSTEM32

    def _api_set(self, name: str, importer: str) -> Link | None:
        """None for a set that this Windows lacks, which is then sought as a file."""
        system = self._search.system
        if system is None or system.api_sets is None:
            return Link(name, importer, "not-checked")
        host = system.api_sets.get(name.lower().rpartition("-")[0])
        if host is None:
            return None
        path = self._loaded.get(host) or self._search.file_in(system.system, host)
        if path is None:  # a set with nothing behind it, which its importer must allow for
            return Link(name, importer, "not-checked")
        return Link(name, importer, "found", chosen=Place(path, "API set"))

    def _fits(self, path: str) -> bool:
        """Only a DLL for another machine is passed over; a damaged one ends the search."""
        binary, own = self._files.binary(path), self._search.machine
        if binary.format != "pe" or None in (binary.machine, own):
            return True
        if binary.hybrid or self._in_system32(path):
            return system_dll_fits(binary.machine, own)
        return binary.machine == own

    def _succeeds(self, link: Link) -> bool:
        chosen = self._binary(link.chosen.path) if link.chosen else None
        return link.state != "missing" and not (chosen and chosen.damage)

    def _in_system32(self, path: str) -> bool:
        system = self._search.system
        return system is not None and self._search.folder_of(path).lower() == system.system.lower()

    def _is_part_of_windows(self, path: str) -> bool:
        """What such a DLL imports is Microsoft's business, and much of it is optional."""
        system, name = self._search.system, _key(path)
        if system is None or not self._in_system32(path):
            return False
        hosts = (system.api_sets or {}).values()
        return name in WINDOWS_DLLS or name in system.known_dlls or name in hosts

    def _closure(self, root: str, links: list[Link]) -> Closure:
        places = (p for link in links for p in (link.chosen, *link.shadowed, *link.skipped) if p)
        paths = [root] if self._files.is_file(root) else []
        paths += [place.path for place in places]
        binaries = {path: self._binary(path) for path in dict.fromkeys(paths)}
        return Closure(root, "preload", links=tuple(links), binaries=binaries)

    def _binary(self, path: str) -> Binary:
        binary = self._files.binary(path)
        is_hybrid = binary.hybrid or self._in_system32(path)
        if is_hybrid and system_dll_fits(binary.machine, self._search.machine):
            binary = replace(binary, machine=self._search.machine)  # as the process sees it
        if self._is_part_of_windows(path):
            return replace(binary, needed=(), delay_needed=())
        if binary.format in _OTHER_SYSTEMS:
            damage = binary.damage or f"a {_OTHER_SYSTEMS[binary.format]} file, not a DLL"
            return replace(binary, damage=damage, needed=())
        return binary


def _chosen(links: list[Link]) -> list[str]:
    return [link.chosen.path for link in links if link.chosen]


def _key(path: str) -> str:
    return ntpath.basename(path).lower()


def _file_name(name: str) -> str:
    """A name with no extension means a .dll, unless it ends in a dot."""
    return name.rstrip(".") if "." in name else f"{name}.dll"
