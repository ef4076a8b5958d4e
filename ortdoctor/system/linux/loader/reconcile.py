"""Holds a prediction against the loader's own trace. What was observed wins."""

from __future__ import annotations

import ntpath
import posixpath
from collections import deque
from dataclasses import replace
from functools import cached_property

from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.facts.snapshot.process import FailedSearch, LoaderTrace
from ortdoctor.system.files import Files
from ortdoctor.system.loader.links import missing_versions


def reconcile(closure: Closure, trace: LoaderTrace, files: Files) -> Closure:
    """A link on which the trace is silent stays as predicted: the child may not have got there."""
    windows = any(
        binary.format == "pe" and not binary.damage for binary in closure.binaries.values()
    )
    witness = _Witness(trace, files, windows=windows)
    if all(witness.correct(link) is link for link in closure.links):
        return closure
    links = _corrected_links(closure, witness, files)
    root = closure.root
    if closure.role != "program" and links[0].chosen and _is_request_for(root, closure.links[0]):
        root = links[0].chosen.path
    paths = [root] if root in closure.binaries else []
    for link in links:
        paths += (place.path for place in (link.chosen, *link.shadowed, *link.skipped) if place)
    binaries = {path: closure.binaries.get(path) or files.binary(path) for path in paths}
    return replace(closure, root=root, links=tuple(links), binaries=binaries)


def _is_request_for(root: str, link: Link) -> bool:
    return root == (link.chosen.path if link.chosen else link.name)


def _corrected_links(closure: Closure, witness: _Witness, files: Files) -> list[Link]:
    """A file that was not loaded takes its dependencies with it, and its rival brings its own."""
    by_asker: dict[str, list[Link]] = {}
    for link in closure.links:
        by_asker.setdefault(link.needed_by, []).append(link)
    chosen = {link.chosen.path for link in closure.links if link.chosen}
    first = closure.links[0].needed_by
    askers = [asker for asker in by_asker if asker == first or asker not in chosen]
    waiting = deque(link for asker in askers for link in by_asker[asker])
    visited = {files.realpath(asker) for asker in askers}
    links = []
    while waiting:
        predicted = waiting.popleft()
        link = witness.correct(predicted)
        links.append(link)
        if link.chosen is None or files.realpath(link.chosen.path) in visited:
            continue
        path = link.chosen.path
        visited.add(files.realpath(path))
        if link.chosen.rule != "observed" or path in by_asker:
            waiting.extend(by_asker.get(path, ()))
            continue
        waiting.extend(_unpredicted_links(files.binary(path), closure))
        late = [each for each in by_asker.get(link.predicted or "", ()) if each.kind == "late"]
        waiting.extend(_asked_by(files.binary(path), each, files) for each in late)
    return links


def _asked_by(binary: Binary, link: Link, files: Files) -> Link:
    """What the other copy would have opened at run time, this one opens too, by its own paths."""
    link = replace(link, needed_by=binary.path)
    rule, earlier = "RPATH", ["already loaded", "LD_PRELOAD"]
    if binary.runpath:
        rule, earlier = "RUNPATH", [*earlier, "LD_LIBRARY_PATH"]
    if link.chosen and link.chosen.rule in earlier:
        return link
    origin = posixpath.dirname(binary.path)
    for entry in binary.runpath or binary.rpath:
        folder = entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
        path = posixpath.normpath(posixpath.join(folder, link.name))
        if files.is_file(path):
            return Link(link.name, binary.path, "found", "late", Place(path, rule, binary.path))
    if link.chosen and link.chosen.source:  # only the other copy's own paths led there
        return Link(link.name, binary.path, "not-checked", "late")
    return link


def _unpredicted_links(binary: Binary, closure: Closure) -> list[Link]:
    """Nothing is known of them but what the trace shows, and what the process already held."""
    held = {
        link.name: link.chosen
        for link in closure.links
        if link.chosen and link.chosen.rule == "already loaded"
    }
    links = []
    for name in dict.fromkeys(binary.needed):
        link = Link(name, binary.path, "not-checked")
        if name in held:
            library = closure.binaries.get(held[name].path)
            lacking = missing_versions(name, binary, library) if library else ()
            link = replace(link, state="found", chosen=held[name], missing_versions=lacking)
        links.append(link)
    return links


