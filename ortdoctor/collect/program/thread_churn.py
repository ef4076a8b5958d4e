"""Stops following the threads of a Python that creates and destroys sessions by the hundred.

Each thread that ORT starts stops the program three times, which would cost more than its session.
The Python watcher sees those sessions all the same, and a probe can replay a crash for its stack.
"""

from __future__ import annotations

from collections import Counter

from ortdoctor.system.linux.process import procfs

_STARTS_BETWEEN_LOOKS = 100


class ThreadChurn:
    def __init__(self) -> None:
        self.has_let_go = False
        self._starts: Counter[int] = Counter()  # by the thread that made them

    def is_to_let_go(self, thread: int) -> bool:
        """Called while the thread is stopped, having just started another."""
        self._starts[thread] += 1
        starts = self._starts[thread]
        if starts % _STARTS_BETWEEN_LOOKS:
            return False
        # Threads that live on, as those of a few sessions on many cores do, cost nothing more.
        alive = int(procfs.status(thread).get(b"Threads", starts))
        if starts - alive < _STARTS_BETWEEN_LOOKS or not _is_in_orts_python_module(thread):
            return False
        self.has_let_go = True
        return True


def _is_in_orts_python_module(thread: int) -> bool:
    from ortdoctor.system.linux.process import ptrace
    from ortdoctor.system.linux.process.stack import read_stack

    frames = read_stack(thread, ptrace.registers(thread))
    return any("onnxruntime_pybind11_state" in (frame.module or "") for frame in frames)
