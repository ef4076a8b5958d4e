"""Each form in which the doctor is handed out, from outside the checkout."""

import json
import shutil
import subprocess
import zipfile

import pytest

from fixtures.cache import cached, remove_unused
from fixtures.cases import Case
from fixtures.doctor import built_wheel, checkout, installed_doctor, source_digest
from fixtures.environments import find_python, make_venv, python_of, uv
from fixtures.tools import only, run
from fixtures.wine import shared_ort_venv, windows_python, wine_case, wine_command
from tests.ci.helpers import built_pyz, case_of, venv_of

pytestmark = pytest.mark.wheels


@cached
def _doctor_sources(folder, _digest):
    uv("build", "--sdist", "--out-dir", folder, checkout())
    repository = folder / "repository"
    unwanted = shutil.ignore_patterns("__pycache__")
    for name in ("ortdoctor", "probes"):
        shutil.copytree(checkout() / name, repository / name, ignore=unwanted)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(checkout() / name, repository)
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    run(*git, "init")
    run(*git, "add", ".")
    run(*git, "-c", "commit.gpgsign=false", "commit", "--message=all")
    return {"sdist": only(folder, "*.tar.gz"), "git": f"git+{repository.as_uri()}"}


@cached
def _doctor_from(folder, form, python, digest):
    make_venv(folder, _doctor_sources(digest)[form], python=python)
    return python_of(folder).with_name("ortdoctor")


def command_of(form, python):
    if form == "pyz":
        return [find_python(python), "-I", "-S", built_pyz()]  # -S: with nothing installed
    if form == "wheel":
        return [installed_doctor(python=python)]
    remove_unused("doctor-from-*", hours=1)
    return [_doctor_from(form, python, source_digest())]


@pytest.mark.parametrize("python", ["3.10", "3.13"])
@pytest.mark.parametrize("form", ["wheel", "sdist", "git", "pyz"])
def test_it_checks_a_target_on_3_8(doctor, tmp_path, form, python):
    (tmp_path / "pyproject.toml").write_text("[tool.ortdoctor]\nformat = 'json'")  # 3.10: tomli
    outcome = doctor(case_of("python-3.8", doctor=lambda: command_of(form, python)))
    assert (outcome.exit_code, outcome.stderr, outcome.findings) == (0, "", []), outcome
    assert outcome.provider("cpu")["status"] == "works"
    assert outcome.json["snapshot"]["python"]["version"].startswith("3.8.")


def test_installing_it_beside_ort_changes_no_package(tmp_path):
    venv = make_venv(tmp_path, "onnxruntime==1.17.3", "numpy<2", "protobuf<5", "packaging==23.0")

    def installed():
        listed = json.loads(uv("pip", "list", "--python", python_of(venv), "--format=json"))
        return {(package["name"], package["version"]) for package in listed}

    before = installed()
    uv("pip", "install", "--python", python_of(venv), built_wheel())
    assert before <= installed()
    added = {name for name, _ in installed() - before}
    readers = {"altgraph", "macholib", "minidump", "pefile", "pyelftools"}
    assert added == {"ortdoctor", "click", "nvidia-ml-py", *readers}


def test_the_pyz_holds_no_native_code_and_nothing_of_the_machine_that_built_it():
    with zipfile.ZipFile(built_pyz()) as archive:
        names = archive.namelist()
        assert [name for name in names if name.endswith((".so", ".pyd", ".dll"))] == []
        assert [name for name in names if str(checkout()).encode() in archive.read(name)] == []


def test_the_pyz_compiles_nothing_on_a_python_that_it_has_bytecode_for():
    code = (
        "import runpy, sys\n"
        "sys.addaudithook(lambda event, a: event == 'compile' and print(a[1], file=sys.stderr))\n"
        "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    command = [find_python("3.13"), "-I", "-S", "-c", code, built_pyz(), "explain", "hang"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    compiled = {line for line in done.stderr.splitlines() if "ortdoctor.pyz" in line}
    assert compiled == {str(built_pyz() / "__main__.py")}


def test_the_pyz_tells_an_old_python_what_is_needed(doctor):
    outcome = doctor(Case(doctor=lambda: [python_of(venv_of("python-3.8")), built_pyz()]))
    assert (outcome.exit_code, "3.10 or newer" in outcome.stderr) == (2, True), outcome


@pytest.mark.full
def test_the_pyz_runs_on_a_bare_windows_python(doctor, tmp_path):
    shutil.copy(built_pyz(), tmp_path / "Zoë's doctor.pyz")
    case = wine_case([shared_ort_venv("onnxruntime==1.32.0")])
    command = wine_command(windows_python(), "Zoë's doctor.pyz")
    outcome = doctor(Case(case.arguments, env=case.env, doctor=lambda: command), "--format=json")
    assert (outcome.exit_code, outcome.provider("cpu")["status"]) == (0, "works"), outcome
    assert outcome.json["snapshot"]["target"]["platform"]["system"] == "windows"
