"""A program that is stopped by Ctrl-C, SIGTERM or the deadline, and what is said of it."""

import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from fixtures.cases import Case
from fixtures.recipes.programs import program
from fixtures.tools import compile_c
from tests.isolation.children import PATIENCE
from tests.support.running import Outcome

pytestmark = pytest.mark.wheels

WITH_CHILD = """\
import os, signal, subprocess, sys, threading, time
def worker():
    threading.Event().wait()
threading.Thread(target=worker, daemon=True).start()
if sys.argv[1:]:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
child = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
print(flush=True)
os.waitpid(child.pid, 0)
"""
# ORT opens the model's path, and nobody ever writes to it.
STUCK_IN_ORT = """
    os.mkfifo("model.onnx")
    print(flush=True)
    onnxruntime.InferenceSession("model.onnx")
"""


@pytest.fixture
def stop(tmp_path):
    """Starts a case at a terminal, and once it has printed a line, calls each of `actions`."""

    def stop(case, *actions, options=(), pause=1):
        keyboard, terminal = pty.openpty()
        words = case.command("--format=json", "-o", "report.json", *options)
        with subprocess.Popen(
            ["env", "--default-signal", "setsid", "-c", *words],
            env=case.environment(),
            cwd=tmp_path,
            stdin=terminal,
            stdout=subprocess.PIPE,
        ) as doctor:
            doctor.stdout.readline()
            for action in actions:
                time.sleep(pause)
                action(doctor.pid, keyboard)
            code = doctor.wait(PATIENCE)
        os.close(keyboard)
        os.close(terminal)
        return Outcome(code, (tmp_path / "report.json").read_text(), "")

    return stop


def ctrl_c(_, keyboard):
    os.write(keyboard, b"\x03")


def terminate(pid, _):
    os.kill(pid, signal.SIGTERM)


def with_child(folder, *arguments):
    (folder / "app.py").write_text(WITH_CHILD)
    return Case(["--", sys.executable, folder / "app.py", *arguments], subcommand="run")


def calls(outcome):
    stacks = outcome.json["snapshot"]["program"]["stacks"]
    return [[thread["call"] for thread in process["threads"]] for process in stacks]


@pytest.mark.parametrize(
    ("actions", "options", "code"),
    [
        ([ctrl_c], [], -signal.SIGINT),
        ([terminate], [], 128 + signal.SIGTERM),
        ([terminate], ["--no-ptrace"], 128 + signal.SIGTERM),
        ([], ["--deadline=6"], 128 + signal.SIGKILL),
    ],
)
def test_every_process_has_its_stacks(stop, doctor, tmp_path, actions, options, code):
    outcome = stop(with_child(tmp_path), *actions, options=options)
    assert (outcome.exit_code, outcome.json["verdict"], outcome.alarms) == (code, "unknown", [])
    assert calls(outcome) == [["wait", "futex"], ["read"]]
    text = doctor("report", "report.json", "-v").stdout
    assert "it waits for a child process, at app.py:9" in text
    assert "waits for a lock or another thread, at app.py:3 in worker" in text
    assert "its child cat waits to read" in text
    assert "Stacks of cat" in text


def test_a_second_ctrl_c_kills(stop, tmp_path):
    outcome = stop(with_child(tmp_path, "deaf"), ctrl_c, ctrl_c)
    assert outcome.exit_code == -signal.SIGINT
    assert calls(outcome)[0] == ["wait", "futex"]
    assert "went on after Ctrl-C" in json.dumps(outcome.json["not_checked"])


def test_stuck_inside_ort_is_a_finding_and_the_probes_still_run(stop, tmp_path):
    outcome = stop(program(tmp_path, STUCK_IN_ORT), terminate, pause=3.5)
    finding = outcome.finding("hang")
    assert "waits to open a file inside ORT, at app.py:" in finding["summary"]
    assert (outcome.json["verdict"], outcome.provider("cpu")["status"]) == ("fail", "works")


@pytest.mark.parametrize(
    "rest", ["while True: kept.run(None, {'x': X})", "import time; time.sleep(600)"]
)
def test_a_program_that_is_busy_in_ort_or_idle_elsewhere_raises_no_alarm(stop, tmp_path, rest):
    body = f"kept = session(); kept.run(None, {{'x': X}}); print(flush=True)\n{rest}"
    outcome = stop(program(tmp_path, body), ctrl_c, pause=3)
    assert (outcome.json["verdict"], outcome.alarms) == ("unknown", [])


def test_a_native_program_goes_on_unharmed_after_its_stacks_are_taken(stop, tmp_path):
    source = """
        #include <pthread.h>
        #include <signal.h>
        #include <unistd.h>
        static volatile int asked;
        static void ask(int number) { asked = number; }
        static void *spin(void *unused) { while (!asked) {} return unused; }
        int main(void) {
            pthread_t thread;
            signal(SIGINT, ask);
            pthread_create(&thread, 0, spin, 0);
            write(1, "\\n", 1);
            pthread_join(thread, 0);
            return 40 + asked;
        }"""
    app = compile_c(tmp_path / "app", source, "-pthread")
    outcome = stop(Case(["--", app], subcommand="run"), ctrl_c)
    assert (outcome.exit_code, calls(outcome)) == (42, [["futex", None]])


@pytest.mark.parametrize("options", [[], ["--no-ptrace"]])
def test_the_exit_code_survives_an_ignored_sigchld(doctor, options):
    code = "import signal, sys; sys.exit(7 if signal.getsignal(signal.SIGCHLD) else 8)"
    wrapper = ["env", "--ignore-signal=CHLD"]
    outcome = doctor("run", *options, "--", sys.executable, "-c", code, wrapper=wrapper)
    assert outcome.exit_code == 7


@pytest.mark.parametrize(
    ("own", "given", "seen"),
    [(None, None, "unset"), (None, "C.UTF-8", "C.UTF-8"), ("C", None, "C"), ("C", "x", "x")],
)
def test_the_program_gets_lc_ctype_as_it_was_given(doctor, own, given, seen):
    options = ["--env", f"LC_CTYPE={given}"] if given else []
    command = ["sh", "-c", "echo ${LC_CTYPE-unset}"]
    outcome = doctor("run", *options, "--", *command, env={"LANG": None, "LC_CTYPE": own})
    assert outcome.stdout == f"{seen}\n"
