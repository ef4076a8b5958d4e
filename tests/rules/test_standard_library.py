"""Files of the user's that hide a standard module, on real wheels."""

import subprocess

import pytest

from fixtures.cases import Case
from fixtures.environments import python_of, shared_venv
from ortdoctor.diagnose.rules.python.standard_library import NUMPY_NEEDS

pytestmark = pytest.mark.wheels
LATEST = "onnxruntime==1.32.0"


def check(doctor, folder, name, *requirements, **more):
    (folder / name).write_text("mine = True\n")
    return doctor(Case([shared_venv(*requirements)], **more), "--format", "json")


@pytest.mark.parametrize("start", ["..", "."])
def test_a_file_that_the_error_does_not_name_is_proven_by_a_trial(start, doctor, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    where = {"env": {"PYTHONPATH": mine}, "cwd": (mine / start).resolve()}
    outcome = check(doctor, mine, "random.py", "onnxruntime==1.17.3", "numpy<2", **where)
    (finding,) = outcome.findings
    assert (finding["code"], finding["confidence"]) == ("module-shadowed", "proven")
    assert finding["about"][0] == str(mine / "random.py")
    assert finding["fixes"][0]["command"].startswith("mv ")


def test_an_innocent_file_is_not_blamed_for_another_failure(doctor, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "broken.py").write_text("raise ValueError")
    (tmp_path / "wave.py").touch()
    arguments = [shared_venv(LATEST), "--preload", "broken"]
    case = Case(arguments, cwd=tmp_path, env={"PYTHONPATH": tmp_path / "site"})
    assert doctor(case, "--format", "json").codes == ["preload-fails"]


@pytest.mark.parametrize("name", ["typing.py", "reprlib.py"])
def test_a_module_that_the_probe_uses_too_is_proven(name, doctor, tmp_path):
    (finding,) = check(doctor, tmp_path, name, LATEST, cwd=tmp_path).findings
    assert (finding["code"], finding["confidence"]) == ("module-shadowed", "proven")
    assert finding["about"] == [str(tmp_path / name)]


def test_a_module_that_only_the_probe_uses_does_no_harm(doctor, tmp_path):
    outcome = check(doctor, tmp_path, "json.py", LATEST, env={"PYTHONPATH": tmp_path})
    assert (outcome.exit_code, outcome.findings) == (0, [])


def test_a_static_check_warns_of_what_numpy_needs(doctor, tmp_path):
    (tmp_path / "typing.py").touch()
    outcome = doctor(Case([shared_venv(LATEST), "--static"], cwd=tmp_path), "--format", "json")
    assert outcome.finding("module-shadowed")["severity"] == "warning"


@pytest.mark.parametrize("name", NUMPY_NEEDS)
def test_each_module_that_is_warned_of_does_stop_the_import(name, tmp_path):
    (tmp_path / f"{name}.py").touch()
    command = [python_of(shared_venv(LATEST)), "-B", "-c", "import onnxruntime"]
    done = subprocess.run(command, cwd=tmp_path, env=Case().environment(), capture_output=True)
    assert done.returncode == 1


@pytest.mark.parametrize(("name", "exit_code"), [("click.py", 0), ("typing.py", 1)])
def test_the_doctor_itself_is_not_misled_by_pythonpath(name, exit_code, doctor, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    outcome = check(doctor, mine, name, LATEST, env={"PYTHONPATH": mine})
    assert outcome.exit_code == exit_code, str(outcome)
    assert ("module-shadowed" in outcome.codes) == bool(exit_code)
    assert "Traceback" not in outcome.stderr
