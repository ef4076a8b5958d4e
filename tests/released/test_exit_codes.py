"""Every documented exit code, and every finding code."""

import os
import signal
import subprocess
import sys

import pytest

from fixtures.cases import Case
from tests.released.pinned import INTERFACE

CUDA_35 = "onnxruntime: CUDA failure 35: CUDA driver version is insufficient for CUDA runtime\n"


def test_every_finding_code_is_explained(cli):
    for code in INTERFACE["codes"]:
        outcome = cli("explain", code)
        assert outcome.exit_code == 0, code
        assert code in outcome.stdout


def test_every_finding_code_is_listed(cli):
    outcome = cli("explain")
    assert outcome.exit_code == 0
    assert set(outcome.stdout.split()) >= set(INTERFACE["codes"])


@pytest.mark.parametrize(
    "line",
    [
        "bogus",
        "check ./absent",
        "check --timeout 0",
        "check --format bogus",
        "run",
        "deps",
        "deps ./absent",
        "deps text.txt",
        "bundle",
        "bundle ./absent -o out.zip",
        "bundle -o text.txt",
        "bundle -o out.zip -- ./absent",
        "report",
        "report ./absent",
        "report text.txt",
        "diff text.txt",
        "diff ./absent ./absent",
        "explain ./absent",
        "explain no-such-code",
    ],
)
def test_bad_usage_and_unreadable_input_exit_2(cli, tmp_path, line):
    (tmp_path / "text.txt").write_text("some text\n" * 20)
    outcome = cli(*line.split())
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert outcome.stderr


@pytest.mark.wheels
def test_check_exits_0_for_a_pass(doctor, healthy):
    assert doctor("check", healthy).exit_code == 0


def test_check_exits_1_for_a_failure(doctor, no_ort):
    assert doctor("check", no_ort).exit_code == 1


@pytest.mark.wheels
def test_check_exits_3_when_the_deadline_passes(doctor, healthy):
    assert doctor("check", healthy, "--deadline", "0.001").exit_code == 3


@pytest.mark.parametrize(("name", "code"), [("whole", 0), ("broken", 1), ("musl", 3)])
def test_deps(cli, programs, name, code):
    assert cli("deps", programs / name).exit_code == code


def test_bundle_exits_0_whatever_the_verdict(doctor, cli, no_ort, tmp_path):
    (tmp_path / "out.zip").write_text("to be replaced")
    assert doctor("bundle", no_ort, "-o", "out.zip", "--force").exit_code == 0
    assert cli("report", "out.zip").exit_code == 1


@pytest.mark.parametrize(("text", "code"), [(CUDA_35, 0), ("all is well\n", 3), ("\x7fELF\0", 2)])
def test_explain_a_log(cli, tmp_path, text, code):
    (tmp_path / "crash.log").write_text(text)
    assert cli("explain", "crash.log").exit_code == code


def test_explain_reads_standard_input(doctor):
    outcome = doctor("explain", "-", stdin=CUDA_35)
    assert outcome.exit_code == 0
    assert "driver-too-old" in outcome.stdout


@pytest.mark.parametrize(
    ("script", "code"), [("exit 0", 0), ("exit 42", 42), ("kill -TERM $$", 128 + 15)]
)
def test_run_exits_as_the_program_did(doctor, script, code):
    outcome = doctor("run", "--", "sh", "-c", f"echo mine; {script}")
    assert (outcome.exit_code, outcome.stdout) == (code, "mine\n")


@pytest.mark.parametrize(("command", "code"), [("./absent", 127), ("./text.txt", 126)])
def test_run_exits_as_a_shell_would_if_nothing_starts(doctor, tmp_path, command, code):
    (tmp_path / "text.txt").write_text("some text\n")
    assert doctor("run", "--", command).exit_code == code


@pytest.mark.wheels
def test_run_exits_1_without_a_required_provider(doctor, healthy, model):
    script = "import onnxruntime; onnxruntime.InferenceSession('model.onnx')"
    outcome = doctor("run", "--require", "cuda", "--", healthy / "bin/python", "-c", script)
    assert outcome.exit_code == 1, str(outcome)


def test_run_exits_3_if_a_required_provider_could_have_been_missed(doctor, programs):
    outcome = doctor("run", "--require", "cuda", "--no-ptrace", "--", programs / "whole")
    assert outcome.exit_code == 3, str(outcome)


@pytest.mark.parametrize(
    "line",
    [
        "check --config pipe",
        "run --config pipe -- true",
        "deps --config pipe file",
        "bundle --config pipe -o out.zip",
        "report pipe",
        "diff pipe pipe",
        "explain ./pipe",
    ],
)
def test_ctrl_c_exits_130(tmp_path, line):
    """Each command waits to read a pipe, so the signal cannot come too early or too late."""
    os.mkfifo(tmp_path / "pipe")
    case = Case(line.split(), subcommand="")
    # A test run in the background ignores SIGINT, and its children would too.
    start = "import os, signal, sys; signal.signal(2, signal.SIG_DFL); "
    start += "os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-S", "-c", start, *case.command()]
    with subprocess.Popen(command, cwd=tmp_path, env=case.environment()) as child:
        writer = None
        try:
            while writer is None:
                try:
                    writer = os.open(tmp_path / "pipe", os.O_WRONLY | os.O_NONBLOCK)
                except OSError:
                    with pytest.raises(subprocess.TimeoutExpired):
                        child.wait(0.02)
            child.send_signal(signal.SIGINT)
            # A signal that lands just before the read is seen only once that returns.
            os.close(writer)
            assert child.wait(60) == 130
        finally:
            child.kill()
