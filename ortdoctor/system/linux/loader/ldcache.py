"""ld.so.cache, in the old format, the new one, and the two together."""

from __future__ import annotations

import os
import struct
from typing import NamedTuple

from ortdoctor.system.linux.loader.glibc_hwcaps import Hwcaps

LARGEST_CACHE = 16 << 20

_OLD_MAGIC = b"ld.so-1.7.0"
_NEW_MAGIC = b"glibc-ld.so.cache1.1"
_OLD_HEADER, _OLD_ENTRY = 16, 12
_NEW_HEADER, _NEW_ENTRY = 48, 24
_MOST_ENTRIES = 100_000
_LONGEST_NAME, _LONGEST_PATH = 256, 4096
_IN_GLIBC_HWCAPS = 1 << 62

# The entries that each machine's loader takes for its own.
_FLAGS = {
    "x86-64": (0x303,),
    "x86": (0x003, 0x001),
    "aarch64": (0xA03,),
    "arm": (0x903, 0xB03, 0x003),
    "ppc64": (0x503,),
    "s390": (0x403,),
}


class CacheEntry(NamedTuple):
    path: str
    flags: int
    hwcap: int


class LdCache:
    """A cache that makes no sense is empty, as it is to the loader."""

    def __init__(self, content: bytes) -> None:
        self._strings = b""
        self._entries: dict[bytes, list[tuple[int, int, int]]] = {}
        if content.startswith(_NEW_MAGIC):
            self._read_new(content)
        elif content.startswith(_OLD_MAGIC) and len(content) > _OLD_HEADER:
            end = _OLD_HEADER + _OLD_ENTRY * int.from_bytes(content[12:16], "little")
            aligned = end + -end % 8
            if content.startswith(_NEW_MAGIC, aligned):
                self._read_new(content[aligned:])
            elif end <= len(content):
                self._strings = content[end:]
                table = content[_OLD_HEADER:end][: _MOST_ENTRIES * _OLD_ENTRY]
                for flags, name, path in struct.iter_unpack("<iII", table):
                    self._add(name, path, flags, 0)

    def _read_new(self, content: bytes) -> None:
        if len(content) <= _NEW_HEADER:
            return
        order = ">" if content[28] & 3 == 3 else "<"
        (count,) = struct.unpack_from(order + "I", content, 20)
        if _NEW_HEADER + count * _NEW_ENTRY > len(content):
            return
        self._strings = content
        table = content[_NEW_HEADER : _NEW_HEADER + min(count, _MOST_ENTRIES) * _NEW_ENTRY]
        for flags, name, path, hwcap in struct.iter_unpack(order + "iII4xQ", table):
            self._add(name, path, flags, hwcap)

    def _add(self, name: int, path: int, flags: int, hwcap: int) -> None:
        text = self._string(name, _LONGEST_NAME)
        if text:
            self._entries.setdefault(text, []).append((path, flags, hwcap))

    def _string(self, start: int, longest: int) -> bytes:
        end = self._strings.find(b"\0", start, start + longest)
        return self._strings[start:end] if end >= 0 else b""

    def names(self) -> list[str]:
        return [name.decode(errors="replace") for name in self._entries]

    def entries(self, name: str) -> list[CacheEntry]:
        """For every machine, in the cache's order."""
        found = self._entries.get(name.encode(errors="replace"), [])[:256]
        return [
            CacheEntry(_decode(text), flags, hwcap)
            for path, flags, hwcap in found
            if (text := self._string(path, _LONGEST_PATH))
        ]

    def lookup(self, name: str, machine: str | None, hwcaps: Hwcaps) -> list[str]:
        """The files that suit this machine, best first. The loader tries only the first."""
        accepted = _FLAGS.get(machine or "")
        ranked = []
        for entry in self.entries(name):
            if accepted is not None and entry.flags not in accepted:
                continue
            # ldconfig derives an entry's capabilities from its folders, so they are read back so.
            folders = entry.path.split("/")[:-1]
            if entry.hwcap & _IN_GLIBC_HWCAPS:
                if folders and folders[-1] in hwcaps.levels:
                    ranked.append((hwcaps.levels.index(folders[-1]), entry.path))
            elif not entry.hwcap or set(folders[-entry.hwcap.bit_count() :]) <= set(hwcaps.legacy):
                ranked.append((_MOST_ENTRIES, entry.path))
        return [path for _, path in sorted(ranked, key=lambda pair: pair[0])]


def _decode(path: bytes) -> str:
    return os.fsdecode(path) if os.name == "posix" else path.decode(errors="replace")
