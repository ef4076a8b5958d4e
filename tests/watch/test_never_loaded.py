"""A program that tries to load ORT, and does not get it."""

import subprocess

import pytest

from fixtures.cases import Case, all_recipes
from fixtures.native_apps import compile_app, put
from fixtures.recipes.native_loading import opens_ort, ort_library
from fixtures.recipes.native_packages import foreign_ort, macos_ort
from fixtures.tools import run, tool
from ortdoctor.collect.program.observed import may_be_ort
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

NAME = "libonnxruntime.so"


@pytest.fixture
def watch(tmp_path):
    def watched(*command, options=(), **fields):
        case = Case([*options, "--", *command], subcommand="run", **fields)
        return diagnose_case(case, folder=tmp_path)

    return watched


def with_changed(library, destination, old, new):
    destination.parent.mkdir(exist_ok=True)
    destination.write_bytes(library.read_bytes().replace(old, new, 1))
    return destination


def test_the_folder_is_named_and_the_printed_fix_works(watch, tmp_path):
    library = put(ort_library(), tmp_path / "third_party/onnxruntime/lib" / NAME)
    outcome = watch(opens_ort(), NAME)
    assert outcome.codes == ["library-off-path"], str(outcome)
    assert outcome.findings[0]["about"] == [str(library)]
    assert all(failure["explained"] for failure in outcome.json["failures"])
    fix = outcome.findings[0]["fixes"][0]["command"]
    assert run("sh", "-c", f'{fix}\n"$0" {NAME}', opens_ort()).startswith("ORT 1.22")


def test_a_file_with_its_version_in_its_name_gets_a_link_that_works(watch, tmp_path):
    put(ort_library(), tmp_path / "lib" / f"{NAME}.1.22.0")
    outcome = watch(opens_ort(), f"lib/{NAME}")
    assert outcome.findings[0]["summary"].endswith(f"is called {NAME}.1.22.0"), str(outcome)
    run("sh", "-c", outcome.findings[0]["fixes"][0]["command"])
    assert watch(opens_ort(), f"lib/{NAME}").codes == []


def test_another_release_gets_no_link(watch, tmp_path):
    put(ort_library(), tmp_path / f"{NAME}.1.22.0")
    (fix,) = watch(opens_ort(), f"./{NAME}.1.17.3").findings[0]["fixes"]
    assert (fix["command"], "release" in fix["summary"]) == (None, True)


@pytest.mark.parametrize(
    ("platform", "words"), [("aarch64-apple-darwin", "macOS"), ("windows", "Windows")]
)
def test_a_build_for_another_system_under_the_right_name(watch, tmp_path, platform, words):
    outcome = watch(opens_ort(), put(foreign_ort(platform), tmp_path / NAME))
    assert outcome.codes == ["wrong-architecture"], str(outcome)
    assert f"is built for {words}" in outcome.findings[0]["summary"]


def test_a_build_for_another_processor_which_the_loader_calls_absent(watch, tmp_path):
    with_changed(ort_library(), tmp_path / "lib" / NAME, b"\3\0\x3e\0", b"\3\0\xb7\0")
    outcome = watch(opens_ort(), NAME, env={"LD_LIBRARY_PATH": tmp_path / "lib"})
    assert outcome.codes == ["wrong-architecture"], str(outcome)
    assert "built for aarch64" in outcome.findings[0]["summary"]


def test_a_pointer_of_git_lfs_by_any_name_in_the_variable(watch, tmp_path):
    (tmp_path / "ort.so").write_text("version https://git-lfs.github.com/spec/v1\n")
    app = compile_app(tmp_path / "app", "-DOPEN_ORT")
    script = 'ORT_DYLIB_PATH=./ort.so exec "$0"'
    outcome = watch("sh", "-c", script, app)
    assert outcome.codes == ["files-damaged"], str(outcome)


