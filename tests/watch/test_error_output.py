"""The program's error output is scanned, and reaches its reader as it would have."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest

from fixtures.cases import Case
from fixtures.recipes.programs import program
from tests.isolation.children import PATIENCE, eventually

pytestmark = pytest.mark.wheels

ERROR = "[ONNXRuntimeError] : 3 : NO_SUCHFILE : Load model from absent.onnx failed"


@pytest.fixture
def start(tmp_path):
    def run(*command, options=("--format", "json", "-o", tmp_path / "report.json"), **streams):
        case = Case([*options, "--", *command], subcommand="run")
        return subprocess.Popen(case.command(), env=case.environment(), cwd=tmp_path, **streams)

    return run


def report(folder):
    return json.loads((folder / "report.json").read_text())


def printed(folder):
    return report(folder)["snapshot"]["program"]["printed"]


@pytest.mark.parametrize("kind", ["pipe", "socket", "file", "null"])
def test_only_orts_lines_are_kept_from_a_python_without_the_watcher(start, tmp_path, kind):
    body = "print('s3cret', file=sys.stderr); MODEL = 'absent.onnx'; session()"
    python, script = program(tmp_path, body).arguments[1:]
    (tmp_path / "log").write_text("[ONNXRuntimeError] : 1 : FAIL : from an earlier day\n")
    near, far = socket.socketpair()
    with near, far, (tmp_path / "log").open("a") as log:
        stderr = {"pipe": subprocess.PIPE, "socket": near, "file": log, "null": subprocess.DEVNULL}
        with start(python, "-I", script, stderr=stderr[kind]) as doctor:
            doctor.communicate(timeout=PATIENCE)
        assert kind != "socket" or far.recv(6) == b"s3cret"
    assert any(line.startswith(ERROR) for line in printed(tmp_path))
    assert not any(word in str(report(tmp_path)) for word in ("s3cret", "earlier day"))


def test_one_pipe_keeps_its_bytes_and_their_order_and_the_report_comes_last(start):
    code = """import os
for n in range(3000):
    os.write(1 + n % 2, bytes([n % 256]) * 99 + b"\\xf5")"""
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    bare = subprocess.run([sys.executable, "-c", code], **merged).stdout
    output = start(sys.executable, "-c", code, options=(), **merged).communicate()[0]
    assert output.startswith(bare) and b"exited with 0" in output[len(bare) :]
    assert b"\xf5" not in output[len(bare) :]


def test_a_line_in_the_middle_of_much_chatter_and_many_errors_is_kept(start, tmp_path):
    code = f"""import sys
for half in range(2):
    for n in range(20000):
        print("request", n, "x" * 100, file=sys.stderr)
        print(f"[E:onnxruntime:, a.cc:1 Run] request {{n}} failed", file=sys.stderr)
    if not half:
        print("\\x1b[31m{ERROR}\\x1b[0m", file=sys.stderr)"""
    assert start(sys.executable, "-c", code, stderr=subprocess.DEVNULL).wait(PATIENCE) == 0
    assert ERROR in printed(tmp_path) and len(printed(tmp_path)) < 10


@pytest.mark.parametrize("lines_read", [0, 1])
def test_a_reader_that_has_gone_still_ends_the_program(start, lines_read):
    with start("sh", "-c", "while :; do echo a >&2; done", stderr=subprocess.PIPE) as doctor:
        for _ in range(lines_read):
            doctor.stderr.readline()
        doctor.stderr.close()
        assert doctor.wait(PATIENCE) == 128 + signal.SIGPIPE


def test_a_reader_that_never_reads_does_not_outlast_the_deadline(start, tmp_path):
    options = ["--deadline", "1", "--format", "json", "-o", "report.json"]
    with start("sh", "-c", "yes >&2", options=options, stderr=subprocess.PIPE) as doctor:
        eventually((tmp_path / "report.json").exists)
        doctor.stderr.close()
        assert doctor.wait(PATIENCE) == 128 + signal.SIGKILL


def test_what_the_program_leaves_running_keeps_its_stderr(start, tmp_path):
    script = "(until [ -e go ]; do sleep 0.05; done; echo late >&2) &"
    with start("sh", "-c", script, stderr=subprocess.PIPE) as doctor:
        assert doctor.wait(PATIENCE) == 0
        (tmp_path / "go").touch()
        assert doctor.stderr.read().endswith(b"late\n")
    assert printed(tmp_path) == []


@pytest.mark.parametrize("code", [0, 5])
def test_a_terminal_stays_itself_and_is_missed_only_after_a_failure(start, tmp_path, code):
    screen, terminal = pty.openpty()
    doctor = start("sh", "-c", f"tty <&2; exit {code}", stdout=subprocess.PIPE, stderr=terminal)
    assert doctor.communicate(timeout=PATIENCE)[0].decode().strip() == os.ttyname(terminal)
    os.close(screen)
    os.close(terminal)
    assert printed(tmp_path) is None
    assert ("2>&1 | cat" in str(report(tmp_path)["not_checked"])) == bool(code)
