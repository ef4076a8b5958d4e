"""How a probe gets the libraries that the program would, though it lacks the program's RPATH."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.linking import Closure, Link, Place
from ortdoctor.support.paths import base_name, folder_of

# A process has one C library, and the probe's is there before it runs.
C_LIBRARY = re.compile(r"ld(-|64\.).*|lib(c|m|dl|rt|pthread|util|resolv)\.so(\.\d+)?")
_PART_OF_WINDOWS = ("System32", "KnownDLLs", "API set")
_ONLY_THE_PROGRAM_S = ("RPATH", "RUNPATH", "program's folder")


class Needs:
    """What one load needs of a process that holds these closures; the load's own comes last."""

    def __init__(self, closures: Iterable[Closure]) -> None:
        self._closures = tuple(closures)
        self._links: dict[str, list[Link]] = {}
        self._first: dict[str, Place] = {}
        for link in (link for closure in self._closures for link in closure.links):
            self._links.setdefault(link.needed_by, []).append(link)
            if link.chosen:
                self._first.setdefault(link.chosen.path, link.chosen)
        self._seen: set[str] = set()
        self.preload: list[str] = []  # each after those that it needs
        self.missing: list[str] = []
        self.folders: list[str] = []  # for files that a preload cannot stand in for

    def of_ort(self, library: str) -> Needs:
        self._visit_below(library)
        return self

    def of_missing(self, name: str) -> Needs:
        self.missing.append(name)
        return self

    def of_provider(self, ort: str) -> Needs:
        """ORT opens the provider itself: loading it any other way is the crash of a direct link."""
        own = self._closures[-1]
        for link in own.links:
            if link.needed_by != ort:
                continue
            if link.chosen is None:
                self.missing.append(link.name)
                continue
            if base_name(link.name) == link.name and self._is_out_of_reach(link.chosen, ort):
                self.folders.append(folder_of(link.chosen.path))
            self._visit_below(link.chosen.path)
        return self

    def _visit_below(self, path: str) -> None:
        for link in self._wanted(path):
            if link.chosen is None:
                is_needed = link.state == "missing" and link.kind == "linked"
                if is_needed and link.name not in self.missing:
                    self.missing.append(link.name)
            elif link.chosen.path not in self._seen:
                self._seen.add(link.chosen.path)
                self._visit_below(link.chosen.path)
                self._add(link, self._first[link.chosen.path])

    def _wanted(self, path: str) -> Iterator[Link]:
        for link in self._links.get(path, ()):
            place = self._first[link.chosen.path] if link.chosen else None
            if C_LIBRARY.fullmatch(link.name) or (place and place.rule in _PART_OF_WINDOWS):
                continue
            # What ORT opens later is the business of that provider's own load.
            is_late = place and not providers.library_stem(base_name(link.name))
            if link.kind == "linked" or (is_late and place and self._is_out_of_reach(place, path)):
                yield link

    def _is_out_of_reach(self, place: Place, asker: str) -> bool:
        first = self._first[place.path]
        return first.rule in _ONLY_THE_PROGRAM_S and first.source != asker

    def _add(self, link: Link, place: Place) -> None:
        binary = next(
            (c.binaries[place.path] for c in self._closures if place.path in c.binaries), None
        )
        if binary and binary.format == "elf" and binary.soname != link.name:
            # A loaded file answers only to its soname.
            self.folders += [folder_of(place.path)] * self._is_out_of_reach(place, link.needed_by)
        if providers.of_library(base_name(place.path)) is None:
            self.preload.append(place.path)
