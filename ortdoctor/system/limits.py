"""Resource limits, as `ulimit` sets them. Windows has none."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from ortdoctor.facts.snapshot.surroundings import ResourceLimit

_MEGABYTE = 1 << 20
# For each: the least and the most that are unremarkable, and the usual value. None is no limit.
_USUAL: dict[str, tuple[int | None, int | None, int | None]] = {
    "RLIMIT_AS": (None, None, None),
    "RLIMIT_DATA": (None, None, None),
    "RLIMIT_CPU": (None, None, None),
    "RLIMIT_FSIZE": (None, None, None),
    # Each thread reserves a stack of this size, so a large limit does harm too.
    "RLIMIT_STACK": (7 * _MEGABYTE, 64 * _MEGABYTE, 8 * _MEGABYTE),
    "RLIMIT_NOFILE": (256, None, 1024),
    "RLIMIT_NPROC": (1024, None, 4096),
}


def unusual_limits(given: Mapping[str, int | None]) -> list[ResourceLimit]:
    """The unusual limits that a child would have: ours, or in their place the given ones."""
    if sys.platform == "win32":
        return []
    import resource

    found = []
    for name, (least, most, usual) in _USUAL.items():
        soft, hard = map(_number, resource.getrlimit(getattr(resource, name)))
        value = given.get(name, soft)
        if not _is_below(value, least) and (value is None or not _is_below(most, value)):
            continue
        if _is_below(hard, usual) and _is_below(value, hard):
            usual = hard
        found.append(ResourceLimit(name, value, usual, can_lift=not _is_below(hard, usual)))
    return found


def set_limits(limits: Mapping[str, int | None]) -> None:
    """Sets this process's soft limits, as far as its hard ones allow."""
    if sys.platform == "win32":
        return
    import resource

    for name, value in limits.items():
        kind = getattr(resource, name)
        soft = resource.RLIM_INFINITY if value is None else value
        with suppress(OSError, ValueError):
            resource.setrlimit(kind, (soft, resource.getrlimit(kind)[1]))


def _number(limit: int) -> int | None:
    """Linux gives no limit as -1, and macOS as the largest number."""
    return None if limit < 0 or limit >= sys.maxsize else limit


def _is_below(one: int | None, other: int | None) -> bool:
    return one is not None and (other is None or one < other)


def limits_of(pid: int) -> dict[str, int | None]:
    """The limits of another process that differ from ours."""
    found: dict[str, int | None] = {}
    if sys.platform == "linux":
        import resource

        for name in _USUAL:
            with suppress(OSError):
                theirs = resource.prlimit(pid, getattr(resource, name))[0]
                if theirs != resource.getrlimit(getattr(resource, name))[0]:
                    found[name] = _number(theirs)
    return found


@contextmanager
def room_for_ourselves() -> Iterator[dict[str, int | None]]:
    """Lifts the soft limits that could stop the doctor, and gives them for its probes to have."""
    tight = [each for each in unusual_limits({}) if each.can_lift]
    before = {each.name: each.value for each in tight}
    set_limits({each.name: each.usual for each in tight})
    try:
        yield before
    finally:
        set_limits(before)
