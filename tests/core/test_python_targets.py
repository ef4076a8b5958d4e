import os
import subprocess

import pytest

from fixtures.environments import make_venv, python_of, shared_venv, site_packages
from fixtures.tools import compile_c, only
from ortdoctor.system.files import Files
from tests.support.recipes import each_recipe

pytestmark = pytest.mark.wheels

ORT = "onnxruntime==1.32.0"


def check(doctor, *arguments, **fields):
    return doctor("check", *arguments, "--format=json", **fields)


@each_recipe("cpu-1.32", "python-3.8", "user-site", "awkward-path", "conda-forge")
def test_files_alone_lead_to_the_same_ort_as_the_interpreter_does(recipe, diagnosed, doctor):
    asked = diagnosed(recipe.name).json["snapshot"]
    read = doctor(recipe.build(), "--static", "--format=json").json["snapshot"]
    assert read["runtime"] == asked["runtime"]
    assert read["python"]["version"].split(".")[:2] == asked["python"]["version"].split(".")[:2]
    assert read["runs"] == []


@each_recipe(
    "aarch64-wheel",
    "cpu-over-openvino",
    "cuda-on-cpu-wheel",
    "empty",
    "extension-cut",
    "module-in-cwd",
    "numpy2-1.17",
    "execstack",
    "gpu-extras",
    "old-libstdcxx-first",
)
def test_a_static_check_predicts_the_cause(recipe, doctor):
    outcome = doctor(recipe.build(), "--static", "--format=json")
    assert (outcome.exit_code, outcome.codes[0]) == (1, recipe.cause), str(outcome)
    assert "proven" not in [finding["confidence"] for finding in outcome.findings]


def test_a_script_called_onnxruntime_is_never_run(doctor, tmp_path):
    (tmp_path / "onnxruntime.py").write_text("open('ran', 'w')\n")
    assert check(doctor, shared_venv(ORT), cwd=tmp_path).codes == ["package-shadowed"]
    assert not (tmp_path / "ran").exists()


def test_a_package_that_a_pth_file_adds_is_found(doctor, tmp_path):
    venv = make_venv(tmp_path / "venv")
    (site_packages(venv) / "ort.pth").write_bytes(
        os.fsencode(site_packages(shared_venv(ORT))) + b"\r\n"
    )
    for options in ([], ["--static"]):
        outcome = check(doctor, venv, *options)
        assert (outcome.exit_code, outcome.codes) == (0, []), str(outcome)


def test_packages_copied_from_another_python(doctor, tmp_path):
    older = site_packages(shared_venv("onnxruntime==1.19.2", python="3.8"))
    outcome = check(doctor, make_venv(tmp_path / "venv"), env={"PYTHONPATH": older})
    assert outcome.codes[0] == "python-mismatch", str(outcome)
    assert "Python 3.8" in outcome.findings[0]["summary"]


def test_a_cpu_build_that_hides_the_one_that_is_needed(doctor):
    venv, cpu = shared_venv("onnxruntime-openvino==1.24.1"), site_packages(shared_venv(ORT))
    outcome = check(doctor, venv, "--require=openvino", env={"PYTHONPATH": cpu})
    assert outcome.codes == ["package-shadowed"], str(outcome)
    assert check(doctor, venv, "--require=cpu", env={"PYTHONPATH": cpu}).codes == []


def test_another_environment_with_ort_is_pointed_out(doctor, tmp_path):
    (tmp_path / ".venv").symlink_to(shared_venv(ORT))
    outcome = check(doctor, make_venv(tmp_path / "bare"), cwd=tmp_path)
    assert ".venv" in outcome.finding("ort-not-installed")["evidence"][0]


def test_a_preload_is_imported_first_and_its_failure_is_not_orts(doctor, tmp_path):
    (tmp_path / "first.py").write_text("import sys\nassert 'onnxruntime' not in sys.modules\n")
    assert check(doctor, shared_venv(ORT), "--preload=first", cwd=tmp_path).exit_code == 0
    assert check(doctor, shared_venv(ORT), "--preload=absent").codes == ["preload-fails"]


