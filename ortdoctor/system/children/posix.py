"""Runs a probe on Linux or macOS."""

from __future__ import annotations

import fcntl
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from io import FileIO

from ortdoctor.facts.snapshot.process import ChildRun, Crash, Ending, Frame, ProcessStacks
from ortdoctor.system.children import tree
from ortdoctor.system.children.blame import FAULTS, blame_by_trace, blamed_module
from ortdoctor.system.children.capture import Capture
from ortdoctor.system.children.follower import Follower
from ortdoctor.system.children.launch import Probe, child_command, child_environment, child_input
from ortdoctor.system.children.limit import Limit, ended_by
from ortdoctor.system.children.stand_in_for import start_options
from ortdoctor.system.limits import set_limits
from ortdoctor.system.linux.process import procfs
from ortdoctor.system.linux.process.ld_debug import LD_DEBUG, TraceSplitter
from ortdoctor.system.linux.process.progress import Progress

if sys.platform == "win32":
    raise ImportError("not for Windows")

PIPE_BYTES = 256 << 10
POLL_SECONDS = 0.05
NAP_SECONDS = 0.005  # the loader writes a line at a time, and waking for each would cost more
STACK_SECONDS = 2.0
DEATH_SECONDS = 0.25  # a process stuck in a driver may never die


def supervise(probe: Probe, limit: Limit, capture: Capture) -> ChildRun:
    started = time.monotonic()
    first = _Attempt(probe, limit, capture)
    run = first.run()
    crash = run.crash
    if crash is None or not probe.trace:
        return run
    if crash.code in FAULTS and not crash.frames and sys.platform == "linux":
        patience = limit.shortened(2 + 2 * (time.monotonic() - started))
        crash = _crash_again(probe, patience, first, crash) or crash
    return replace(run, crash=blame_by_trace(crash, run.trace))


def _crash_again(probe: Probe, limit: Limit, first: _Attempt, crash: Crash) -> Crash | None:
    """Runs the probe once more for its stack, by means too costly or risky for a first run."""
    if limit.reached():
        return None
    capture = Capture()
    by_ptrace = first.attached and procfs.available()
    try:
        attempt = _Attempt(probe, limit, capture)
        again = attempt.run(follow_threads=by_ptrace, handle_faults=not by_ptrace).crash
    except OSError:
        return None
    for event in capture.events.kept:
        if event["event"] == "fault" and event["signal"] == crash.code:
            frames = tuple(Frame(*frame) for frame in event["frames"])
            module, address = blamed_module(frames), event["address"]
            again = Crash(crash.signal, module, frames, crash.code, address, "signal handler")
    same = again and again.code == crash.code and capture.events.stage == first.capture.events.stage
    return again if same else None


