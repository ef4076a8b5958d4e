"""Fixes are data, and only the spelling makes commands of them."""

import ast
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from ortdoctor.diagnose import rules
from ortdoctor.diagnose.rules.common.installer import install_fix, replace_fix
from ortdoctor.diagnose.rules.common.shell import link_step
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from ortdoctor.facts.steps import Step

LINUX = Snapshot(TargetFacts("python", "p", Platform("linux")), python=PythonFacts("py"))


def test_no_rule_writes_a_command():
    written = []
    for path in Path(rules.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = getattr(node.func, "id", None) if isinstance(node, ast.Call) else None
            if name in ("Fix", "replace"):
                named = {keyword.arg for keyword in node.keywords} & {"command", "cmd_command"}
                second = [ast.unparse(argument) for argument in node.args[1:2]]
                if named or second not in ([], ["None"]):
                    written.append(f"{path.name}:{node.lineno}")
    assert written == []


@pytest.mark.parametrize(
    ("python", "command"),
    [
        (PythonFacts("/c/py", has_pip=False), "/c/py -m ensurepip && /c/py -m pip install a"),
        (PythonFacts("/c/py", installer="uv"), "uv pip install --python /c/py a"),
        (
            PythonFacts("/c/py", prefix="/c", kind="conda", installer="conda"),
            "conda install -y -p /c -c conda-forge b",
        ),
    ],
)
def test_the_same_steps_suit_another_environment(python, command):
    fix = install_fix(LINUX, "", ["a"], conda=["b"])
    assert fix.command is None
    assert spelt(replace(LINUX, python=python), fix).command == command


def test_a_replacement_removes_nothing_until_the_new_package_is_in():
    fix = replace_fix(LINUX, "", ["new"], ["old"])
    assert fix.steps == (Step("uninstall", packages=("old",)), Step("install", packages=("new",)))
    assert spelt(LINUX, fix).command.startswith("py -m pip install new && py -m pip uninstall")
    assert spelt(LINUX, Fix("", steps=fix.steps[:1])).command == "py -m pip uninstall -y old"


def test_steps_of_every_kind_make_one_line_for_a_posix_shell(tmp_path):
    old, new = tmp_path / "it's $(old) *", tmp_path / "new folder"
    for folder in (old, new):
        folder.mkdir()
    for name in ("a.so", "b.so", "c.txt"):
        (old / name).write_text(name)
    steps = (
        Step("copy", paths=(f"{old}/*.so",), destination=str(new)),
        Step("move", paths=(f"{old}/c.txt",), destination=f"{new}/d.txt"),
        link_step(["a.so"], f"{new}/a.so.1"),
        Step("set", "V", "a b"),
        Step("prepend", "V", paths=("/x", "/y")),
        Step("run", words=("printenv", "V", "W"), environment=("W=$c=d",)),
    )
    line = spelt(LINUX, Fix("", steps=steps)).command
    assert subprocess.check_output(["sh", "-c", line], text=True) == "/x:/y:a b\n$c=d\n"
    contents = {path.name: path.read_text() for path in new.iterdir()}
    assert contents == {"a.so": "a.so", "a.so.1": "a.so", "b.so": "b.so", "d.txt": "c.txt"}
    assert not (old / "c.txt").exists()
