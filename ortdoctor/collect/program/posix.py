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
from typing import NoReturn

from ortdoctor.collect.program.crash_lines import with_source_lines
from ortdoctor.collect.program.guardian import guarding
from ortdoctor.collect.program.observed import Observed
from ortdoctor.collect.program.program_follower import ProgramFollower
from ortdoctor.collect.program.signals import hearing_of_children
from ortdoctor.facts.snapshot.program import Coverage
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.limits import set_limits
from ortdoctor.system.linux.process import procfs

if sys.platform == "win32":
    raise ImportError("not for Windows")

_PR_SET_PDEATHSIG = 1
_SECONDS_TO_END = 3.0  # what its calls showed is known only once the tracer has seen it end
FASTEST_POLL, SLOWEST_POLL = 0.01, 0.1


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
    follower = ProgramFollower(pid, debug, required)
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


def _wait(follower: ProgramFollower, deadline: Deadline) -> bool:
    """Whether the program had to be ended."""
    started, polls = time.monotonic(), 0
    while not follower.ended.is_set():
        if deadline.passed or follower.relay.must_kill:
            follower.sampler.sample_all(look_for_children=True)
            follower.stacks.before_kill(follower.attached)
            for pid in {follower.pid, *follower.sampler.alive()}:
                with suppress(OSError):
                    os.kill(pid, signal.SIGKILL)
            follower.ended.wait(_SECONDS_TO_END)
            return True
        follower.relay.pass_on(lambda: follower.stacks.before_signal(follower.attached))
        follower.relay.hint_at_second_ctrl_c()
        follower.stacks.follow_progress()
        polls += 1
        follower.sampler.sample_all(look_for_children=polls % 4 == 0)
        pause = min(max(FASTEST_POLL, (time.monotonic() - started) / 50), SLOWEST_POLL)
        follower.ended.wait(pause)
    return False


def _coverage(follower: ProgramFollower) -> Coverage:
    if not (follower.saw_all_end and procfs.available()) or follower.met_sanitizer:
        return "samples"
    return "loads" if follower.stepping.goes_on else "exits"


def _gaps(follower: ProgramFollower) -> Iterator[Gap]:
    if not procfs.available():
        yield Gap("the libraries that the program loaded", "there is no /proc")
    if not follower.attached:
        yield Gap("the program's stack, and crashes of its children", "ptrace was not used")
    for problem in follower.calls.problems if follower.calls else ():
        yield Gap("every session of the program", problem, required=True)
    if follower.churn.has_let_go and follower.exit_code:
        yield Gap(
            "the stacks of its later threads", "ORT had started hundreds, so they were let go"
        )
    if follower.met_sanitizer:
        yield Gap("the stacks of programs with a sanitizer", "LeakSanitizer rules out ptrace")