class _Attempt:
    def __init__(self, probe: Probe, limit: Limit, capture: Capture) -> None:
        self.capture = capture
        self.attached = False
        self._probe, self._limit = probe, limit
        self._stderr = TraceSplitter(capture.stderr.feed)
        self._selector = selectors.PollSelector()
        self._unsent = b""
        self._progress = Progress()

    def run(self, follow_threads: bool = False, handle_faults: bool = False) -> ChildRun:
        mark = os.urandom(8).hex()
        with ExitStack() as cleanup:
            child, channel = self._start(mark, cleanup)
            follower = Follower(
                child.pid, threads=follow_threads, stacks=self._probe.trace, disposable=True
            )
            try:
                with ended_by(lambda: tree.kill_tree(child.pid, mark)):
                    follower.start()
                    self._unsent = child_input(self._probe, channel, handle_faults)
                    oom_kills = procfs.oom_kills()
                    follower.ready.wait()  # the child does nothing until it has its input
                    self.attached = follower.attached
                    ending = self._attend(follower)
                    pid = self.capture.events.pid or child.pid
                    stacks = self._stacks(follower, pid) if ending else None
            finally:
                follower.ended.wait(DEATH_SECONDS)
                child.returncode = 0  # the follower reaps it
            self._drain()
        recorded = self._stderr.processes.get(pid)
        trace = recorded.finish(follower.exit_code) if recorded else None
        if ending:
            is_hung = ending == "timed-out" and stacks and stacks.threads
            hung_at = stacks.threads[0].frames if stacks and is_hung else ()
            return ChildRun(ending, trace=trace, hung_at=hung_at, stacks=stacks)
        crash = follower.crash_of(pid)
        if crash is None:
            return ChildRun("exited-early", exit_code=follower.exit_code, trace=trace)
        starved = procfs.oom_killed_since(oom_kills) if crash.code == signal.SIGKILL else False
        return ChildRun("crashed", crash=crash, trace=trace, out_of_memory=starved)

    def _stacks(self, follower: Follower, pid: int) -> ProcessStacks | None:
        if self._limit.is_cancelled or not procfs.available():
            return None
        stacks: ProcessStacks | None = ProcessStacks(pid)
        if self._probe.trace and self.attached:
            follower.take_stack_and_kill(pid)
            follower.ended.wait(STACK_SECONDS)
            stacks = follower.stopped_at
        if self._probe.trace and not (stacks and stacks.threads):
            from ortdoctor.system.linux.process.live_stacks import read_process

            stacks = read_process(pid, use_ptrace=False)
        return stacks and replace(stacks, idle_seconds=self._progress.idle_seconds())

    def _start(self, mark: str, cleanup: ExitStack) -> tuple[subprocess.Popen[bytes], int]:
        environment = {**child_environment(self._probe), tree.MARKER: mark}
        if self._probe.trace:
            # It goes to stderr: LD_DEBUG_OUTPUT would need a folder that can be written to.
            environment["LD_DEBUG"] = LD_DEBUG
        with ExitStack() as childs_ends:
            stdin, orders = _pipe(childs_ends, cleanup)
            os.set_blocking(orders.fileno(), False)
            self._selector.register(orders, selectors.EVENT_WRITE)
            lifeline, _ = _pipe(childs_ends, cleanup)
            stdout, stderr, channel = (
                self._listen(sink.feed, cleanup, childs_ends)
                for sink in (self.capture.stdout, self._stderr, self.capture.events)
            )
            child = subprocess.Popen(
                child_command(self._probe),
                env=environment,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                pass_fds=(channel, lifeline.fileno()),
                start_new_session=True,
                **start_options(),
                preexec_fn=partial(set_limits, self._probe.limits) if self._probe.limits else None,
            )
            tree.kill_when_closed(lifeline.fileno(), child.pid, cleanup)
            tree.forbid_core_files(child.pid)
        return child, channel

    def _listen(self, sink: Callable[[bytes], None], ours: ExitStack, theirs: ExitStack) -> int:
        reader, writer = _pipe(ours, theirs)
        if sys.platform == "linux":
            with suppress(OSError):
                fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        self._selector.register(reader, selectors.EVENT_READ, sink)
        return writer.fileno()

    def _attend(self, follower: Follower) -> Ending | None:
        """Until the child ends by itself, or a limit is reached."""
        while not follower.ended.is_set():
            if ending := self._limit.reached():
                return ending
            if self._has_stalled(follower.pid):
                return "timed-out"
            if not self._selector.get_map():
                follower.ended.wait(POLL_SECONDS)
            elif self._transfer(POLL_SECONDS) < 4096:
                follower.ended.wait(NAP_SECONDS)
        return None

    def _has_stalled(self, child: int) -> bool:
        if not self._progress.is_due:
            return False
        pid = self.capture.events.pid or child
        self._progress.look([pid, *procfs.children(pid)])
        stall = self._probe.stall
        return stall is not None and (self._progress.idle_seconds() or 0) >= stall

    def _transfer(self, timeout: float) -> int:
        moved = 0
        for key, _ in self._selector.select(timeout):
            if key.data is None:
                moved += self._send(key)
            elif data := os.read(key.fd, PIPE_BYTES):
                key.data(data)
                moved += len(data)
            else:
                self._selector.unregister(key.fd)
        return moved

    def _send(self, key: selectors.SelectorKey) -> int:
        try:
            sent = os.write(key.fd, self._unsent)
        except BlockingIOError:
            return 0
        except BrokenPipeError:
            sent = len(self._unsent)
        self._unsent = self._unsent[sent:]
        if not self._unsent and isinstance(key.fileobj, FileIO):
            self._selector.unregister(key.fd)
            key.fileobj.close()
        return sent

    def _drain(self) -> None:
        for _ in range(16):  # bounded, in case something escaped and is still writing
            if not self._transfer(0):
                break
        self._stderr.close()


def _pipe(reading: ExitStack, writing: ExitStack) -> tuple[FileIO, FileIO]:
    """Neither end is 0, 1 or 2, which are free if the doctor was started with them closed."""
    ends = []
    with ExitStack() as originals:
        pair = os.pipe()
        for descriptor in pair:
            originals.callback(os.close, descriptor)
        for descriptor, mode, owner in zip(pair, "rw", (reading, writing), strict=True):
            moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, 3)
            ends.append(owner.enter_context(FileIO(moved, mode)))
    return ends[0], ends[1]
