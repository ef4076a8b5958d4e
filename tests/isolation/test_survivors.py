"""Nothing is left running, however the probe or the doctor ends."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from fixtures.faults import faults_library, without_ptrace
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children.tree import start_sentinel
from tests.isolation.children import (
    PATIENCE,
    calling,
    eventually,
    is_gone,
    run_child,
    run_in_doctor,
    start_doctor,
)

HOSTS = pytest.mark.parametrize("forbidden", [False, True], ids=["ptrace", "forbidden"])


def family(tmp_path, then, own_session=True):
    """A child with two sleeping children that hold its pipes, one perhaps in its own session."""
    return f"""
        import subprocess
        kin = [subprocess.Popen(["sleep", "300"], start_new_session=s) for s in (0, {own_session})]
        with open({str(tmp_path / "partial")!r}, "w") as file:
            print(os.getpid(), *(child.pid for child in kin), file=file)
        os.rename(file.name, {str(tmp_path / "pids")!r})
        {then}
        """


def hang():
    return calling(faults_library(), "wait_for_ever", holding_gil=True)


def assert_all_end(tmp_path):
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 3
    eventually(lambda: all(map(is_gone, pids)))


@HOSTS
def test_after_a_finish(tmp_path, forbidden):
    run = run_in_doctor(family(tmp_path, "pass"), [without_ptrace()] * forbidden)
    assert run.ending == "finished"
    assert_all_end(tmp_path)


@HOSTS
def test_after_a_timeout(tmp_path, forbidden):
    for timeout in 1, 20:  # on a busy machine, the child may not get that far in a second
        wrapper = [without_ptrace()] * forbidden
        run = run_in_doctor(family(tmp_path, hang()), wrapper, timeout=timeout)
        if run.stage:
            break
    assert run.ending == "timed-out"
    assert_all_end(tmp_path)


@HOSTS
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_after_the_doctor_is_signalled(tmp_path, forbidden, number):
    # With neither ptrace nor a living doctor, the kernel can reach only the process group.
    body = family(tmp_path, hang(), own_session=not forbidden or number == signal.SIGINT)
    wrapper = ["env", "--default-signal=INT", *[without_ptrace()] * forbidden]
    with start_doctor(body, wrapper, stderr=subprocess.DEVNULL) as doctor:
        eventually((tmp_path / "pids").exists)
        doctor.send_signal(number)
        assert doctor.wait(PATIENCE) == -number
    assert_all_end(tmp_path)


def test_cancelling_ends_this_check_and_not_the_next(tmp_path):
    deadline = Deadline()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_child, family(tmp_path, hang()), deadline=deadline)
        eventually((tmp_path / "pids").exists)
        deadline.cancel()
        assert (running.result().ending, running.result().crash) == ("deadline", None)
    assert_all_end(tmp_path)
    assert run_child("pass", deadline=deadline).ending == "deadline"
    assert run_child("pass").ending == "finished"


def test_the_sentinel_used_on_macos_kills_the_group_when_its_pipe_closes():
    reader, writer = os.pipe()
    with subprocess.Popen(["sleep", "300"], start_new_session=True) as child, ExitStack() as stack:
        stack.callback(child.kill)
        start_sentinel(reader, child.pid, stack)
        os.close(reader)
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.2)
        os.close(writer)
        assert child.wait(PATIENCE) == -signal.SIGKILL


@pytest.mark.full
def test_with_no_proc_and_nothing_writable():
    locked = ["bwrap", "--ro-bind", "/", "/", "--tmpfs", "/proc", "--remount-ro", "/proc"]
    run = run_in_doctor(calling(faults_library(), "write_nowhere"), locked)
    assert (run.crash.stack_source, run.crash.frames[0].symbol) == (
        "signal handler",
        "write_nowhere",
    )
    assert str(faults_library()) in run.trace.loaded
