"""Finds ORT, and what uses it, in a folder of any size."""

from __future__ import annotations

import os
import re
import stat
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ortdoctor.collect.native import contents
from ortdoctor.collect.native.launchers import Launcher, environment_for
from ortdoctor.collect.native.machine import closeness, is_program, kind_of
from ortdoctor.collect.native.packed import ARCHIVE_NAME
from ortdoctor.collect.native.plugin_hosts import plugins_at_risk
from ortdoctor.collect.native.start import Start, start
from ortdoctor.facts.catalog import providers
from ortdoctor.support.paths import base_name
from ortdoctor.system.binaries import is_macho
from ortdoctor.system.files import Files
from ortdoctor.system.loader.links import failed

MOST_ENTRIES = 50_000
MOST_BINARIES = 300
_MOST_BYTES_SCANNED = 2 << 30
_MOST_USERS_COMPARED = 20
_JNI = "onnxruntime4j_jni"
_NOT_ENTERED = (".git", "__pycache__")
_NOT_IN_AN_IMAGE = ("/proc", "/sys", "/dev")
# A program may have any name, such as server-1.2, so only these are passed over unread.
_NOT_A_PROGRAM = re.compile(
    r".*\.(py[ci]?|[cm]?[jt]sx?|map|json|ya?ml|xml|html|css|md|rst|txt|[ch](c|pp)?|cmake|rs|go|java"
    r"|class|cs|[aod]|obj|ko|debug|dbg|gz|mo|png|jpg|svg|onnx)",
    re.IGNORECASE,
)


@dataclass
class Survey:
    copies: list[str] = field(default_factory=list)  # of ORT
    binaries: list[str] = field(default_factory=list)  # the others, by their names alone
    archives: list[str] = field(default_factory=list)  # by their names alone
    linkers: list[str] = field(default_factory=list)  # the libraries that were seen to link ORT
    # Those that would not find it when the folder's own program opens them.
    stranded: list[str] = field(default_factory=list)
    # On Windows, those that get their own ORT only if that program has their folder searched.
    in_doubt: list[str] = field(default_factory=list)
    stopped_at: str | None = None
    stopped_after: str = ""


def survey(files: Files, top: str) -> Survey:
    found = Survey()
    for count, path in enumerate(_walk(files, top)):
        if count == MOST_ENTRIES:
            found.stopped_at, found.stopped_after = path, f"{MOST_ENTRIES:,} entries"
            break
        name = base_name(path)
        if contents.has_ort_name(name):
            if files.is_file(path):
                found.copies.append(path)
        elif ARCHIVE_NAME.fullmatch(name):
            found.archives.append(path)
        elif not (_NOT_A_PROGRAM.fullmatch(name) or providers.library_stem(name)):
            found.binaries.append(path)
    found.copies.sort(key=lambda path: -closeness(files, path))
    return found


def users_of_ort(
    files: Files,
    found: Survey,
    launchers: Sequence[Launcher],
    environment: Mapping[str, str],
    host: str | None = None,
) -> list[str]:
    """Programs before libraries, and first of all one that would not start.

    `host` is a program whose platform counts in place of this machine's.
    """

    def nearness(path: str) -> int:
        return kind_of(files, path) == kind_of(files, host) if host else closeness(files, path)

    def started(path: str) -> Start:
        own = environment_for(path, launchers, environment)
        return start(files, path, own, fitting(files, path, found.copies))

    starts: dict[str, Start] = {}
    read = []
    for path in _worth_reading(files, found):
        if len(starts) == _MOST_USERS_COMPARED:
            break
        read.append(path)
        if _may_use_ort(files, path) or any(each.starts(path) for each in launchers):
            starts[path] = started(path)
    best = max((nearness(path) for path in (*starts, *found.copies)), default=0)
    users = [p for p, its in starts.items() if its.user and nearness(p) == best]
    found.linkers = [p for p in users if starts[p].user == p and not is_program(files, p)]
    # A program that does not find a library of its own is not seen to reach ORT through it.
    engines = {files.binary(path).soname or base_name(path) for path in users}
    linkers = (path for path in read if not engines.isdisjoint(files.binary(path).needed))
    candidates = dict.fromkeys((*users, *(p for p in linkers if nearness(p) == best)))
    programs = [path for path in candidates if is_program(files, path)][:_MOST_USERS_COMPARED]
    # Of libraries, only one that reaches a separate ORT says more than that ORT's own file does:
    # a wheel's extension holds its own, and Java loads ORT by path before its JNI library.
    libraries = [p for p in users if not found.copies or (starts[p].ort and _JNI not in p)]
    if not (programs or launchers):
        # Only on Windows may a library that reaches ORT by itself fail to do so as a plugin.
        plugins = [p for p in found.linkers if not libraries or files.binary(p).format == "pe"]
        found.stranded, found.in_doubt = plugins_at_risk(files, read, plugins, environment)
    return sorted(programs or libraries, key=lambda p: _is_sound(starts.get(p) or started(p)))