class _Witness:
    def __init__(self, trace: LoaderTrace, files: Files, *, windows: bool) -> None:
        self._trace = trace
        self._files = files
        self._windows = windows
        self._key = str.casefold if windows else str
        self._real: dict[str, str] = {}
        self._by_file_name: dict[str, list[str]] = {}
        for path in trace.loaded:
            # ntpath splits at either kind of slash.
            self._by_file_name.setdefault(self._key(ntpath.basename(path)), []).append(path)

    def correct(self, link: Link) -> Link:
        """The same object, if the trace does not contradict it."""
        predicted = link.chosen.path if link.chosen else None
        loaded = self._loaded_for(link)
        failure = self._failure_of(link)
        stopper = self._stopped_at(failure, predicted) if failure else None
        # A file that came only after this very search had failed did not serve it.
        loaded = stopper or (None if failure and predicted is None else loaded)
        if loaded is None:
            if failure is None or link.state == "missing":
                return link
            folders = dict.fromkeys(map(ntpath.dirname, failure.tried))
            return replace(
                link,
                state="missing",
                chosen=None,
                predicted=predicted,
                shadowed=(),
                searched=tuple(Place(folder, "observed") for folder in folders),
                missing_versions=(),
            )
        if self._same(loaded, predicted):
            return link
        rivals = (place for place in (link.chosen, *link.shadowed) if place)
        asker, library = self._files.binary(link.needed_by), self._files.binary(loaded)
        return replace(
            link,
            state="found",
            chosen=Place(loaded, "observed"),
            predicted=predicted,
            shadowed=tuple(place for place in rivals if not self._same(place.path, loaded)),
            searched=(),
            missing_versions=missing_versions(link.name, asker, library),
        )

    def _stopped_at(self, failure: FailedSearch, predicted: str | None) -> str | None:
        """A search also fails by finding a file that the loader cannot use."""
        last = failure.tried[-1] if failure.tried else predicted
        if last is None:
            return None
        binary = self._files.binary(last)
        refused = binary.is_program or (binary.format == "pe" and not self._windows)
        return last if binary.damage or refused else None

    def _same(self, path: str, other: str | None) -> bool:
        return other is not None and (
            path == other or self._realpath(path) == self._realpath(other)
        )

    def _realpath(self, path: str) -> str:
        if path not in self._real:
            self._real[path] = self._key(self._files.realpath(path))
        return self._real[path]

    def _loaded_for(self, link: Link) -> str | None:
        """The file that answers to this name in the child."""
        predicted = link.chosen.path if link.chosen else None
        named = self._by_file_name.get(self._key(ntpath.basename(link.name)), [])
        if ntpath.basename(link.name) != link.name:  # a path can mean only that file
            return next((path for path in named if self._same(path, predicted or link.name)), None)
        for path in named:
            if self._same(path, predicted) or self._files.binary(path).soname == link.name:
                return path
        # The trace need not list the loader itself, and reading every soname takes time.
        if link.name.startswith(("ld-linux", "ld64.so")):
            return None if predicted else next(iter(named), None)
        if any(self._same(path, predicted) for path in self._trace.loaded):
            return predicted
        return self._by_soname.get(link.name) or next(iter(named), None)

    @cached_property
    def _by_soname(self) -> dict[str | None, str]:
        return {self._files.binary(path).soname: path for path in reversed(self._trace.loaded)}

    def _failure_of(self, link: Link) -> FailedSearch | None:
        """Another library's failed search says nothing: it has other folders to look in."""
        for failure in self._trace.failed:
            if self._key(failure.name) == self._key(link.name) and (
                failure.needed_by is None
                or self._same(link.needed_by, failure.needed_by)
                or (failure.late and link.kind == "late")
            ):
                return failure
        return None
