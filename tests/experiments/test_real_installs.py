"""Causes that no rule knows, on real wheels."""

import json
from random import Random

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv, unpack_wheels
from fixtures.sabotage.installs import LATEST, linux_native, linux_python
from fixtures.sabotage.scoring import score
from fixtures.tools import compile_c, only, replace_file

pytestmark = pytest.mark.wheels


@pytest.fixture
def install(tmp_path):
    return linux_python(tmp_path, Random(), wheels=(LATEST,))


@pytest.fixture
def report(doctor):
    def run(install, *options, watched=False):
        install.finish()
        path = install.folder / "report.json"
        outcome = doctor(install.case(watched), f"--also=json={path}", *options)
        assert path.exists(), str(outcome)
        return json.loads(path.read_text())

    return run


def first(report):
    finding = report["findings"][0]
    return finding["code"], finding["confidence"], finding["about"]


def test_a_secret_culprit_is_named_without_its_value_here_and_offline(install, report, doctor):
    install.variables = {f"SETTING_{number}": "1" for number in range(99)}
    install.variables["NPY_ENABLE_CPU_FEATURES"] = "hunter2hunter2"
    install.variables["PYTHONWARNINGS"] = "error"
    (install.work / "unused.py").touch()
    before = sorted(install.target.rglob("*"))
    found = report(install)
    assert "NPY_ENABLE_CPU_FEATURES" in first(found)[2]
    assert first(found)[:2] == ("variable-causes-failure", "proven")
    assert "hunter2" not in json.dumps(found).lower()
    assert sorted(install.target.rglob("*")) == before
    offline = doctor("report", install.folder / "report.json", "--format", "json")
    assert offline.findings == found["findings"]


def test_a_package_without_its_extension(install, report):
    for library in install.libraries.glob("onnxruntime/capi/*.so*"):
        library.unlink()
    record = only(install.libraries, "onnxruntime-*/RECORD")
    kept = [line for line in record.read_bytes().splitlines(True) if b".so" not in line]
    replace_file(record, b"".join(kept))
    for options in ([], ["--static"]):
        code, _, about = first(report(install, *options))
        assert (code, about[0]) == ("extension-missing", "onnxruntime")


def test_an_extension_whose_symbols_do_not_resolve(install, report):
    source = "void PyFuture_New(void), later(void); void *kept[] = {PyFuture_New, later};"
    module = compile_c(install.libraries / "numpy" / "version.so", source, shared=True)
    finding = report(install, "--no-trials")["findings"][0]
    assert (finding["code"], finding["about"]) == ("symbol-unresolved", [str(module)])
    assert "and 1 more" in finding["summary"]


def test_a_library_of_another_package_that_is_cut(install, report):
    library = only(install.libraries, "numpy.libs/libgfortran*")
    replace_file(library, library.read_bytes()[:20_000])
    only(install.libraries, "numpy/matlib.py").unlink()  # which nothing imports
    assert first(report(install)) == ("files-damaged", "observed", [str(library), "numpy"])


def test_a_harmless_edit_is_not_blamed_for_what_a_variable_does(install, report):
    source = install.libraries / "numpy" / "__init__.py"
    replace_file(source, source.read_bytes() + b"# patched\n")
    install.variables["ORT_LOAD_CONFIG_FROM_MODEL"] = "2"
    errors = [each for each in report(install)["findings"] if each["severity"] == "error"]
    assert [each["about"] for each in errors] == [["ORT_LOAD_CONFIG_FROM_MODEL"]]


def test_a_damaged_file_is_found_behind_a_python_that_does_not_start(install, report):
    install.variables["PYTHONPLATLIBDIR"] = "nowhere"
    (lost := install.libraries / "numpy" / "version.py").unlink()
    blamed = {each["about"][0] for each in report(install)["findings"]}
    assert blamed == {"PYTHONPLATLIBDIR", str(lost)}


def test_the_limit_of_a_watched_program_is_tried(install, report):
    install.limits.append(f"--data={30 << 20}")
    found = report(install, watched=True)
    assert first(found) == ("limit-causes-failure", "proven", ["RLIMIT_DATA"])


def test_a_watched_python_that_does_not_start(install, report):
    (path := install.libraries / "exit.pth").write_text("import os; os._exit(7)\n")
    assert first(report(install, watched=True)) == ("file-causes-failure", "proven", [str(path)])


def test_a_variable_of_orts_that_the_program_sets_itself(install, report):
    (install.work / "setup.py").write_text(
        "import os; os.environ['ORT_LOAD_CONFIG_FROM_MODEL']='9'"
    )
    install.imports.append("setup")
    assert first(report(install, watched=True))[2] == ["ORT_LOAD_CONFIG_FROM_MODEL"]


def test_a_variable_that_stops_a_model_too(install, report):
    """The canaries and the model fail alike, and that is one fault."""
    install.variables["ORT_LOAD_CONFIG_FROM_MODEL"] = "2"
    findings = report(install, "--model", "model.onnx")["findings"]
    assert [each["about"] for each in findings] == [["ORT_LOAD_CONFIG_FROM_MODEL"]]


def test_a_hole_in_a_library_that_has_no_record(tmp_path, report):
    install = linux_native(tmp_path, Random(0))
    library = (install.libraries / "libonnxruntime.so.1").resolve()
    data = library.read_bytes()
    start, size = len(data) // 8, len(data) // 2
    replace_file(library, data[:start] + bytes(size) + data[start + size :])
    code, _, about = first(report(install))
    assert code == "files-damaged"
    assert "libonnxruntime.so" in about[0]


def test_a_healthy_check_makes_no_trial_and_stores_no_names(doctor):
    case = Case([shared_venv(LATEST)], env={"MY_PROJECT": "1"})
    outcome = doctor(case, "--format", "json")
    assert (outcome.exit_code, outcome.json["snapshot"]["trials"]) == (0, [])
    assert "MY_PROJECT" not in outcome.stdout


@pytest.mark.parametrize(
    "seed", [0, 1, 6, 12, 16, 38, 100219, 200091, pytest.param(103, marks=pytest.mark.full)]
)
def test_a_sabotaged_install(seed, tmp_path):
    result = score(seed, tmp_path / "install")
    assert result.is_right, result


def test_a_copy_of_a_package_that_hides_a_sound_one_is_left_out(install, report, tmp_path):
    unpack_wheels(tmp_path / "other", "numpy", python="3.12")
    install.variables = {"PYTHONPATH": str(tmp_path / "other")}
    code, confidence, about = first(report(install))
    assert (code, confidence, "PYTHONPATH" in about) == ("module-shadowed", "proven", True)


def test_a_package_is_not_blamed_for_what_its_namesake_lacks(tmp_path):
    result = score(200181, tmp_path / "install")  # a folder named numpy, over a damaged NumPy
    assert result.report["verdict"] == "fail" and result.first != "extension-missing"