def fitting(files: Files, entry: str, copies: Sequence[str]) -> list[str]:
    """The copies that this entry could load, or else all, so that the misfit is reported."""
    system, machine = kind_of(files, entry)
    same = [p for p in copies if kind_of(files, p) == (system, machine)]
    same = same or [p for p in copies if files.binary(p).slice_for(machine)]
    return same or [p for p in copies if _is_damaged_for(files, p, system)] or list(copies)


def _is_damaged_for(files: Files, path: str, system: str | None) -> bool:
    """Only the name of such a file tells which system it was for."""
    is_dll = path.lower().endswith(".dll")
    return kind_of(files, path)[1] is None and is_dll == (system == "windows")


def _walk(files: Files, top: str) -> Iterator[str]:
    """Breadth first, except that a folder named for ORT goes ahead. A link is entered only if it
    is so named, as pnpm's and Bazel's are."""
    waiting, entered = deque([top]), set()
    while waiting:
        folder = waiting.popleft()
        real = files.realpath(folder)
        if real in entered:
            continue
        entered.add(real)
        for name in files.listdir(folder):
            path = os.path.join(folder, name)
            yield path
            if name in _NOT_ENTERED or path in _NOT_IN_AN_IMAGE or not files.is_dir(path):
                continue
            if _is_link(files, folder, name) and "onnxruntime" not in name.lower():
                continue
            is_ahead = "onnxruntime" in path[len(top) :].lower()
            waiting.insert(0 if is_ahead else len(waiting), path)


def _is_link(files: Files, folder: str, name: str) -> bool:
    return os.path.islink(os.path.join(files.host_path(folder), name))


def _worth_reading(files: Files, found: Survey) -> Iterator[str]:
    """Each real ELF, PE or Mach-O file once, within the limits."""
    seen: set[tuple[int, int]] = set()
    allowance = _MOST_BYTES_SCANNED
    for path in sorted(found.binaries, key=lambda path: "onnx" not in base_name(path).lower()):
        status = files.stat(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            continue
        identity = (status.st_dev, status.st_ino)
        magic = b"" if identity in seen else files.read_bytes(path, 8) or b""
        if not (magic.startswith((b"\x7fELF", b"MZ")) or is_macho(magic)):
            continue
        if len(seen) == MOST_BINARIES or allowance < 0:
            if found.stopped_at is None:
                found.stopped_at, found.stopped_after = path, f"reading {len(seen)} binaries"
            return
        seen.add(identity)
        allowance -= status.st_size
        yield path


def _may_use_ort(files: Files, path: str) -> bool:
    binary = files.binary(path)
    if binary.damage or binary.managed:
        return False
    # A program may reach ORT through a library of its own.
    if any(map(contents.has_ort_name, binary.needed)) or _has_own_libraries(files, path):
        return True
    return contents.mentions(files, path).uses_ort


def _has_own_libraries(files: Files, path: str) -> bool:
    binary = files.binary(path)
    return is_program(files, path) and bool(binary.rpath or binary.runpath or binary.format == "pe")


def _is_sound(begun: Start) -> bool:
    return not any(
        failed(link, closure) or providers.of_library(base_name(link.name))
        for closure in begun.closures
        for link in closure.links
        if link.kind != "delay"
    )
