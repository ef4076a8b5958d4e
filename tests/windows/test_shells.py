"""The printed fixes, run by the real shells: cmd under Wine, and PowerShell's build for Linux."""

import json
import sys

import pytest

from fixtures.environments import conda_package
from fixtures.tools import run
from fixtures.wine import dos, windows_python, wine
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from tests.support.spelt_fixes import (
    command_fix,
    file_fix,
    library_path_fix,
    variable_fix,
)

WINDOWS = Snapshot(TargetFacts("program", "app.exe", Platform("windows")))
WORDS = ["numpy<2", "vc14_runtime>=14.40", "onnxruntime-gpu[cuda,cudnn]==1.22.*", "1.10", "-y"]
ECHO = "import json, os, sys; print(json.dumps([os.environ.get('V'), *sys.argv[1:]]))"


def fixes(folder, python):
    """Each has an effect that `check_effects` looks for."""
    echo = [python, rf"{folder}\echo.py"]
    return [
        variable_fix(WINDOWS, "", "V", folder),
        command_fix(WINDOWS, "", [*echo, *WORDS], [*echo, "second"]),
        variable_fix(WINDOWS, "", "V", None),
        command_fix(WINDOWS, "", echo),
        file_fix(WINDOWS, "", "copy", rf"{folder}\onnxruntime*.dll", rf"{folder}\app"),
        file_fix(WINDOWS, "", "move", rf"{folder}\old.dll", rf"{folder}\old.dll.old"),
        library_path_fix(WINDOWS, [folder, r"C:\b"]),
    ]


def lay_out(folder):
    (folder / "app").mkdir(parents=True)
    (folder / "echo.py").write_text(ECHO)
    for name in ("onnxruntime.dll", "onnxruntime_providers_shared.dll", "old.dll"):
        (folder / name).write_text("new")
    (folder / "app" / "onnxruntime.dll").write_text("old")
    return folder


def check_effects(output, folder, spelt):
    echoed = [json.loads(line) for line in output.splitlines() if line.startswith("[")]
    assert echoed == [[spelt, *WORDS], [spelt, "second"], [None]]
    assert [file.read_text() for file in (folder / "app").iterdir()] == ["new", "new"]
    assert [file.name for file in folder.glob("old.*")] == ["old.dll.old"]


@pytest.mark.full
def test_powershell(tmp_path):
    name = "Zoë's \u2019 $x `n [x86] & (co); @{a}"
    folder, spelt = lay_out(tmp_path / name), rf"C:\{name}"
    # Only PowerShell knows the drive, so the program finds its script by itself.
    python = folder / "python.exe"
    python.write_text('#!/bin/sh\nshift\nexec "$REAL" "$ECHO" "$@"\n')
    python.chmod(0o755)
    lines = [f"$null = New-PSDrive C FileSystem '{tmp_path}'"]
    # Wine 8's cmd carries on after && whatever happens, so only here can a chain be seen to stop.
    chain = command_fix(WINDOWS, "", ["false"], ["echo", "[0]"], ["echo", "[1]"])
    lines += [chain.command]
    lines += [*(fix.command for fix in fixes(spelt, rf"{spelt}\python.exe")), "$env:PATH"]
    (tmp_path / "fix.ps1").write_text("\n".join(lines), encoding="utf-8")
    variables = {
        "ECHO": str(folder / "echo.py"),
        "REAL": sys.executable,
        "HOME": str(tmp_path),
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
    }
    shell = conda_package("powershell") / "bin" / "pwsh"
    output = run(shell, "-NoProfile", "-File", tmp_path / "fix.ps1", env=variables)
    check_effects(output, folder, spelt)
    assert output.splitlines()[-1].startswith(rf"{spelt};C:\b;/")


@pytest.mark.full
def test_cmd(tmp_path):
    folder = lay_out(tmp_path / "Zoë's [x86] & (co)")
    lines = [fix.cmd_command for fix in fixes(dos(folder), dos(windows_python()))]
    script = "\n".join(["@echo off", *lines, ""])
    (tmp_path / "fix.bat").write_text(script, encoding="cp437", newline="\r\n")
    check_effects(wine("cmd", "/c", dos(tmp_path / "fix.bat")), folder, dos(folder))


@pytest.mark.parametrize(
    ("prefix", "pip", "conda", "path"),
    [
        ("/home/a/env", "python -m pip", "conda install", None),
        ("/mnt/d/env", r"D:\env\python.exe -m pip", r"conda install -p D:\env", r"D:\env\bin"),
        ("C:/env", r"C:\env\python.exe -m pip", r"conda install -p C:\env", r"C:\env\bin"),
    ],
)
def test_no_command_has_a_path_of_the_system_that_read_the_target(prefix, pip, conda, path):
    python = PythonFacts(f"{prefix}/python.exe", prefix=prefix)
    snapshot = Snapshot(WINDOWS.target, python=python)
    fix = command_fix(snapshot, "do", [python.executable, "-m", "pip"])
    assert (fix.command, "active" in fix.summary) == (pip, path is None)
    assert command_fix(snapshot, "", ["conda", "install", "-p", prefix]).command == conda
    on_path = library_path_fix(snapshot, [f"{prefix}/bin"])
    assert on_path.cmd_command == (path and f'set "PATH={path};%PATH%"')
    assert (file_fix(snapshot, "", "move", f"{prefix}/a", "C:/b").command is None) == (not path)
