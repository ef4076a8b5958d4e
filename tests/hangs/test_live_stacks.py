"""Stacks that are read from a live process, held against that process's own account."""

import json
import subprocess
import sys
import time

import pytest

from fixtures.environments import find_python
from ortdoctor.system.linux.process import activity
from ortdoctor.system.linux.process.live_stacks import read_process

PROGRAM = """\
import json, os, sys, threading, time

def größe(lock):
    lock.acquire()

def 待つ(lock):
    for _ in range(1):
        list(map(größe, [lock]))
GAP
    return 1

def far(lock):
    x = 1
GAP
    待つ(lock)

def account():
    time.sleep(0.1)
    stacks = {}
    for thread in threading.enumerate():
        frame, stack = sys._current_frames()[thread.ident], []
        while frame:
            stack.append([frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno])
            frame = frame.f_back
        stacks[thread.native_id] = stack
    return stacks[worker.native_id]

lock = threading.Lock()
lock.acquire()
worker = threading.Thread(target=far, args=[lock], daemon=True)
worker.start()
print(json.dumps(account()), flush=True)
sys.exit(len(os.read(0, 9)))
""".replace("GAP", "\n" * 400)


@pytest.fixture
def start(tmp_path):
    children = []

    def start(source, python=sys.executable):
        (tmp_path / "app.py").write_text(source, encoding="utf-8")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        children.append(subprocess.Popen([python, tmp_path / "app.py"], **pipes))
        return children[-1], children[-1].stdout.readline()

    yield start
    for child in children:
        child.kill()
        child.communicate()


def settled(pid):
    while any(thread.state != "S" for thread in activity.threads_of(pid)):
        time.sleep(0.01)
    return pid


@pytest.mark.wheels
@pytest.mark.parametrize("version", ["3.8", "3.9", "3.10", "3.11", "3.12", "3.13", "3.14"])
def test_python_stacks_are_what_python_says(start, version):
    child, account = start(PROGRAM, find_python(version))
    main, worker = read_process(settled(child.pid)).threads
    assert [[f.file, f.function, f.line] for f in worker.python] == json.loads(account)
    assert [(f.function, f.line) for f in main.python] == [("<module>", PROGRAM.count("\n"))]


@pytest.mark.parametrize("use_ptrace", [True, False])
def test_each_thread_has_its_call_and_goes_on_afterwards(start, use_ptrace):
    child, _ = start(PROGRAM)
    main, worker = read_process(settled(child.pid), use_ptrace).threads
    assert (main.call, worker.call) == ("read", "futex")
    assert "libc" in main.frames[0].module
    assert any("python" in frame.module for frame in main.frames)
    assert worker.python[0].function == "größe"
    child.stdin.write(b"abc")
    child.stdin.flush()
    assert child.wait(60) == 3


def test_a_busy_process_is_told_from_one_that_waits(start):
    waiting, _ = start(PROGRAM)
    busy, _ = start("def spin():\n    print(flush=True)\n    while True: pass\nspin()")
    assert activity.loads([settled(waiting.pid), busy.pid]) == {waiting.pid: 0, busy.pid: 1}
    (thread,) = read_process(busy.pid).threads
    assert (thread.state, thread.python[0].function) == ("R", "spin")


def test_a_process_that_has_gone():
    child = subprocess.Popen(["true"])
    child.wait()
    assert read_process(child.pid) is None
