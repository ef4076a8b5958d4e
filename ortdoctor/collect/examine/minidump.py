"""The facts of a Windows minidump, on any system. Of its memory, only one stack is read."""

from __future__ import annotations

import io
import ntpath
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from types import SimpleNamespace
from typing import Any

import pefile
from minidump.common_structs import MINIDUMP_LOCATION_DESCRIPTOR
from minidump.streams import (
    MINIDUMP_EXCEPTION_STREAM,
    MINIDUMP_MISC_INFO,
    MinidumpModuleList,
    MinidumpThreadList,
)

from ortdoctor.collect.examine.sighting import Sighting
from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.facts.catalog.windows_dlls import WINDOWS_DLLS
from ortdoctor.facts.catalog.windows_errors import status_name
from ortdoctor.facts.snapshot.examined import ChangedFile, Examined
from ortdoctor.facts.snapshot.process import Crash, Frame
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.target import Gap, Platform
from ortdoctor.support.errors import InputError
from ortdoctor.system.children.blame import MOST_FRAMES
from ortdoctor.system.files import Files
from ortdoctor.system.windows.unwind import UnwindTables

_THREADS, _MODULES, _EXCEPTION, _SYSTEM, _MISCELLANY, _WHOLE_MEMORY = 3, 4, 6, 7, 15, 9
_ENTRY_SIZES = {_THREADS: 48, _MODULES: 108}
_MACHINES = {0: ("x86", 32), 9: ("x86-64", 64), 12: ("aarch64", 64)}
_WINDOWS_NT = 2
_ACCESS_VIOLATION, _BREAKPOINT = 0xC0000005, 0x80000003
_REGISTERS_AT = 0x78  # in the CONTEXT of x86-64: sixteen, and then the instruction pointer
_LARGEST_PART = 16 << 20
_MOST_STREAMS = 1000


class _WholeReads(io.BufferedReader):
    """The library takes what is missing for zeros, and believes any size."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= _LARGEST_PART:
            raise ValueError("a part of it is too large")
        data = super().read(size)
        if len(data) < size:
            raise EOFError("it ends too soon")
        return data


class _Dump:
    """The library's own directory refuses the kinds of stream that it does not know, as Wine's."""

    def __init__(self, file: _WholeReads) -> None:
        self.file = file
        count, table = struct.unpack("<8xII", file.read(16))
        file.seek(table)
        self._places = {}
        for _ in range(min(count, _MOST_STREAMS)):
            (kind,) = struct.unpack("<I", file.read(4))
            self._places[kind] = MINIDUMP_LOCATION_DESCRIPTOR.parse(file)

    def part(self, place: Any) -> bytes:
        self.file.seek(place.Rva)
        return self.file.read(place.DataSize)

    def stream(self, kind: int) -> bytes:
        return self.part(self._places[kind]) if kind in self._places else b""

    def listing(self, kind: int, parser: Any) -> Any:
        data = self.stream(kind)
        if len(data) < 4 + int.from_bytes(data[:4], "little") * _ENTRY_SIZES[kind]:
            raise ValueError("its list of modules or threads is missing or cut")
        return parser.parse(SimpleNamespace(Location=self._places[kind]), self.file)

    def stack_of(self, tid: int) -> tuple[int, bytes]:
        """The stack's address and bytes. A full dump keeps them with all the other memory."""
        threads = self.listing(_THREADS, MinidumpThreadList).threads
        stack = next((each.Stack for each in threads if each.ThreadId == tid), None)
        if stack is None:
            return 0, b""
        start, place = stack.StartOfMemoryRange, stack.MemoryLocation
        if not place.Rva and (ranges := self.stream(_WHOLE_MEMORY)):
            (_, offset), *rows = struct.iter_unpack("<QQ", ranges)
            for address, size in rows:
                if address <= start < address + size:
                    place.Rva = offset + start - address
                offset += size
        return start, self.part(place) if place.Rva else b""


def read_minidump(path: str, files: Files) -> Sighting:
    try:
        with _WholeReads(io.FileIO(path)) as file, ExitStack() as images:
            return _sighting(_Dump(file), path, files, images)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    except (EOFError, ValueError, OverflowError, struct.error) as error:
        raise InputError(f"{path} is cut short or damaged: {error}") from None


