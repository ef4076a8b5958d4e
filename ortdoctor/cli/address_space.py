"""Under `ulimit -v`, which is a fault to diagnose, the doctor must itself stay within the limit."""

from __future__ import annotations

import sys
from contextlib import suppress

_M_ARENA_MAX = -8


def spare_address_space() -> None:
    """glibc would reserve 8 MB of stack and a heap of 64 MB for each of our threads."""
    if sys.platform == "linux":
        import resource

        sizes = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
        if set(sizes) != {resource.RLIM_INFINITY} or stack not in (8 << 20, resource.RLIM_INFINITY):
            import threading

            threading.stack_size(2 << 20)
            with suppress(ImportError, OSError, AttributeError):  # no ctypes, or not glibc
                import ctypes

                ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
