"""A minidump and a live process, both made under Wine."""

import ntpath
import os
import subprocess
from pathlib import Path

import pytest

from fixtures.cache import cached
from fixtures.doctor import checkout
from fixtures.mingw import mingw
from fixtures.windows_apps import application, capi
from fixtures.wine import (
    dos,
    own_prefix,
    shared_ort_venv,
    shared_prefix,
    wine,
    wine_case,
    wine_command,
)
from ortdoctor.collect.examine.minidump import read_minidump
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files

pytestmark = pytest.mark.full

JSON = ("--format", "json")
SOURCE = Path(checkout() / "fixtures/sources/windows_dump.c")
WHEEL = "onnxruntime==1.32.0"


@cached
def crashed(folder):
    """The drive of a program that crashed in ORT, and its dump."""
    ort, drive = capi(WHEEL) / "onnxruntime.dll", own_prefix(folder) / "drive_c"
    application(drive / "app", mingw(folder / "app.exe", SOURCE, ort, "-ldbghelp"), ort)
    wine(r"C:\app\app.exe", "0", prefix=drive.parent, cwd=folder)
    return drive, folder / "crash.dmp"


def crash_of(outcome):
    return outcome.json["snapshot"]["program"]["processes"][0]["crash"]


def test_a_minidump_alone_gives_its_module_and_exception(doctor):
    outcome = doctor("check", crashed()[1], *JSON)

    crash = crash_of(outcome)
    assert (crash["signal"], crash["fault_address"]) == ("STATUS_ACCESS_VIOLATION", 16)
    assert crash["module"] == r"C:\app\onnxruntime.dll"
    assert outcome.exit_code == 1 and "files-changed" in outcome.codes
    assert outcome.json["snapshot"]["target"]["platform"]["system"] == "windows"
    assert "onnxruntime.dll was 1.32" in doctor("check", crashed()[1]).stdout


def test_with_its_drive_the_stack_is_unwound_and_the_install_is_read(doctor):
    drive, dump = crashed()
    outcome = doctor("check", dump, "--root", drive, *JSON)

    names = [ntpath.basename(frame["module"]).lower() for frame in crash_of(outcome)["frames"]]
    assert list(dict.fromkeys(names)) == ["onnxruntime.dll", "app.exe", "kernel32.dll", "ntdll.dll"]
    assert outcome.json["snapshot"]["runtime"]["version"].startswith("1.32")
    assert "files-changed" not in outcome.codes


@pytest.mark.parametrize("kept", [20, 100, 400, 2000])
def test_a_cut_minidump_is_refused(tmp_path, kept):
    (tmp_path / "cut.dmp").write_bytes(crashed()[1].read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short or damaged"):
        read_minidump(str(tmp_path / "cut.dmp"), Files())


def test_a_live_python_is_followed_past_the_launcher_of_its_environment(doctor, tmp_path):
    python = shared_ort_venv(WHEEL)
    waits = "import os, sys, onnxruntime; print(os.getppid(), flush=True); sys.stdin.read()"
    variables = {**os.environ, "WINEPREFIX": str(shared_prefix()), "OMP_NUM_THREADS": "3"}
    command = list(map(str, wine_command(python, "-c", waits)))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=variables, cwd=tmp_path, **pipes) as process:
        outcome = doctor(wine_case(["--pid", str(int(process.stdout.readline())), *JSON]))

    assert (outcome.exit_code, outcome.alarms) == (0, []), str(outcome)
    snapshot = outcome.json["snapshot"]
    assert snapshot["python"]["executable"] == dos(python)
    assert snapshot["environment"]["OMP_NUM_THREADS"] == "3"
