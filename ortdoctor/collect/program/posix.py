"""Runs the user's program on Linux or macOS, as if the shell had started it."""

from __future__ import annotations

import errno
import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn

from ortdoctor.collect.program.crash_lines import with_source_lines
from ortdoctor.collect.program.guardian import guarding
from ortdoctor.collect.program.observed import Observed, SeenProcess
from ortdoctor.collect.program.open_attempts import OpenAttempts
from ortdoctor.collect.program.sampler import Sampler
from ortdoctor.collect.program.signals import Relay, hearing_of_children
from ortdoctor.collect.program.stepping import Stepping
from ortdoctor.collect.program.stopping import Stacks
from ortdoctor.facts.snapshot.program import Coverage
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children.blame import bare_crash
from ortdoctor.system.children.follower import Follower
from ortdoctor.system.limits import set_limits
from ortdoctor.system.linux.process import procfs

if TYPE_CHECKING:
    from ortdoctor.collect.program.calls.linux import CallTracer

if sys.platform == "win32":
    raise ImportError("not for Windows")

_PR_SET_PDEATHSIG = 1
FASTEST_POLL, SLOWEST_POLL = 0.01, 0.1
_SANITIZER_NAMES = (b"__asan_init", b"__lsan_init", b"libasan.so", b"liblsan.so")
_DYNAMIC_NAMES_END = 4 << 20  # they come near the start of a file


class _ProgramFollower(Follower):
    def __init__(self, pid: int, debug: bool, required: Sequence[str]) -> None:
        super().__init__(pid, threads=True, stacks=True, disposable=False, attach=debug)
        self.sampler = Sampler(pid)
        self.stepping = Stepping(required)
        self.attempts = OpenAttempts(self.sampler.sample)
        self.relay = Relay(pid)
        self.stacks = Stacks(pid, self.sampler)
        self.calls = _call_tracer(self.sampler) if debug else None
        self.met_sanitizer = False
        self.saw_all_end = False
        self._sanitized: dict[tuple[int, int], bool] = {}

    def signalled(self, thread: int, number: int) -> None:
        from ortdoctor.system.linux.process import ptrace

        self.stacks.signalled(number, lambda: ptrace.signal_info(thread).sender)
        is_program = thread == self.pid or os.path.exists(f"/proc/{self.pid}/task/{thread}")
        if is_program and ptrace.signal_info(thread).sender != os.getpid():
            self.relay.program_got(number)

    def lets_go(self, pid: int) -> bool:
        """LeakSanitizer traces its own process at exit, and fails it if somebody else does."""
        with suppress(OSError), open(f"/proc/{pid}/exe", "rb") as file:
            status = os.fstat(file.fileno())
            key = status.st_ino, status.st_mtime_ns
            if key not in self._sanitized:
                self._sanitized[key] = _names_sanitizer(file.read(_DYNAMIC_NAMES_END))
            if self._sanitized[key] or _names_sanitizer(procfs.read(f"/proc/{pid}/environ")):
                self.met_sanitizer = True
                self.sampler.sample(pid, new_program=True)
                return True
        return False

    def paused(self, thread: int, event: int) -> None:
        from ortdoctor.system.linux.process import ptrace

        if self.calls and event == ptrace.EVENT_EXEC:
            self.calls.began_program(thread)
        elif self.calls and event == ptrace.EVENT_FORK:
            self.calls.forked(ptrace.event_message(thread))
        self._look(thread, new_program=event == ptrace.EVENT_EXEC)

    def swallows(self, thread: int, number: int) -> bool:
        return number == signal.SIGURG and self.calls is not None and self.calls.took_signal(thread)

    def crashed(self, thread: int, registers: tuple[int, ...]) -> None:
        if self.calls:
            self.calls.crashed(thread, registers)

    def _look(self, thread: int, new_program: bool = False) -> None:
        if process := self.sampler.sample(thread, new_program):
            self.stepping.paused(thread, process)

    def steps(self, thread: int) -> bool:
        return self.stepping.covers(thread) or self.attempts.follows(thread)

    def stepped(self, thread: int) -> None:
        self.attempts.stepped(thread)
        if self.stepping.count_stop(thread):
            self._look(thread)

    def finished(self, thread: int, exit_code: int) -> None:
        if thread == self.pid and self.attached:
            self.saw_all_end = self.follows_children and not _traces_any()
        process = self.sampler.ended(thread)
        if process and exit_code < 0:
            process.crash = self.crashes.pop(thread, None) or bare_crash(-exit_code)
        elif process:
            process.exit_code = exit_code
            # Go's handler answers a fault with an exit code, and so may a JVM's.
            process.crash = self.crashes.pop(thread, None) if exit_code else None
        if self.calls and (calls := self.calls.ended(thread, exit_code != 0)) and process:
            process.calls = calls
        if self.calls and thread == self.pid:
            for pid, calls in self.calls.let_go().items():
                self.sampler.processes.setdefault(pid, SeenProcess(pid)).calls = calls


def _call_tracer(sampler: Sampler) -> CallTracer | None:
    from ortdoctor.system.linux.process.hooks.machine import this_machine

    machine = this_machine()
    if machine is None or not procfs.available():
        return None
    try:
        from ortdoctor.collect.program.calls.linux import CallTracer
    except ImportError:  # a Python without ctypes
        return None
    return CallTracer(machine, sampler.sample)


