"""The files that one failure used, looked for or complained of."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from ortdoctor.facts.failure import Failure
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.system.files import Files

MODULE_SUFFIX = re.compile(r"\.py$|(\.[\w-]+)?\.(so|pyd)$")
_LIBRARY = re.compile(r"[\w.+-]+\.(?:so(?:\.\d+)*|dll|pyd|dylib)\b", re.IGNORECASE)
_FRAME = re.compile(r'^ *File "([^"<]+)", line \d+', re.MULTILINE)
_REFUSED = re.compile(r"(/[^\s:]+\.so[.\d]*): ")
_FRAMES_AT_FAULT = 3


def is_library(path: str) -> bool:
    return _LIBRARY.fullmatch(os.path.basename(path)) is not None


class Touched:
    def __init__(
        self, files: Files, failure: Failure, run: ProviderRun | None, search_path: Sequence[str]
    ) -> None:
        self._files = files
        self._search_path = [os.path.normpath(folder) for folder in search_path]
        self.text = failure.text
        self.imports = dict.fromkeys(run.imports if run else ())
        trace = run.child.trace if run else None

        printed = _FRAME.findall(failure.text)[::-1]
        raised = run.raised.files if run and run.raised else ()
        self.traceback = self.spelt((*printed, *raised))
        crash = failure.crash or (run.child.handled_fault if run else None)
        frames = (crash.frames if crash else ()) or (run.child.hung_at if run else ())
        stack = [crash.module if crash else None, *(frame.module for frame in frames)]
        self.origins = self.spelt((*printed[:1], *raised[:1], *stack[: _FRAMES_AT_FAULT + 1]))
        self.libraries = self.spelt((*failure.libraries, *stack))

        self.refused = self.spelt(_REFUSED.findall(failure.text))  # by the loader

        self._named = {name.lower() for name in _LIBRARY.findall(failure.text)}
        self._sought = {search.name.lower() for search in trace.failed} if trace else set()
        if trace and trace.ends_in_search_for:
            self._sought.add(os.path.basename(trace.ends_in_search_for).lower())

    @property
    def tops(self) -> set[str]:
        """The first parts of their paths below the search path, which lead to their packages."""
        paths = (*self.traceback, *self.libraries)
        names = [*self.imports, *filter(None, map(self._below_search_path, paths))]
        return {re.split(r"[./\\]", name)[0] for name in names}

    def follow_links(self, owned: Iterable[str]) -> None:
        """Adds the libraries that those in use link, since one that cannot load leaves no trace."""
        by_name: dict[str, list[str]] = {}
        pending = list(self.libraries)
        for path in filter(is_library, owned):
            by_name.setdefault(os.path.basename(path).lower(), []).append(path)
            if self.part_of(path):
                pending.append(path)
        seen = set(pending)
        while pending:
            for name in self._files.binary(pending.pop()).needed:
                self._sought.add(name.lower())
                pending += (path for path in by_name.get(name.lower(), ()) if path not in seen)
                seen.update(by_name.get(name.lower(), ()))

    def part_of(self, path: str) -> Literal["origin", "named", "used"] | None:
        """What the file had to do with the failure."""
        name, module = os.path.basename(path).lower(), self.module_of(path)
        if path in self.origins:
            return "origin"
        is_imported = module in self.imports
        if is_imported and re.search(rf"'{re.escape(module or '')}'", self.text):
            return "named"
        if name in self._named or (path in self.text and path not in self.traceback):
            return "named"
        is_used = path in self.traceback or path in self.libraries or name in self._sought
        return "used" if is_imported or is_used else None

    def module_of(self, path: str) -> str | None:
        """The name by which an import finds this file."""
        relative = self._below_search_path(path)
        if relative is None or not MODULE_SUFFIX.search(relative):
            return None
        dotted = MODULE_SUFFIX.sub("", relative).replace(os.sep, ".")
        return dotted.removesuffix(".__init__")

    def _below_search_path(self, path: str) -> str | None:
        folders = [folder for folder in self._search_path if path.startswith(folder + os.sep)]
        return path[len(max(folders, key=len)) + 1 :] if folders else None

    def spelt(self, paths: Iterable[str | None]) -> dict[str, None]:
        return dict.fromkeys(spelling for p in paths if p for spelling in self._spellings(p))

    def _spellings(self, path: str) -> Iterator[str]:
        """The kernel gives real paths, and a record has them as the search path does."""
        yield os.path.normpath(path)
        real = self._files.realpath(path)
        yield real
        for folder in self._search_path:
            real_folder = self._files.realpath(folder)
            if os.path.normcase(real).startswith(os.path.normcase(real_folder + os.sep)):
                yield folder + real[len(real_folder) :]
