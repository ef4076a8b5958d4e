"""What Linux tells of other processes. Each answer is empty where /proc is not mounted."""

from __future__ import annotations

import os
from contextlib import suppress


def available() -> bool:
    """False too for the /proc of another PID namespace, whose numbers are not ours."""
    try:
        return os.readlink("/proc/self") == str(os.getpid())
    except OSError:
        return False


def read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def status(thread: int) -> dict[bytes, bytes]:
    lines = read(f"/proc/{thread}/status").splitlines() if available() else []
    return {name: value for name, _, value in (line.partition(b":\t") for line in lines)}


def marked_processes(variable: str, since: int) -> list[int]:
    """Processes younger than process `since` that have `variable` (NAME=VALUE)."""
    if not available():
        return []
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    with suppress(ValueError, IndexError):
        if int(read("/proc/loadavg").split()[-1]) >= since:  # the numbers have not wrapped around
            pids = [pid for pid in pids if pid > since]
    entry = variable.encode() + b"\0"
    return [pid for pid in pids if entry in read(f"/proc/{pid}/environ")]


def oom_kills() -> int | None:
    """How many processes the kernel has ended for want of memory, in this container if known."""
    for path in ("/sys/fs/cgroup/memory.events", "/proc/vmstat"):
        _, found, rest = read(path).partition(b"\noom_kill ")
        if found:
            return int(rest.split()[0])
    return None


def oom_killed_since(before: int | None) -> bool | None:
    after = oom_kills()
    return None if before is None or after is None else after > before


def children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task") if available() else []
    except OSError:
        return []
    lists = (read(f"/proc/{pid}/task/{thread}/children") for thread in threads)
    return [int(child) for listed in lists for child in listed.split()]


def is_fork(pid: int) -> bool:
    """Whether it has executed nothing since it was forked."""
    fields = read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
    return len(fields) > 6 and bool(int(fields[6]) & 0x40)  # PF_FORKNOEXEC
