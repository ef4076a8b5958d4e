"""A fix must outlast the package that brought the fault, and the project's next sync."""

import pytest

from fixtures.cases import Case
from fixtures.environments import DEFAULT_PYTHON, find_python, uv
from ortdoctor.collect.python.lock_files import dependants, lock_file
from ortdoctor.facts.snapshot.python import Distribution
from ortdoctor.system.files import Files
from tests.support.fixes import after_fix, commands_of

PROJECT = f"""
[project]
name = "app"
version = "1"
requires-python = "=={DEFAULT_PYTHON}.*"
dependencies = ["onnxruntime-openvino==1.24.1", "magika==0.6.2"]
"""


@pytest.mark.wheels
def test_the_fix_for_a_conflict_survives_a_uv_projects_next_run(doctor, tmp_path):
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    sync = ("sync", "--inexact", "--project", tmp_path, "--python", find_python(DEFAULT_PYTHON))
    uv(*sync)
    case = Case([tmp_path / ".venv"])
    finding = doctor(case, "--format", "json", "--static").finding("conflicting-packages")
    assert any("onnxruntime is required by magika" in line for line in finding["evidence"])
    assert "uv.lock" in finding["fixes"][0]["summary"]

    (tmp_path / "pyproject.toml").write_text(PROJECT + finding["fixes"][0]["code"])
    assert doctor(after_fix(case, commands_of(finding)[0]), "--static").exit_code == 0
    uv(*sync)
    outcome = doctor(case, "--format", "json")
    assert (outcome.exit_code, outcome.alarms) == (0, [])


@pytest.mark.parametrize(
    ("line", "counts"),
    [
        ("Requires-Dist: onnxruntime<2,>=1.14", True),
        ("Requires-Dist: ONNXRuntime (>=1.7) ; python_version >= '3.10'\r", True),
        ("Requires-Dist: onnxruntime-gpu", False),
        ("Requires-Dist: onnxruntime; extra == 'cpu'", False),
        ("Requires-Dist: onnxruntime; sys_platform == 'darwin'", False),
        ("\nRequires-Dist: onnxruntime", False),  # in the description
    ],
)
def test_only_a_sure_requirement_makes_a_dependant(tmp_path, line, counts):
    (tmp_path / "My_App-1.0.dist-info").mkdir()
    (tmp_path / "My_App-1.0.dist-info/METADATA").write_text(f"Name: My_App\n{line}\n")
    ort = Distribution("onnxruntime", "1.22.0", str(tmp_path))
    assert dependants(Files(), ort) == (("my-app",) if counts else ())


@pytest.mark.parametrize(
    ("environment", "name", "pinned", "counts"),
    [
        (".venv", "poetry.lock", "onnxruntime", True),
        (".pixi/envs/default", "pixi.lock", "onnxruntime", True),
        (".venv", "uv.lock", "numpy", False),
        ("other", "uv.lock", "onnxruntime", False),
    ],
)
def test_a_lock_counts_for_its_own_environment(tmp_path, environment, name, pinned, counts):
    (tmp_path / name).write_text(f'name = "{pinned}"')
    found = lock_file(Files(), str(tmp_path / environment), [Distribution("onnxruntime", "1", "")])
    assert found == (str(tmp_path / name) if counts else None)