@pytest.mark.parametrize("then", ["", '; rm "$1"'])
def test_a_missing_dependency_even_of_a_file_that_is_gone(watch, tmp_path, then):
    library = with_changed(ort_library(), tmp_path / NAME, b"librt.so.1\0", b"libxy.so.1\0")
    outcome = watch("sh", "-c", f'"$0" "$1"; code=$?{then}; exit $code', opens_ort(), library)
    assert outcome.codes == ["library-missing"], str(outcome)
    assert "libxy.so.1" in outcome.findings[0]["about"]


@pytest.mark.parametrize(
    ("otherwise", "options"), [("hang", ["--deadline=5"]), ("crash", []), ("go-on", [])]
)
def test_it_is_named_however_the_program_goes_on(watch, tmp_path, otherwise, options):
    outcome = watch(opens_ort(), put(macos_ort(), tmp_path / NAME), otherwise, options=options)
    assert (outcome.json["verdict"], outcome.codes) == ("fail", ["wrong-architecture"]), str(
        outcome
    )


@pytest.mark.parametrize(("otherwise", "severity"), [("", "error"), ("go-on", "warning")])
def test_no_ort_at_all_is_an_error_only_if_the_program_fails(watch, otherwise, severity):
    (finding,) = watch(opens_ort(), NAME, otherwise).findings
    assert (finding["code"], finding["severity"]) == ("ort-not-installed", severity)


def test_an_attempt_long_after_the_start_is_seen(watch, tmp_path):
    outcome = watch(opens_ort(), put(macos_ort(), tmp_path / NAME), "late")
    assert outcome.codes == ["wrong-architecture"], str(outcome)


@pytest.mark.parametrize("exit_code", [0, 7])
def test_attempts_before_one_that_succeeds_are_no_fault(watch, tmp_path, exit_code):
    library = put(ort_library(), tmp_path / "lib" / NAME)
    script = f'[ -e {NAME} ]; "$0" ./{NAME} || "$0" "$1"; exit {exit_code}'
    outcome = watch("sh", "-c", script, opens_ort(), library)
    assert (outcome.exit_code, outcome.codes) == (exit_code, []), str(outcome)


@pytest.mark.full
def test_java_looks_for_the_file_without_the_loader(watch, tmp_path):
    body = 'System.loadLibrary("onnxruntime");'
    (tmp_path / "A.java").write_text(f"class A {{ public static void main(String[] a) {{{body}}}}}")
    subprocess.run([tool("javac"), "A.java"], cwd=tmp_path, check=True)
    library = put(ort_library(), tmp_path / "native" / NAME)
    outcome = watch(tool("java"), "A")
    assert outcome.codes == ["library-off-path"], str(outcome)
    assert outcome.findings[0]["about"] == [str(library)]


@pytest.mark.full
def test_the_names_that_dotnet_tried_are_listed(diagnosed):
    outcome = diagnosed("dotnet-asks-for-dll")
    assert outcome.codes == ["library-off-path"], str(outcome)
    tried, there = outcome.findings[0]["evidence"]
    assert "libonnxruntime.dll.so" in tried and there.endswith(f"/{NAME}")
    link = all_recipes()["dotnet-asks-for-dll"].build().arguments[-1].with_name("onnxruntime.dll")
    assert outcome.findings[0]["fixes"][0]["steps"][0]["destination"] == str(link)


@pytest.mark.parametrize(
    ("name", "is_ort"),
    [
        ("libonnxruntime.so.1.17.3", True),
        ("libonnxruntime.1.22.0.dylib", True),
        ("libonnxruntime.dll.so", True),
        ("onnxruntime_arm64.so", True),
        ("libonnxruntime_providers_cuda.so", False),
        ("libonnxruntime4j_jni.so", False),
        ("onnxruntime_pybind11_state.so", False),
        ("libonnxruntime-genai.so", False),
        ("Microsoft.ML.OnnxRuntime.dll", False),
        ("onnxruntime", False),
    ],
)
def test_which_names_are_orts(name, is_ort):
    assert may_be_ort(name) == is_ort
