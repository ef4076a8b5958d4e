"""The doctor's own streams, folder and destinations may be odd, and no report is lost to that."""

import json
import os
import shlex
import subprocess

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv

pytestmark = pytest.mark.wheels

ORT = "onnxruntime==1.32.0"


def in_shell(script, case, folder):
    """Runs a shell script, in which DOCTOR stands for the case's command."""
    script = script.replace("DOCTOR", shlex.join(map(str, case.command())))
    return subprocess.run(
        ["sh", "-c", script],
        env=case.environment(),
        cwd=folder,
        capture_output=True,
        text=True,
        timeout=300,
    )


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
@pytest.mark.parametrize("subcommand", ["check", "run"])
def test_a_closed_stream(tmp_path, closed, subcommand):
    venv = shared_venv(ORT)
    program = ["--", venv / "bin/python", "-c", "import onnxruntime"]
    words = ["--also", "json=report.json", *(program if subcommand == "run" else [venv])]
    done = in_shell(f"DOCTOR {closed}", Case(words, subcommand=subcommand), tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "pass"


def test_a_deleted_working_folder(tmp_path):
    done = in_shell("mkdir a; cd a; rmdir ../a; DOCTOR", Case([shared_venv(ORT)]), tmp_path)
    assert done.returncode == 2
    assert "ortdoctor: the working folder has been deleted" in done.stderr


def test_one_destination_that_fails_spares_the_rest(doctor, tmp_path):
    also = ["--also", "html=/dev/full", "--also", f"json={tmp_path}/report.json"]
    outcome = doctor("check", shared_venv(ORT), "--static", *also)
    assert outcome.exit_code == 2
    assert "cannot write /dev/full" in outcome.stderr
    assert json.loads((tmp_path / "report.json").read_text())["verdict"] == "pass"


@pytest.mark.parametrize("redirection", ["> bundle.zip", "| cat > bundle.zip"])
def test_a_bundle_on_stdout(doctor, tmp_path, redirection):
    case = Case([shared_venv(ORT), "--static", "-o", "/dev/stdout"], subcommand="bundle")
    assert "Wrote /dev/stdout" in in_shell(f"DOCTOR {redirection}", case, tmp_path).stderr
    assert doctor("report", tmp_path / "bundle.zip").exit_code == 0


def test_one_line_says_how_much_was_checked(doctor):
    outcome = doctor("check", shared_venv(ORT), "-q", "--no-device")
    assert outcome.stdout.startswith("PASS (no-device): ")


def test_a_printed_fix_names_a_path_that_is_not_utf8(doctor, tmp_path):
    kept, shadowing = tmp_path / os.fsdecode(b"caf\xe9 100%"), tmp_path / "old"
    for folder in (kept, shadowing):
        folder.mkdir()
    (shadowing / "onnxruntime.py").touch()
    outcome = doctor("check", shared_venv(ORT), env={"PYTHONPATH": f"{shadowing}:{kept}"})
    command = next(line for line in outcome.stdout.splitlines() if "export PYTHONPATH" in line)
    pasted = subprocess.check_output(["sh", "-c", f"{command}; printenv PYTHONPATH"])
    assert pasted == os.fsencode(kept) + b"\n"


@pytest.mark.parametrize("subcommand", ["check", "run"])
def test_an_option_that_is_a_credential_is_in_no_report(doctor, tmp_path, subcommand):
    venv, report = shared_venv(ORT), tmp_path / "report.json"
    target = ["--", venv / "bin/python", "-c", "pass"] if subcommand == "run" else [venv]
    options = ["--option", "my.password=Zq8wX2vB", "--option", "my.colour=Zq5blue"]
    doctor(subcommand, *options, "--format", "json", "-o", report, *target)
    assert "Zq8wX2vB" not in report.read_text()
    stored = json.loads(report.read_text())["snapshot"]["request"]["options"]
    assert stored == {"my.password": "redacted-secret", "my.colour": "Zq5blue"}