def _sighting(dump: _Dump, path: str, files: Files, images: ExitStack) -> Sighting:
    processor, *release, family = struct.unpack_from("<H6xIIII", dump.stream(_SYSTEM))
    if family != _WINDOWS_NT:
        raise InputError(f"{path} is a minidump from another system than Windows; give a core")
    machine, bits = _MACHINES.get(processor, (None, None))
    modules = dump.listing(_MODULES, MinidumpModuleList).modules
    if not modules:
        raise ValueError("it lists no modules")
    on_drive = os.name == "nt" or files.root is not None
    same = {x.name: _image(files, x, images) if on_drive else None for x in modules}
    changed = tuple(
        ChangedFile(name, "replaced" if on_drive and files.is_file(name) else "deleted")
        for name, image in same.items()
        if image is None
    )
    crash = _crash(dump, modules, same if machine == "x86-64" else {})
    miscellany = dump.stream(_MISCELLANY)
    pid = MINIDUMP_MISC_INFO.parse(io.BytesIO(miscellany)).ProcessId if miscellany else None
    paths = tuple(files.realpath(name) if files.root else name for name in same)
    process = WatchedProcess(
        pid or 0, paths[0], crash=crash, libraries=paths, uses_ort=any(map(ORT_FILE.search, paths))
    )
    versions = {x.name: version for x in modules if (version := _version(x.versioninfo))}
    program = ProgramFacts(
        name=ntpath.basename(paths[0]),
        exit_code=(crash.code or 1) if crash else 0,
        processes=(process,),
        coverage="exits",
        examined=Examined("minidump", path, changed, versions=versions),
    )
    # A minidump has no variables, so the probes look wherever the process found a library.
    folders = dict.fromkeys(ntpath.dirname(name) for name in same)
    variables = {
        "PATH": ";".join(folders),
        "SYSTEMROOT": os.environ.get("SYSTEMROOT", r"C:\Windows"),
    }
    platform = Platform("windows", machine, bits, release="Windows {}.{}.{}".format(*release))
    gaps = tuple(_gaps(crash, machine, changed))
    return Sighting(program, process, files, variables, platform=platform, gaps=gaps)


def _version(info: Any) -> str | None:
    high, low = info.dwFileVersionMS, info.dwFileVersionLS
    return f"{high >> 16}.{high & 0xFFFF}.{low >> 16}.{low & 0xFFFF}" if high else None


def _image(files: Files, module: Any, images: ExitStack) -> pefile.PE | None:
    """The file, if it is the one that was loaded. Symbol servers tell that by the same fields."""
    if module.name.startswith("\\\\") or not files.is_file(module.name):  # no share is contacted
        return None
    try:
        image = pefile.PE(files.host_path(module.name), fast_load=True)
    except Exception:  # pefile raises a plain one for a file that it cannot open
        return None
    images.callback(image.close)
    found = image.FILE_HEADER.TimeDateStamp, image.OPTIONAL_HEADER.SizeOfImage
    return image if found == (module.timestamp, module.size) else None


def _crash(dump: _Dump, modules: list[Any], images: dict[str, Any]) -> Crash | None:
    """None for a dump of a process that went on, as Task Manager takes."""
    if not (data := dump.stream(_EXCEPTION)):
        return None
    stream = MINIDUMP_EXCEPTION_STREAM.parse(io.BytesIO(data))
    record = stream.ExceptionRecord
    code, parameters = record.ExceptionCode_raw, record.ExceptionInformation
    if code in (0, _BREAKPOINT):
        return None
    frames = [_frame(modules, record.ExceptionAddress)]
    with suppress(EOFError, ValueError, IndexError, struct.error, pefile.PEFormatError):
        for frame in _callers(dump, stream, modules, images):
            frames.append(frame)
    named = [frame.module for frame in frames if frame.module]
    own = (path for path in named if ntpath.basename(path).lower() not in WINDOWS_DLLS)
    return Crash(
        status_name(code),
        next(own, next(iter(named), None)),
        tuple(frames),
        code,
        parameters[1] if code == _ACCESS_VIOLATION and len(parameters) > 1 else None,
        stack_source="minidump",
    )


def _frame(modules: list[Any], address: int) -> Frame:
    for module in modules:
        if module.baseaddress <= address < module.endaddress:
            return Frame(module.name, address - module.baseaddress)
    return Frame(offset=address)


def _callers(
    dump: _Dump, stream: Any, modules: list[Any], images: dict[str, Any]
) -> Iterator[Frame]:
    *registers, address = struct.unpack_from("<17Q", dump.part(stream.ThreadContext), _REGISTERS_AT)
    start, stack = dump.stack_of(stream.ThreadId)

    def word(at: int) -> int:
        if not 0 <= at - start <= len(stack) - 8:
            raise ValueError("it is not on the stack")
        return int.from_bytes(stack[at - start : at - start + 8], "little")

    frame, tables = _frame(modules, address), dict[str, UnwindTables]()
    for depth in range(MOST_FRAMES - 1):
        if not (frame.module and frame.offset and images.get(frame.module)):
            return
        if frame.module not in tables:
            tables[frame.module] = UnwindTables(images[frame.module])
        # A return address may lie just past a function that ends in a call.
        inside = frame.offset - 1 if depth else frame.offset
        frame = _frame(modules, tables[frame.module].step(inside, registers, word))
        if frame.module:
            yield frame


def _gaps(
    crash: Crash | None, machine: str | None, changed: tuple[ChangedFile, ...]
) -> Iterator[Gap]:
    if crash and machine != "x86-64":
        yield Gap("the rest of the stack", "only that of an x86-64 process is unwound")
    elif crash and any(each.path == crash.frames[-1].module for each in changed):
        name = ntpath.basename(crash.frames[-1].module or "")
        why = f"it leads through {name}, which is not here as it was; give that drive with --root"
        yield Gap("the rest of the stack", why)
