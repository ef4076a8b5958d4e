"""Sees to it that nothing a probe starts outlives it, or the doctor."""

from __future__ import annotations

import fcntl
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

from ortdoctor.system.linux.process import procfs

if sys.platform == "win32":
    raise ImportError("not for Windows")

MARKER = "ORTDOCTOR_PROBE"  # a variable by which descendants that left the group are known


def kill_tree(leader: int, mark: str) -> None:
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)
    killed: set[int] = set()
    for _ in range(20):  # one of them may have forked meanwhile
        found = set(procfs.marked_processes(f"{MARKER}={mark}", leader)) - killed
        if not found:
            return
        for pid in found:
            with suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= found


def kill_when_closed(lifeline: int, group: int, cleanup: ExitStack) -> None:
    """Kills the group when the pipe's other end closes, as it does however the doctor dies.

    On Linux the kernel does it, provided that the child keeps this end open. That needs no thread
    in the child, which native code could starve of the GIL.
    """
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
            fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    else:
        start_sentinel(lifeline, group, cleanup)


def start_sentinel(lifeline: int, group: int, cleanup: ExitStack) -> None:
    command = ["/bin/sh", "-c", f"read line; kill -9 -{group}"]
    with suppress(OSError):
        sentinel = cleanup.enter_context(
            subprocess.Popen(command, stdin=lifeline, start_new_session=True)
        )
        cleanup.callback(sentinel.kill)


def forbid_core_files(pid: int) -> None:
    if sys.platform == "linux":
        import resource

        # A limit of 0 does not stop a core that is piped to a program. A limit of 1 does.
        with suppress(OSError, ValueError):
            resource.prlimit(pid, resource.RLIMIT_CORE, (1, 1))