def test_variables_off_the_allow_list_are_not_stored(doctor):
    outcome = check(doctor, shared_venv(ORT), env={"MY_TOKEN": "hunter2", "CUDA_HOME": "/c"})
    assert "hunter2" not in outcome.stdout
    assert outcome.json["snapshot"]["environment"]["CUDA_HOME"] == "/c"


def test_a_plugin_that_the_catalog_does_not_know_is_still_probed(doctor, tmp_path):
    (tmp_path / "libmystery.so").write_text(
        "not a library, though long enough to have a header " * 2
    )
    outcome = check(doctor, python_of(shared_venv(ORT)), "--plugin", tmp_path / "libmystery.so")
    assert [(p["name"], p["status"]) for p in outcome.json["providers"]] == [
        ("libmystery", "error"),
        ("CPUExecutionProvider", "works"),
    ]
    assert outcome.codes == ["files-damaged"]


@pytest.mark.full
def test_an_ort_that_is_too_old_for_a_plugin_is_moved_far_enough(diagnosed):
    fix = diagnosed("plugin-old-ort").finding("plugin-unsupported")["fixes"][0]
    assert "onnxruntime==1.24.4" in fix["command"]


@pytest.mark.full
def test_a_renamed_plugin_is_named_by_what_it_registers(doctor, tmp_path):
    venv = shared_venv(ORT, "onnxruntime-ep-webgpu==0.4.0")
    (tmp_path / "libmystery.so").symlink_to(only(site_packages(venv), "*/*providers_webgpu.so"))
    outcome = check(doctor, shared_venv(ORT), "--plugin", tmp_path / "libmystery.so")
    assert outcome.json["providers"][0]["required"]
    assert outcome.json["snapshot"]["runs"][1]["devices"] is not None  # it was registered


def test_a_bundled_library_that_was_deleted_is_the_packages_fault(doctor, tmp_path):
    venv = make_venv(tmp_path / "venv", "onnxruntime-openvino==1.24.1")
    for alias in ("libopenvino.so", "libopenvino.so.2541"):
        (site_packages(venv) / "onnxruntime" / "capi" / alias).unlink()
    outcome = check(doctor, venv)
    assert outcome.codes == ["files-damaged"], str(outcome)
    assert outcome.findings[0]["provider"] == "OpenVINOExecutionProvider"


def test_a_library_whose_link_was_lost(doctor, tmp_path):
    library = compile_c(
        tmp_path / "libhelp.so.1.2", "int help;", "-Wl,-soname,libhelp.so.1", shared=True
    )
    source = "extern int help; int *kept = &help;"
    plugin = compile_c(tmp_path / "libplug.so", source, library, "-Wl,-rpath,$ORIGIN", shared=True)
    (tmp_path / "libhelp.so.1.2").rename(tmp_path / "libhelp.so.1.2.0")
    (finding,) = check(doctor, shared_venv(ORT), "--plugin", plugin).findings
    assert finding["code"] == "library-off-path"
    subprocess.run(finding["fixes"][0]["command"], shell=True, check=True)
    assert "library-off-path" not in check(doctor, shared_venv(ORT), "--plugin", plugin).codes


def test_a_bad_pythonhome_is_named(doctor):
    outcome = doctor("check", shared_venv(ORT), "--env", "PYTHONHOME=/nowhere")
    assert outcome.exit_code == 1
    words = " ".join(outcome.stdout.split())
    assert "does not start because of the variable PYTHONHOME=/nowhere" in words


def test_a_star_in_a_folders_name_is_only_a_character(tmp_path):
    for name in ("env*/lib/python3.11", "env2/lib/python3.9"):
        (tmp_path / name).mkdir(parents=True)
    found = Files().expand(f"{tmp_path}/env*/lib/python3*")
    assert found == [f"{tmp_path}/env*/lib/python3.11"]
