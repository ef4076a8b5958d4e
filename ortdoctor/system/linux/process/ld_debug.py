"""Reads the account that glibc's loader gives under LD_DEBUG=libs,files, as it arrives."""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from ortdoctor.facts.snapshot.process import FailedSearch, LoaderTrace

LD_DEBUG = "libs,files"
MOST_PROCESSES = 256
MOST_LOADED = 4000
MOST_FAILURES = 200
MOST_TRIED = 100
LONGEST_LINE = 1 << 20  # a search path is printed once for each hardware subfolder
LONGEST_PATH = 4096
TAIL_LINES = 12

# Each line starts with the process id in ten columns, perhaps after the program's unfinished line.
_LINE = re.compile(rb"(?=[ \d]{10}:\t) *(\d+):\t(.*)\n")
_ABOUT_FILE = re.compile(r"file=(.*?) \[\d+\];  (\w+) (?:loaded )?(?:by (.*) \[\d+\])?")
# Left out of a failed search, since they multiply the list by twenty and tell nothing.
HARDWARE_FOLDER = re.compile(
    r"/(glibc-hwcaps/[^/]+|tls|haswell|xeon_phi|avx512_1|x86_64|aarch64|atomics)/[^/]*$"
)


@dataclass
class _Search:
    name: str
    needed_by: str
    late: bool
    tried: deque[str] = field(default_factory=lambda: deque(maxlen=20 * MOST_TRIED))


class ProcessTrace:
    """The lines of one process. Only the last program that it executed counts."""

    def __init__(self) -> None:
        self._begin_program()

    def _begin_program(self) -> None:
        self._loaded: dict[str, bool] = {}  # whether each has been initialised
        self._failed: dict[tuple[str, str], FailedSearch] = {}
        self._errors: dict[str, None] = {}
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._search: _Search | None = None
        self._lookup_error: str | None = None
        self._initialiser: str | None = None
        self._in_initialiser = False
        self._last_failure: str | None = None
        self._in_main = False

    def feed(self, line: str) -> None:
        if line.startswith("  trying file="):
            if self._search:
                self._search.tried.append(line[14:LONGEST_PATH])
        elif line and not line.startswith((" ", "find library=")):
            line = line[: 2 * LONGEST_PATH]
            self._act(line)
            self._tail.append(line)

    def _act(self, line: str) -> None:
        about = _ABOUT_FILE.match(line)
        name, action, requester = about.groups("") if about else ("", "", "")
        if action == "generating":
            if self._search and self._search.tried:
                name = self._search.tried[-1]
            self._search = self._last_failure = None
            self._in_initialiser = False
            self._note_loaded(name, initialised=False)
            return
        self._end_search()
        # The loader calls a failed dlsym fatal too. It is so only if a load is then undone.
        lookup_error, self._lookup_error = self._lookup_error, None
        self._last_failure = None
        if action in ("needed", "dynamically"):
            if action == "needed" and self._in_main and requester not in self._loaded:
                self._begin_program()  # only a program that is starting needs anything itself
            self._search = _Search(name, requester, late=action == "dynamically")
        elif line.startswith("calling init: "):
            self._initialiser, self._in_initialiser = line[14:], True
            self._note_loaded(self._initialiser, initialised=True)
        elif ": error: symbol lookup error: " in line:
            self._lookup_error = line
        elif ": error: " in line:
            self._note_error(line)
        else:
            self._in_initialiser = False
            self._in_main |= line.startswith("transferring control: ")
            if action == "destroying" and self._loaded.get(name) is False:
                del self._loaded[name]
                if lookup_error:
                    self._note_error(lookup_error)

    def _note_loaded(self, path: str, initialised: bool) -> None:
        if path and (path in self._loaded or len(self._loaded) < MOST_LOADED):
            self._loaded[path] = initialised or self._loaded.get(path, False)

    def _note_error(self, line: str) -> None:
        if len(self._errors) < MOST_FAILURES:
            self._errors[line.removesuffix(" (fatal)").removesuffix(" (continued)")] = None

    def _end_search(self) -> None:
        search, self._search = self._search, None
        if search is None or self._is_loaded(search.tried[-1] if search.tried else search.name):
            return
        tried = dict.fromkeys(path for path in search.tried if not HARDWARE_FOLDER.search(path))
        self._last_failure = search.name
        self._failed[search.name, search.needed_by] = FailedSearch(
            search.name, search.needed_by or None, search.late, tuple(tried)[:MOST_TRIED]
        )
        if len(self._failed) > MOST_FAILURES:
            del self._failed[next(iter(self._failed))]

    def _is_loaded(self, path: str) -> bool:
        """A search that finds a loaded file under another name ends as silently as a failure."""
        found = _identity(path)
        return found is not None and any(_identity(other) == found for other in self._loaded)

    def finish(self, exit_code: int | None = None) -> LoaderTrace:
        self._end_search()
        if self._lookup_error and exit_code == 127:  # how the loader ends a process
            self._note_error(self._lookup_error)
        return LoaderTrace(
            loaded=tuple(self._loaded),
            failed=tuple(self._failed.values()),
            errors=tuple(self._errors),
            last_initialiser=self._initialiser,
            ends_in_initialiser=self._in_initialiser,
            ends_in_search_for=self._last_failure,
            tail="\n".join(line[:500] for line in self._tail),
        )


def _identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


class TraceSplitter:
    """Takes the loader's lines out of a stream, and passes on the rest."""

    def __init__(self, rest: Callable[[bytes], object]) -> None:
        self.processes: dict[int, ProcessTrace] = {}
        self._rest = rest
        self._unfinished = b""

    def feed(self, data: bytes) -> None:
        data = self._unfinished + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > LONGEST_LINE:
            end = len(data)
        lines, self._unfinished = data[:end], data[end:]
        self._rest(_LINE.sub(self._take, lines) if b":\t" in lines else lines)

    def _take(self, match: re.Match[bytes]) -> bytes:
        pid = int(match[1])
        if pid not in self.processes and len(self.processes) < MOST_PROCESSES:
            self.processes[pid] = ProcessTrace()
        if pid in self.processes:
            self.processes[pid].feed(match[2].decode("utf-8", "surrogateescape"))
        return b""

    def close(self) -> None:
        self._rest(self._unfinished)
        self._unfinished = b""
