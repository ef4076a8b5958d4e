"""How many processors there are, and how much of their time a process may have."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from ortdoctor.system.files import Files

_GROUPS = "/sys/fs/cgroup"
_CPUS = "/sys/devices/system/cpu"


def physical_cores(files: Files) -> int | None:
    """ORT starts a thread for each. The hardware threads of one core count once."""
    names = [name for name in files.listdir(_CPUS) if name.removeprefix("cpu").isdecimal()]
    siblings = {_text(files, f"{_CPUS}/{name}/topology/thread_siblings_list") for name in names}
    return len(siblings - {""}) or None


def cpu_quota(files: Files, process: int | str = "self") -> float | None:
    """In CPUs, as `docker run --cpus` gives it. The tightest of its groups counts."""
    quotas: list[float] = []
    for line in _text(files, f"/proc/{process}/cgroup").splitlines():
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        for folder in _folders(posixpath.join(_GROUPS, controllers), group):
            names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            words = " ".join(_text(files, f"{folder}/{name}") for name in names).split()
            if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
                quotas.append(int(words[0]) / int(words[1]))
    return min(quotas, default=None)


def _folders(mount: str, group: str) -> Iterator[str]:
    """The group and those above it. In a container, its own group is the mount itself."""
    parts = [part for part in group.split("/") if part not in ("", "..")]
    for depth in range(len(parts) + 1):
        yield posixpath.join(mount, *parts[:depth]).rstrip("/")


def _text(files: Files, path: str) -> str:
    return (files.read_bytes(path, 1 << 16) or b"").decode(errors="replace")
