"""Reads the load commands of Mach-O files, with macholib's structures.

Its `MachO` class is not used, because that reads every section into memory.
"""

from __future__ import annotations

import hashlib
import io
import os
import struct
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from macholib import mach_o

from ortdoctor.facts.snapshot.linking import Binary, Signature, Slice

_MACHINES = {0x01000007: "x86-64", 0x0100000C: "aarch64", 7: "x86", 12: "arm", 18: "ppc"}
_HEADERS = {
    b"\xcf\xfa\xed\xfe": (mach_o.mach_header_64, "<"),
    b"\xce\xfa\xed\xfe": (mach_o.mach_header, "<"),
    b"\xfe\xed\xfa\xce": (mach_o.mach_header, ">"),
}
_FAT_ENTRIES = {b"\xca\xfe\xba\xbe": mach_o.fat_arch, b"\xca\xfe\xba\xbf": mach_o.fat_arch64}
_PLATFORMS = {1: "macos", 2: "ios", 6: "catalyst", 7: "ios-simulator"}
_OLD_PLATFORMS = {mach_o.LC_VERSION_MIN_MACOSX: "macos", mach_o.LC_VERSION_MIN_IPHONEOS: "ios"}
_NEEDS = (mach_o.LC_LOAD_DYLIB, mach_o.LC_REEXPORT_DYLIB, mach_o.LC_LOAD_UPWARD_DYLIB)
_LOADABLE = (mach_o.MH_EXECUTE, mach_o.MH_DYLIB, mach_o.MH_BUNDLE)
_LARGEST_COMMANDS = 1 << 20
_CODE_DIRECTORY = 0xFADE0C02
_HASHES = {1: hashlib.sha1, 2: hashlib.sha256}


class _Damage(Exception):
    pass


def read_macho(stream: BinaryIO, path: str, size: int) -> Binary:
    """Never raises. A universal file has no one `machine`; the rest is its arm64 slice's."""
    binary = Binary(path, "macho", size)
    try:
        slices = tuple(_read_slice(stream, *place) for place in _places(stream, size))
    except _Damage as damage:
        return replace(binary, damage=str(damage))
    except (struct.error, ValueError, TypeError):
        return replace(binary, damage="its Mach-O headers are malformed or cut short")
    first = next((each for each in slices if each.machine == "aarch64"), slices[0])
    return replace(
        binary,
        bits=64 if first.machine in ("aarch64", "x86-64") else 32,
        machine=first.machine if len({each.machine for each in slices}) == 1 else None,
        soname=first.install_name,
        needed=first.needed,
        is_program=first.is_program,
        rpath=first.rpath,
        slices=slices,
    )


def _places(stream: BinaryIO, size: int) -> list[tuple[int, int]]:
    """The offset and the size of each slice."""
    entry = _FAT_ENTRIES.get(stream.read(4))
    if entry is None:
        return [(0, size)]
    stream.seek(0)
    count = mach_o.fat_header.from_fileobj(stream).nfat_arch
    entries = [entry.from_fileobj(stream) for _ in range(count)]
    end = max(each.offset + each.size for each in entries)
    if end > size:
        raise _Damage(f"cut short: {size} bytes of at least {end}")
    return [(int(each.offset), int(each.size)) for each in entries]


def _read_slice(stream: BinaryIO, offset: int, size: int) -> Slice:
    stream.seek(offset)
    magic = stream.read(4)
    if magic not in _HEADERS:
        raise _Damage("a static archive, not a library" if magic == b"!<ar" else "a slice is blank")
    kind, endian = _HEADERS[magic]
    stream.seek(offset)
    header = kind.from_fileobj(stream, _endian_=endian)
    if header.filetype not in _LOADABLE:
        raise _Damage("an object or debug file, not a library")
    block = stream.read(min(header.sizeofcmds, _LARGEST_COMMANDS))
    machine = _MACHINES.get(int(header.cputype), f"machine {header.cputype:#x}")
    found = Slice(machine, is_program=header.filetype == mach_o.MH_EXECUTE)
    for number, command, whole in _commands(block, header.ncmds, endian):
        if number in (mach_o.LC_SEGMENT, mach_o.LC_SEGMENT_64):
            end = command.fileoff + command.filesize
            if end > size:
                raise _Damage(f"cut short: {size} bytes of at least {end}")
        elif number == mach_o.LC_CODE_SIGNATURE:
            found = replace(found, signature=_signature(stream, offset, command))
        else:
            found = _with_command(found, number, command, whole)
    return found


def _commands(block: bytes, count: int, endian: str) -> Iterator[tuple[int, Any, bytes]]:
    """Each known command's number, its structure, and all of its bytes."""
    position = 0
    for _ in range(count):
        number, size = struct.unpack_from(f"{endian}II", block, position)
        whole = block[position : position + size]
        if size < 8 or len(whole) < size:
            raise ValueError("a command runs past the end")
        if kind := mach_o.LC_REGISTRY.get(number):
            yield number, kind.from_fileobj(io.BytesIO(whole[8:]), _endian_=endian), whole
        position += size


def _with_command(found: Slice, number: int, command: Any, whole: bytes) -> Slice:
    if number == mach_o.LC_ID_DYLIB:
        return replace(found, install_name=_text(whole, command.name))
    if number in _NEEDS:
        return replace(found, needed=(*found.needed, _text(whole, command.name)))
    if number == mach_o.LC_LOAD_WEAK_DYLIB:
        return replace(found, weakly_needed=(*found.weakly_needed, _text(whole, command.name)))
    if number == mach_o.LC_RPATH:
        return replace(found, rpath=(*found.rpath, _text(whole, command.path)))
    if found.platform == "macos":  # a file may name Catalyst as well
        return found
    if number == mach_o.LC_BUILD_VERSION:
        platform = _PLATFORMS.get(int(command.platform), f"platform {command.platform}")
        least = command.minos
    elif number in _OLD_PLATFORMS:
        platform, least = _OLD_PLATFORMS[number], command.version
    else:
        return found
    return replace(found, platform=platform, least_version=_dotted(least), sdk=_dotted(command.sdk))


def _text(whole: bytes, start: int) -> str:
    return os.fsdecode(whole[start:].partition(b"\0")[0])


def _dotted(version: int) -> str:
    text = f"{version >> 16}.{version >> 8 & 0xFF}"
    return f"{text}.{version & 0xFF}" if version & 0xFF else text


def _signature(stream: BinaryIO, offset: int, command: Any) -> Signature:
    """Only the first page is hashed. It holds the load commands, which is what tools edit."""
    start = offset + command.dataoff
    stream.seek(start + 8)
    (count,) = struct.unpack(">I", stream.read(4))
    for _, place in list(struct.iter_unpack(">II", stream.read(8 * min(count, 32)))):
        stream.seek(start + place)
        directory = stream.read(40)
        if directory[:4] != _CODE_DIRECTORY.to_bytes(4, "big"):
            continue
        hashes_at, limit, length, kind, page_bits = struct.unpack(">16xI12xIBBxB", directory)
        if kind not in _HASHES or not 0 < page_bits <= 16:
            continue
        stream.seek(start + place + hashes_at)
        recorded = stream.read(length)
        stream.seek(offset)
        page = stream.read(min(limit, 1 << page_bits))
        return "present" if _HASHES[kind](page).digest()[:length] == recorded else "stale"
    return "present"
