"""A module's exported functions, read from the memory of a debugged process."""

from __future__ import annotations

import struct
import sys

from ortdoctor.system.windows.process import api
from ortdoctor.system.windows.process.modules import Module

if sys.platform != "win32":
    raise ImportError("for Windows only")


def exports_starting(process: int, module: Module, prefix: str, largest: int) -> dict[str, int]:
    """Their addresses. Nothing if the table has more than `largest` bytes, or is malformed."""
    header = module.base + api.read_number(process, module.base + 0x3C, 4)
    directory = header + (120 if module.bits == 32 else 136)
    start, size = (api.read_number(process, directory + at, 4) for at in (0, 4))
    table = api.read_memory(process, module.base + start, size) if 0 < size <= largest else b""
    wanted, found = prefix.encode(), {}
    if wanted not in table:
        return {}
    try:
        count, functions, names, ordinals = struct.unpack_from("<24x4I", table)
        for index, name in enumerate(struct.unpack_from(f"<{count}I", table, names - start)):
            if table.startswith(wanted, name - start):
                (ordinal,) = struct.unpack_from("<H", table, ordinals - start + 2 * index)
                (offset,) = struct.unpack_from("<I", table, functions - start + 4 * ordinal)
                text = table[name - start :].partition(b"\0")[0].decode("latin-1")
                if not start <= offset < start + size:  # or else it is forwarded to another DLL
                    found[text] = module.base + offset
    except struct.error:
        return {}
    return found
