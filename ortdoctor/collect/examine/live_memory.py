"""The few things that only the memory of a live process tells. Reading it needs no pause."""

from __future__ import annotations

import os
import re
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from ortdoctor.facts.catalog import providers
from ortdoctor.support.paths import base_name
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.memory import Memory, Unreadable

if sys.platform == "win32":
    raise ImportError("not for Windows")

_AT_EXECFN = 31
_MOST_VARIABLES = 5000
_LONGEST_VARIABLE = 128 << 10
_READ_AT_START = ("LD_", "GLIBC_", "PYTHON")  # so a later change has no effect in this process
# Python keeps the text of each warning that it has given, so as not to give it twice.
_REFUSAL = re.compile(rb"Specified provider '(\w{1,40})' is not in available provider names")
_PIECE, _OVERLAP = 4 << 20, 128
_LARGEST_SEARCHED, _MOST_SEARCHED = 256 << 20, 512 << 20


def peek(pid: int, address: int, size: int) -> bytes:
    with suppress(OSError, Unreadable), closing(Memory(pid)) as memory:
        return memory.read(address, size)
    return b""


def start_of(pid: int) -> tuple[dict[str, str], str]:
    """The process's variables as ORT sees them, and the path by which it was started."""
    first = _as_variables(procfs.read(f"/proc/{pid}/environ").split(b"\0"))
    now, executed = dict[str, str](), ""
    with suppress(OSError, Unreadable, struct.error), closing(Memory(pid)) as memory:
        now = _as_variables(_current_entries(memory))
        auxiliary = dict(struct.iter_unpack("<QQ", procfs.read(f"/proc/{pid}/auxv")))
        executed = os.fsdecode(_text(memory, auxiliary.get(_AT_EXECFN, 0)))
    if not (first and now):  # setproctitle moves them, and writes over the first ones
        return first or now, executed
    early = {name: value for name, value in first.items() if name.startswith(_READ_AT_START)}
    late = {name: value for name, value in now.items() if not name.startswith(_READ_AT_START)}
    return {**early, **late}, executed


def _as_variables(entries: Iterable[bytes]) -> dict[str, str]:
    pairs = (os.fsdecode(entry).partition("=") for entry in entries)
    return {name: value for name, equals, value in pairs if equals and name and " " not in name}


def _current_entries(memory: Memory) -> Iterator[bytes]:
    """A program that uses `environ` has its own copy of that pointer, which hides libc's."""
    mapped = list(memory.mapped_files().items())
    libc = (each for each in mapped if base_name(each[0]).startswith(("libc.", "libc-", "ld-musl")))
    for _, start in (*mapped[:1], *libc):
        module = memory.module(start)
        address = module and (module.address_of("environ") or module.address_of("__environ"))
        if address and (table := memory.word(address)):
            for index in range(_MOST_VARIABLES):
                entry = memory.word(table + 8 * index)
                if not entry:
                    break
                yield _text(memory, entry)
            return


def _text(memory: Memory, address: int) -> bytes:
    text = memory.read(address, 512)
    if b"\0" not in text:
        text = memory.read(address, _LONGEST_VARIABLE)
    return text.partition(b"\0")[0]


def refused_providers(memory: Memory) -> tuple[str, ...]:
    """The providers that ORT's Python package has warned are not in its build."""
    names, left = set(), _MOST_SEARCHED
    heaps = (x for x in memory.regions if x.writable and x.path in ("", "[heap]"))
    for region in sorted(heaps, key=lambda region: region.end - region.start):
        size = region.end - region.start
        left -= size
        if size > _LARGEST_SEARCHED or left < 0:
            break
        for address in range(region.start, region.end, _PIECE):
            with suppress(Unreadable):
                data = memory.read(address, min(_PIECE + _OVERLAP, region.end - address))
                names.update(_REFUSAL.findall(data))
    known = (provider for provider in providers.PROVIDERS if provider.name.encode() in names)
    return tuple(provider.name for provider in known if not provider.remote)