def _traces_any() -> bool:
    """Whether this thread does; a child that was forked a moment ago counts."""
    from ortdoctor.system.linux.process import ptrace

    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT | ptrace.WAIT_FOR_OWN_TRACEES)
    except ChildProcessError:
        return False
    return True


def _names_sanitizer(data: bytes) -> bool:
    return any(name in data for name in _SANITIZER_NAMES)


def run_program(
    command: Sequence[str],
    environment: Mapping[str, str],
    deadline: Deadline,
    debug: bool,
    required: Sequence[str],
    streams: Mapping[int, int],
    limits: Mapping[str, int | None] | None = None,
) -> Observed:
    debug = debug and not _gains_privileges(command[0], environment)
    gate, opener = os.pipe()
    failure, reporter = os.pipe()
    doctor = os.getpid()
    pid = os.fork()  # subprocess cannot hold a child back until it is traced
    if pid == 0:
        os.close(opener)
        _become(command, environment, streams, limits or {}, doctor, gate, reporter)
    os.close(gate)
    os.close(reporter)
    follower = _ProgramFollower(pid, debug, required)
    with (
        hearing_of_children(),
        guarding(pid),
        follower.relay.listening(),
        open(failure, "rb") as reasons,
    ):
        follower.start()
        follower.ready.wait()
        os.close(opener)
        if reason := reasons.read():
            follower.ended.wait()
            raise OSError(int(reason), os.strerror(int(reason)))
        is_killed = _wait(follower, deadline)
    code = -signal.SIGKILL if is_killed else follower.exit_code or 0
    processes = tuple(follower.sampler.processes.values())
    processes[0].executable = processes[0].executable or _located(command[0], environment)
    for process in processes:
        process.crash = process.crash and with_source_lines(process.crash)
    gaps, coverage = tuple(_gaps(follower)), _coverage(follower)
    return Observed(
        128 - code if code < 0 else code,
        processes,
        stopped_by_deadline=is_killed and not follower.relay.must_kill,
        gaps=gaps,
        coverage=coverage,
        stacks=follower.stacks.taken,
        interrupted=follower.relay.interrupted,
    )


def _located(name: str, environment: Mapping[str, str]) -> str | None:
    path = shutil.which(name, path=environment.get("PATH"))
    return path and os.path.abspath(path)


def _become(
    command: Sequence[str],
    environment: Mapping[str, str],
    streams: Mapping[int, int],
    limits: Mapping[str, int | None],
    doctor: int,
    gate: int,
    reporter: int,
) -> NoReturn:
    try:
        for number, replacement in streams.items():
            os.dup2(replacement, number)
        for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them
            signal.signal(number, signal.SIG_DFL)
        if sys.platform == "linux":
            with suppress(ImportError):
                import ctypes

                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        os.read(gate, 1)
        if os.getppid() == doctor:
            set_limits(limits)
            _execute(command, environment)
    except OSError as error:
        os.write(reporter, str(error.errno).encode())
    finally:
        os._exit(127)


def _execute(command: Sequence[str], environment: Mapping[str, str]) -> None:
    """As in a shell, a text file with no #! line is a shell script."""
    if not command[0]:
        raise OSError(errno.ENOENT, "")
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        path = _located(command[0], environment)
        if error.errno == errno.ENOEXEC and path:
            with open(path, "rb") as file:
                if b"\0" not in file.readline(80):
                    os.execve("/bin/sh", ["sh", path, *command[1:]], environment)
        raise


def _gains_privileges(name: str, environment: Mapping[str, str]) -> bool:
    """A program that is traced does not get them."""
    path = _located(name, environment)
    return bool(path and os.geteuid() and os.stat(path).st_mode & (stat.S_ISUID | stat.S_ISGID))


def _wait(follower: _ProgramFollower, deadline: Deadline) -> bool:
    """Whether the program had to be ended."""
    started, polls = time.monotonic(), 0
    while not follower.ended.is_set():
        if deadline.passed or follower.relay.must_kill:
            follower.sampler.sample_all(look_for_children=True)
            follower.stacks.before_kill(follower.attached)
            for pid in {follower.pid, *follower.sampler.alive()}:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            follower.ended.wait(0.5)
            return True
        follower.relay.pass_on(lambda: follower.stacks.before_signal(follower.attached))
        follower.relay.hint_at_second_ctrl_c()
        follower.stacks.follow_progress()
        polls += 1
        follower.sampler.sample_all(look_for_children=polls % 4 == 0)
        pause = min(max(FASTEST_POLL, (time.monotonic() - started) / 50), SLOWEST_POLL)
        follower.ended.wait(pause)
    return False


def _coverage(follower: _ProgramFollower) -> Coverage:
    if not (follower.saw_all_end and procfs.available()) or follower.met_sanitizer:
        return "samples"
    return "loads" if follower.stepping.goes_on else "exits"


def _gaps(follower: _ProgramFollower) -> Iterator[Gap]:
    if not procfs.available():
        yield Gap("the libraries that the program loaded", "there is no /proc")
    if not follower.attached:
        yield Gap("the program's stack, and crashes of its children", "ptrace was not used")
    for problem in follower.calls.problems if follower.calls else ():
        yield Gap("every session of the program", problem, required=True)
    if follower.met_sanitizer:
        yield Gap("the stacks of programs with a sanitizer", "LeakSanitizer rules out ptrace")
