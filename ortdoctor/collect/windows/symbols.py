"""Holds the imports of ORT's DLLs, and of its users, against the exports of what they get."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Callable, Iterator
from typing import BinaryIO, TypeVar

from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.catalog.windows_versions import (
    CPP_LIBRARY,
    FIRST_LINKER_WITH_CONSTANT_MUTEX,
    MUTEX_INIT,
    MUTEX_LOCK,
)
from ortdoctor.facts.snapshot.linking import Link
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.windows import MissingImports
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.binaries import open_regular
from ortdoctor.system.binaries.pe import Symbol, pe_exports, pe_imports
from ortdoctor.system.files import Files

T = TypeVar("T")
_FUNCTION_NOT_FOUND = r"(?i)error:? 127\b"


class Symbols:
    def __init__(self, files: Files, snapshot: Snapshot, deadline: Deadline) -> None:
        self._files, self._snapshot, self._deadline = files, snapshot, deadline
        self._imports: dict[str, dict[str, frozenset[Symbol]]] = {}
        self._exports: dict[str, frozenset[Symbol] | None] = {}

    def constant_mutex_users(self) -> tuple[str, ...]:
        """The binaries that lock mutexes through msvcp140.dll, and never have it initialise one."""
        paths = dict.fromkeys(link.needed_by for link in self._links())
        return tuple(
            path
            for path in filter(self._is_ort, paths)
            if release(self._files.binary(path).linker_version) >= FIRST_LINKER_WITH_CONSTANT_MUTEX
            and self._imported(path, CPP_LIBRARY) & {MUTEX_LOCK, MUTEX_INIT} == {MUTEX_LOCK}
        )

    def missing_imports(self) -> tuple[MissingImports, ...] | None:
        found = []
        for link in self._links_in_doubt():
            if self._deadline.passed:
                return None
            # An API set's functions may be spread over several DLLs.
            if link.kind != "linked" or not link.chosen or link.chosen.rule == "API set":
                continue
            library = link.chosen.path
            if not (self._is_ort(link.needed_by) or self._is_ort(library) or self._is_own(link)):
                continue
            if lacking := self._lacking(link, library):
                copies = (p.path for p in link.shadowed if self._lacking(link, p.path) == ())
                found.append(MissingImports(link.needed_by, library, lacking, next(copies, None)))
        return tuple(dict.fromkeys(found))

    def _lacking(self, link: Link, library: str) -> tuple[str, ...] | None:
        wanted = self._imported(link.needed_by, link.name)
        binary = self._files.binary(library)
        if not wanted or binary.damage or binary.hybrid:  # which has other exports for x86-64
            return None
        if library not in self._exports:
            self._exports[library] = self._read(library, pe_exports)
        exports = self._exports[library]
        if exports is None:
            return None
        return tuple(sorted(f"#{s}" if isinstance(s, int) else s for s in wanted - exports))

    def _links_in_doubt(self) -> Iterator[Link]:
        """Symbols are slow to read, and a probe that got past a load has settled it."""
        snapshot = self._snapshot
        ort_loaded = any(run.runtime for run in snapshot.runs)
        for closure in snapshot.closures or ():
            if closure.provider:
                run = snapshot.run_of(closure.provider)
                if run is None or re.search(_FUNCTION_NOT_FOUND, run.said):
                    yield from closure.links
            else:  # no probe runs the program itself
                yield from (
                    x for x in closure.links if not (ort_loaded and self._is_ort(x.needed_by))
                )

    def _links(self) -> Iterator[Link]:
        for closure in self._snapshot.closures or ():
            yield from closure.links

    def _is_ort(self, path: str) -> bool:
        runtime = self._snapshot.runtime
        is_runtime = runtime is not None and path == runtime.binary
        return is_runtime or ntpath.basename(path).lower().startswith("onnxruntime")

    def _is_own(self, link: Link) -> bool:
        """Whether an application asks for one of its own DLLs."""
        native = self._snapshot.native
        if native is None or link.chosen is None or link.chosen.rule != "program's folder":
            return False
        return link.needed_by in (native.entry, native.user)

    def _imported(self, path: str, dll: str) -> frozenset[Symbol]:
        if path not in self._imports:
            self._imports[path] = self._read(path, pe_imports) or {}
        return self._imports[path].get(dll.lower(), frozenset())

    def _read(self, path: str, reader: Callable[[BinaryIO], T | None]) -> T | None:
        try:
            with open_regular(self._files.host_path(path)) as stream:
                return reader(stream)
        except OSError:
            return None
