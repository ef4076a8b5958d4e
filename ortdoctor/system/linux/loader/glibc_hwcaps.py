"""The subfolders that glibc tries first in every folder, which depend on the processor."""

from __future__ import annotations

from functools import cache, cached_property
from itertools import product

from ortdoctor.system.files import Files

# The x86-64 psABI's levels, as /proc/cpuinfo names their features. Each includes those before.
_LEVELS = (
    ("x86-64-v2", "cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3"),
    ("x86-64-v3", "avx avx2 bmi1 bmi2 f16c fma abm movbe xsave"),
    ("x86-64-v4", "avx512f avx512bw avx512cd avx512dq avx512vl"),
)
_PLATFORMS = {"x86-64": "x86_64", "x86": "i686", "arm": "v7l", "riscv": "riscv64"}
_LEGACY_CAPABILITIES = {"x86-64": ("x86_64",), "x86": ("sse2",)}


@cache
def _processor() -> frozenset[str]:
    """The vendor and features of this machine's processor; empty without /proc."""
    text = (Files().read_bytes("/proc/cpuinfo", 8192) or b"").decode(errors="replace")
    lines = (line for line in text.splitlines() if line.startswith(("vendor_id", "flags")))
    return frozenset(word for line in lines for word in line.split())


class Hwcaps:
    """An image is taken to run on this processor, or on a plain one of its own machine."""

    def __init__(self, machine: str | None, version: tuple[int, ...]) -> None:
        self._machine = machine or ""
        self._version = version

    def _has(self, features: str) -> bool:
        return self._machine == "x86-64" and _processor().issuperset(features.split())

    @cached_property
    def levels(self) -> tuple[str, ...]:
        """Names under glibc-hwcaps/, best first."""
        levels: list[str] = []
        for name, features in _LEVELS:
            if self._version < (2, 33) or not self._has(features):
                break
            levels.insert(0, name)
        return tuple(levels)

    @cached_property
    def platform(self) -> str:
        """What $PLATFORM stands for."""
        if self._version >= (2, 26) and self._has("GenuineIntel avx2 fma bmi1 bmi2 abm movbe"):
            return "haswell"
        return _PLATFORMS.get(self._machine, self._machine)

    @cached_property
    def legacy(self) -> tuple[str, ...]:
        """The parts of the older subfolders, outermost first."""
        if self._version >= (2, 37):
            return ()
        avx512 = ("avx512_1",) if self._has(f"GenuineIntel {_LEVELS[2][1]}") else ()
        return ("tls", self.platform, *avx512, *_LEGACY_CAPABILITIES.get(self._machine, ()))

    @cached_property
    def subfolders(self) -> tuple[str, ...]:
        """In the order tried; the folder itself comes after them all."""
        choices = product(*((part, "") for part in self.legacy))
        legacy = ("/".join(filter(None, parts)) for parts in choices)
        modern = (f"glibc-hwcaps/{level}" for level in self.levels)
        return tuple(dict.fromkeys(filter(None, (*modern, *legacy))))
