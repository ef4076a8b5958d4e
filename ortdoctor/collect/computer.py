"""The kernel, processor and memory of this computer."""

from __future__ import annotations

import os
import platform
import re
import sys

from ortdoctor.facts.snapshot.origin import Origin
from ortdoctor.system.files import Files


def this_computer() -> Origin:
    return Origin(kernel=_kernel(), processor=_processor() or None, memory=_memory())


def _kernel() -> str:
    if sys.platform == "win32":
        return "{}.{}.{}".format(*sys.getwindowsversion())
    return os.uname().release


def _processor() -> str:
    if sys.platform == "win32":
        return os.environ.get("PROCESSOR_IDENTIFIER", "")
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.*)", Files().read_text("/proc/cpuinfo", 8192)))
    if "CPU part" in fields:  # Arm's processors give only numbers
        return f"implementer {fields.get('CPU implementer')}, part {fields['CPU part']}"
    return " ".join(fields.get("model name", platform.machine()).split())


def _memory() -> int | None:
    if sys.platform == "win32":
        import ctypes

        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which starts with its own size
        return status[1] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else None
    try:
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (OSError, ValueError):
        return None
