"""`fix` on real environments, with their real installers."""

import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

from fixtures.cases import Case
from fixtures.environments import make_venv, python_of, site_packages, uv
from fixtures.fingerprint import tree_digest
from fixtures.recipes.caught_errors import skip_layer_norm
from fixtures.standin import standin_variables
from fixtures.tools import tool
from tests.isolation.children import PATIENCE, eventually
from tests.support.fixes import after_fix, installer_variables
from tests.support.recipes import each_recipe

pytestmark = pytest.mark.wheels

APPLY = ("--apply", "--yes", "--format=json")
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": None, "UV_OFFLINE": "1", "UV_NO_CACHE": "1"}


@pytest.fixture
def temporary(tmp_path):
    """The doctor's TMPDIR, which every test must leave empty."""
    folder = tmp_path / "tmp"
    folder.mkdir()
    yield folder
    assert list(folder.iterdir()) == []


@pytest.fixture
def fixing(temporary):
    def case_for(*arguments, case=None, **env):
        case = case or Case(arguments)
        variables = {**installer_variables(), **case.env, "TMPDIR": temporary, **env}
        return replace(case, subcommand="fix", env=variables)

    return case_for


@pytest.fixture
def broken(tmp_path):
    return make_venv(tmp_path / "Zoë's venv", "onnxruntime==1.17.3", "numpy>=2")


def state(folder):
    return tree_digest(folder), sorted(folder.rglob("*"))


def uv_that(tmp_path, action):
    """A PATH whose uv does that in place of its work, once it is aimed at the real environment."""
    script = tmp_path / "bin" / "uv"
    script.parent.mkdir()
    script.write_text(
        f'#!/bin/sh\ncase "$*" in *ortdoctor-fix-*) exec "{tool("uv")}" "$@";; esac\n{action}\n'
    )
    script.chmod(0o755)
    return f"{script.parent}:/usr/bin:/bin"


@pytest.mark.full
@each_recipe("cpu-over-openvino", "extension-cut")
def test_one_apply_cures(recipe, doctor, fixing, tmp_path):
    case = recipe.build_private(tmp_path / "copy")
    outcome = doctor(fixing(case=case), *APPLY)
    assert (outcome.exit_code, outcome.json["plan"]["rehearsed"]) == (0, "worked"), outcome
    assert doctor(case).exit_code == 0


def test_a_rehearsal_leaves_the_target_as_it_was_and_its_command_cures(doctor, fixing, broken):
    before = state(broken)
    outcome = doctor(fixing(broken), "--format=json")
    assert (outcome.exit_code, outcome.json["plan"]["rehearsed"]) == (0, "worked"), outcome
    assert "will download numpy<2" in outcome.stderr
    assert state(broken) == before
    (step,) = outcome.json["plan"]["steps"]
    assert doctor(after_fix(Case([broken]), step["command"])).exit_code == 0


def test_it_goes_on_to_the_fault_behind_the_first_and_can_be_undone(doctor, fixing, broken):
    (extension,) = site_packages(broken).glob("onnxruntime/capi/*pybind11*.so")
    extension.unlink()
    outcome = doctor(fixing(broken), *APPLY)
    assert (outcome.exit_code, outcome.json["verdict"]) == (0, "pass"), outcome
    undone = doctor(after_fix(Case([broken]), outcome.json["plan"]["undo"]["command"]))
    assert "numpy-mismatch" in undone.stdout


@pytest.mark.full
def test_with_no_answer_nothing_is_applied(doctor, fixing, broken):
    before = state(broken)
    case = replace(fixing(broken), wrapper=["/bin/sh", "-c", 'exec "$@" </dev/null', "sh"])
    outcome = doctor(case, "--apply")
    assert (outcome.exit_code, "--yes" in outcome.stderr, state(broken)) == (1, True, before)


def test_with_no_network_nothing_changes(doctor, fixing, broken):
    before = state(broken)
    outcome = doctor(fixing(broken, **OFFLINE), *APPLY)
    assert (outcome.exit_code, outcome.json["plan"]["rehearsed"]) == (1, "failed"), outcome
    assert "uv failed" in outcome.json["plan"]["evidence"][0]
    assert state(broken) == before


@pytest.mark.full
def test_a_full_disk_changes_nothing(doctor, fixing, broken, temporary):
    before = state(broken)
    small = [tool("bwrap"), "--dev-bind", "/", "/", "--size", "1000000", "--tmpfs", temporary]
    outcome = doctor(replace(fixing(broken), wrapper=small), *APPLY)
    assert (outcome.exit_code, state(broken)) == (1, before), outcome
    assert "No space left" in outcome.json["plan"]["evidence"][0]


