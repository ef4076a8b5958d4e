"""A path from the target stays one word in a printed command."""

import json
import os
import subprocess
import sys

import pytest

from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from tests.support.spelt_fixes import (
    command_fix,
    drop_entry_fix,
    install_fix,
    library_path_fix,
    variable_fix,
)

AWKWARD = [
    "/a b",
    "/Zoë's",
    '/"q"',
    "/$(touch x)",
    "/`touch x`",
    "/a;b&c|d",
    "/*",
    "/a\\",
    "/$HOME",
]


def on(system, **facts):
    return Snapshot(TargetFacts("python", "p", Platform(system)), **facts)


def shell(line, folder, **variables):
    env = {"PATH": os.environ["PATH"], **variables}
    return subprocess.check_output(["sh", "-c", line], cwd=folder, env=env, text=True)


@pytest.mark.parametrize("text", AWKWARD)
def test_a_posix_shell_reads_it_back_unchanged(text, tmp_path):
    linux, echo = on("linux"), "import json, sys; print(json.dumps(sys.argv[1:]))"
    line = command_fix(linux, "", [sys.executable, "-c", echo, text]).command
    assert json.loads(shell(line, tmp_path)) == [text]
    assert (
        shell(variable_fix(linux, "", "V", text).command + "; printenv V", tmp_path) == text + "\n"
    )
    prepend = library_path_fix(linux, [text]).command + "; printenv LD_LIBRARY_PATH"
    assert shell(prepend, tmp_path) == f"{text}\n"
    assert shell(prepend, tmp_path, LD_LIBRARY_PATH="/o ld") == f"{text}:/o ld\n"
    assert not list(tmp_path.iterdir())


def test_powershell_and_cmd():
    fix = command_fix(on("windows"), "", [r"C:\Zoë's env\python.exe", "-m", "pip", "numpy<2"])
    assert fix.command == r"& 'C:\Zoë''s env\python.exe' -m pip 'numpy<2'"
    assert fix.cmd_command == r'''"C:\Zoë's env\python.exe" -m pip "numpy<2"'''
    assert library_path_fix(on("windows"), [r"C:\%TEMP%"]).cmd_command is None


def test_dropping_an_entry_keeps_the_others():
    linux = on("linux", environment={"LD_LIBRARY_PATH": "/a:/old/:/older"})
    assert drop_entry_fix(linux, "LD_LIBRARY_PATH", "/old").command.endswith("=/a:/older")
    assert drop_entry_fix(linux, "LD_LIBRARY_PATH", "/ol") is None


def test_a_python_that_the_system_manages_gets_no_pip_command():
    managed = on("linux", python=PythonFacts("/usr/bin/python3", externally_managed=True))
    fix = install_fix(managed, "install it", ["onnxruntime"])
    assert fix.command is None
    assert "virtual environment" in fix.summary


def test_a_fix_from_a_bundle_works_for_whoever_sent_it(tmp_path):
    paths = ["/home/redacted-user/a b", "/redacted-home", "/data/redacted-user/c"]
    line = library_path_fix(on("linux"), paths).command + "; printenv LD_LIBRARY_PATH"
    assert shell(line, tmp_path, HOME="/Zoë's", USER="zoe") == "/Zoë's/a b:/Zoë's:/data/zoe/c\n"
    windows = on("windows", python=PythonFacts(r"C:\Users\redacted-user\env\python.exe"))
    assert install_fix(windows, "", ["a"]).command == "python -m pip install a"
