"""The action's scripts, run as GitHub's runner runs them, and the workflow's lint."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml
from junitparser import JUnitXml

from fixtures.cache import build_once
from fixtures.cases import Case
from fixtures.doctor import checkout
from fixtures.environments import conda_package, python_of, shared_venv
from fixtures.tools import run
from tests.ci.helpers import case_of, code_blocks, venv_of
from tests.support.running import TIMEOUT

ACTION = yaml.safe_load((checkout() / "action.yml").read_text(encoding="utf-8"))
BUILD, CHECK, UPLOAD = ACTION["runs"]["steps"]


def run_step(step, inputs, folder, variables, built=()):
    """The process, and the step's outputs."""
    assert inputs.keys() <= ACTION["inputs"].keys()
    context = {f"inputs.{name}": each["default"] for name, each in ACTION["inputs"].items()}
    context |= {f"inputs.{name}": str(value) for name, value in inputs.items()}
    context |= {f"steps.build.outputs.{name}": value for name, value in dict(built).items()}

    def expanded(text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], text)

    (folder / "step.sh").write_text(step["run"])
    (folder / "outputs").write_text("")
    runner = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_ACTION_PATH": str(checkout()),
        "GITHUB_OUTPUT": str(folder / "outputs"),
        "GITHUB_STEP_SUMMARY": str(folder / "summary.md"),
        "RUNNER_TEMP": str(folder),
    }
    done = subprocess.run(
        ["bash", "--noprofile", "--norc", "-eo", "pipefail", folder / "step.sh"],
        env={**variables, **runner, **{k: expanded(v) for k, v in step["env"].items()}},
        cwd=folder / expanded(step.get("working-directory", ".")),
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )
    return done, dict(line.split("=", 1) for line in (folder / "outputs").read_text().splitlines())


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The first step, once for all workers, in a job whose own Python is too old for the doctor."""

    def build(folder):
        pythons = (venv_of("python-3.8"), venv_of("cpu-1.32"), shared_venv("pip"))
        path = ":".join([*(f"{venv}/bin" for venv in pythons), "/usr/bin:/bin"])
        done, outputs = run_step(BUILD, {}, folder, {**os.environ, "PATH": path})
        assert done.returncode == 0, done
        assert outputs["python"] == f"{shared_venv('pip')}/bin/python3"
        return outputs

    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    return build_once(shared / "runner temp", build)


@pytest.fixture
def action(built, tmp_path):
    def check(recipe, inputs):
        variables = {
            **case_of(recipe).environment(),
            "PATH": f"{venv_of(recipe)}/bin:/usr/bin:/bin",
        }
        folder = tmp_path / "own"  # as each use of the action has
        folder.mkdir(exist_ok=True)
        if not (folder / "ortdoctor.pyz").exists():
            (folder / "ortdoctor.pyz").symlink_to(Path(built["folder"], "ortdoctor.pyz"))
        return run_step(CHECK, inputs, tmp_path, variables, {**built, "folder": str(folder)})

    return check


def test_no_script_holds_an_expression():
    assert [step["name"] for step in (BUILD, CHECK) if "${{" in step["run"]] == []
    assert "run" not in UPLOAD


@pytest.mark.full
def test_the_manuals_example_passes_on_a_gpu(action, tmp_path):
    (step,) = yaml.safe_load(code_blocks("ci.md", "yaml")[0])
    done, outputs = action("standin-1.19", step["with"])
    assert (done.returncode, done.stderr, outputs) == (0, "", {"verdict": "pass"}), done
    assert JUnitXml.fromfile(str(tmp_path / "ortdoctor.xml")).failures == 0
    assert "ortdoctor: PASS" in (tmp_path / "summary.md").read_text()


@pytest.mark.wheels
def test_a_failure_is_annotated_and_leaves_a_bundle(action, doctor):
    done, outputs = action("python-3.8", {"require": "cuda"})
    assert (done.returncode, outputs["verdict"]) == (1, "fail"), done
    assert "Python 3.8" in done.stdout
    assert "\n::error title=ortdoctor%3A provider-not-in-build::" in done.stderr
    assert doctor("report", outputs["bundle"], "--format=json").codes[0] == "provider-not-in-build"


@pytest.mark.wheels
@pytest.mark.parametrize("name", ["target", "require", "no-device", "args", "junit"])
def test_an_input_is_data(action, tmp_path, name):
    text = "no/such'\"; touch ran; $(touch ran) `touch ran` *"
    done, outputs = action("cpu-1.32", {name: text})
    assert (done.returncode, outputs.get("verdict", "")) == (2, ""), done
    assert name == "no-device" or "$(touch ran) `touch ran` *" in done.stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.wheels
def test_arguments_keep_their_spaces_and_lose_their_line_ends(action, tmp_path):
    (tmp_path / "app").mkdir()
    inputs = {
        "target": venv_of("cpu-1.17"),
        "no-device": "true",
        "working-directory": "app",
        "args": "--format=json\r\n\r\n  --output=a report.json\r\n--static",
    }
    done, _ = action("cpu-1.32", inputs)
    assert done.returncode == 0, done
    report = json.loads((tmp_path / "app" / "a report.json").read_text())
    assert report["snapshot"]["runtime"]["version"] == "1.17.3"
    assert (report["scope"], report["snapshot"]["request"]["no_device"]) == ("static", True)


@pytest.mark.wheels
def test_a_python_that_is_too_old_is_refused(tmp_path):
    inputs = {"python": python_of(venv_of("python-3.8"))}
    done, _ = run_step(BUILD, inputs, tmp_path, Case().environment())
    assert (done.returncode, "No Python 3.10+" in done.stdout) == (2, True)


@pytest.mark.full
def test_actionlint_and_shellcheck(tmp_path):
    shellcheck = conda_package("shellcheck") / "bin" / "shellcheck"
    workflows = sorted((checkout() / ".github" / "workflows").glob("*.yml"))
    assert workflows
    run(conda_package("actionlint") / "bin" / "actionlint", "-shellcheck", shellcheck, *workflows)
    for step in BUILD, CHECK:
        run(shellcheck, "--shell=bash", "-", stdin=step["run"])


def test_the_upload_action_is_one_that_runs_on_node_24():
    text = (Path(__file__).resolve().parents[2] / "action.yml").read_text(encoding="utf-8")
    assert int(text.partition("actions/upload-artifact@v")[2].split()[0]) >= 6