@pytest.mark.full
@pytest.mark.parametrize("exit_code", [1, 0], ids=["installer-fails", "check-fails"])
def test_a_failure_while_applying_restores_everything(doctor, fixing, broken, tmp_path, exit_code):
    before, site = state(broken), site_packages(broken)
    path = uv_that(tmp_path, f'rm -r "{site}/numpy"; touch "{site}/stray"; exit {exit_code}')
    outcome = doctor(fixing(broken, PATH=path), *APPLY)
    assert (outcome.exit_code, state(broken)) == (1, before), outcome
    assert "as it was" in outcome.json["plan"]["evidence"][-1]


@pytest.mark.full
@pytest.mark.parametrize("moment", ["copying", "installing"])
def test_ctrl_c_restores_everything(fixing, broken, tmp_path, temporary, moment):
    before, mark = state(broken), tmp_path / "mark"
    action = f'rm -r "{site_packages(broken)}/numpy"; touch "{mark}"; sleep 600'
    case = fixing(broken, PATH=uv_that(tmp_path, action))
    # A shell starts a job in the background with Ctrl-C ignored.
    command = [tool("env"), "--default-signal=INT", *case.command(*APPLY)]
    with subprocess.Popen(command, env=case.environment()) as running:
        try:
            eventually(mark.exists if moment == "installing" else lambda: os.listdir(temporary))
        finally:
            running.send_signal(signal.SIGINT)
        assert running.wait(PATIENCE) in (130, -signal.SIGINT)
    assert state(broken) == before


@pytest.mark.full
def test_a_python_that_the_system_manages_is_refused(doctor, fixing):
    outcome = doctor(fixing("/usr/bin/python3"), *APPLY)
    assert (outcome.exit_code, "virtual environment" in outcome.stderr) == (2, True), outcome


@pytest.mark.full
def test_a_variable_is_rehearsed_and_left_to_the_user(doctor, fixing, tmp_path):
    venv = make_venv(tmp_path / "venv", "onnxruntime==1.32.0")
    (tmp_path / "old").mkdir()
    (tmp_path / "old" / "onnxruntime.py").touch()
    case = fixing(venv, PYTHONPATH=tmp_path / "old")
    assert doctor(case).exit_code == 0
    outcome = doctor(case, *APPLY)
    assert (outcome.exit_code, outcome.json["plan"]["steps"][0]["applied"]) == (1, False)


@pytest.mark.full
def test_a_uv_project_is_cured_for_good(doctor, fixing, tmp_path):
    project = tmp_path / "app"
    project.mkdir()
    (project / "pyproject.toml").write_text(
        '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'
        'dependencies = ["onnxruntime==1.23.2"]\n'
    )
    uv("sync", "--project", project, "--python", sys.executable)
    venv = project / ".venv"
    case = Case([venv, "--require=openvino"])
    before = state(project)
    assert doctor(fixing(case=case)).exit_code == 0
    assert state(project) == before

    outcome = doctor(fixing(case=case), *APPLY)
    assert outcome.exit_code == 0, outcome
    uv("sync", "--locked", "--project", project)
    assert doctor(case).exit_code == 0
    doctor(after_fix(Case([venv]), outcome.json["plan"]["undo"]["command"]))
    uv("sync", "--locked", "--project", project)
    assert "openvino" not in (project / "uv.lock").read_text()
    assert '"onnxruntime==1.23.2"' in (project / "pyproject.toml").read_text()


@pytest.mark.full
@pytest.mark.parametrize("options", [(), ("--no-known-bugs",)])
def test_the_bug_of_one_release_is_found_with_or_without_the_list(
    doctor, fixing, tmp_path, options
):
    venv = make_venv(tmp_path / "venv", "onnxruntime==1.20.0")
    outcome = doctor(fixing(venv, "--model", skip_layer_norm(tmp_path)), "--format=json", *options)
    plan = outcome.json["plan"]
    assert (outcome.exit_code, "release-bug" in outcome.codes) == (0, not options), outcome
    assert [step["steps"][0]["packages"] for step in plan["steps"]] == [["onnxruntime==1.20.1"]]
    if options:
        assert "works is 1.20.1, and the first that fails is 1.20.0" in plan["evidence"][0]
        assert plan["evidence"][1] == "tried: 1.19.2 works, 1.20.1 works"


@pytest.mark.full
def test_a_v100_goes_from_the_cpu_wheel_to_cuda_in_one_apply(doctor, fixing, tmp_path):
    venv = make_venv(tmp_path / "venv", "onnxruntime==1.22.0")
    # This pin keeps the set to the one that other tests have downloaded.
    (site_packages(venv) / "app-1.dist-info").mkdir()
    metadata = "Name: app\nVersion: 1\nRequires-Dist: onnxruntime<=1.22.0\n"
    (site_packages(venv) / "app-1.dist-info" / "METADATA").write_text(metadata)
    v100 = standin_variables("1.22.0", capability=70, driver_cuda=12020, driver_version="535.104")
    case = Case([python_of(venv), "--require=cuda"], env=v100)
    outcome = doctor(fixing(case=case), *APPLY)
    assert (outcome.exit_code, outcome.provider("cuda")["status"]) == (0, "works"), outcome
