"""Bindings and programs that cannot reach a sound ORT, each with its near miss."""

import os
import shutil
import stat
import subprocess

import pytest

from fixtures.cases import Case
from fixtures.native_apps import NEW, OLD, compile_app, linking, release, search_path
from fixtures.recipes.native_own_files import (
    JNI,
    jar_with_binding,
    java_case,
    linked_with_gpu_build,
    node_copy,
)
from fixtures.tools import compile_c
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels


def alarms(outcome):
    return [finding["code"] for finding in outcome.alarms]


@pytest.mark.full
def test_an_undefined_function_counts_in_a_run_only_if_it_is_called(tmp_path):
    app = linked_with_gpu_build(tmp_path)
    assert alarms(diagnose_case(Case(["--", app], "run"), folder=tmp_path)) == []
    (finding,) = diagnose_case(Case(["--", app, "call"], "run"), folder=tmp_path).alarms
    assert (finding["code"], finding["confidence"]) == ("symbol-unresolved", "observed")
    assert "that has CUDA" in finding["fixes"][0]["summary"]


def test_a_library_may_leave_a_function_to_its_host(doctor, tmp_path):
    source = "void host(void), OrtGetApiBase(void); void work(void) { host(); OrtGetApiBase(); }"
    flags = [*linking(release(tmp_path, OLD)), *search_path("$ORIGIN")]
    plugin = compile_c(tmp_path / "plugin.so", source, *flags, shared=True)
    assert alarms(doctor("check", plugin, "--static", "--format=json")) == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("fault", "codes"),
    [
        ({}, []),
        ({"changes": {JNI: None}}, ["files-damaged"]),
        ({"changes": {JNI: b""}}, ["files-damaged"]),
        ({"linked_with": NEW}, ["symbol-version-missing"]),
    ],
)
def test_a_jar_needs_the_jni_library_of_its_own_release(doctor, tmp_path, fault, codes):
    jar = jar_with_binding(tmp_path, **fault)
    assert alarms(doctor("check", jar, "--static", "--format=json")) == codes


@pytest.mark.full
def test_the_jar_is_read_when_java_cannot_load_what_it_unpacked(tmp_path):
    jar = jar_with_binding(tmp_path, changes={"libonnxruntime.so": b"mangled"})
    outcome = diagnose_case(java_case(jar), folder=tmp_path)
    assert alarms(outcome) == ["files-damaged"], str(outcome)
    assert outcome.findings[0]["about"][0].startswith(str(jar))


@pytest.mark.full
def test_nodes_package_needs_its_addon_and_its_dependency(doctor, tmp_path):
    def codes(project):
        return alarms(doctor("check", project, "--static", "--format=json"))

    node_copy(tmp_path / "a").unlink()
    assert codes("a") == ["files-damaged"]
    node_copy(tmp_path / "b")
    shutil.rmtree(tmp_path / "b/node_modules/onnxruntime-common")
    assert codes("b") == ["module-missing"]
    (tmp_path / "b").rename(tmp_path / "app.asar.unpacked")
    assert codes("app.asar.unpacked") == []


@pytest.mark.full
@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_privileged_program_loses_its_origin(doctor, tmp_path, is_absolute):
    lib = release(tmp_path / "lib", OLD)
    path = search_path(lib if is_absolute else "$ORIGIN/lib")
    app = compile_app(tmp_path / "app", *linking(lib), *path)
    other_group = next((each for each in os.getgroups() if each != os.getgid()), 65534)
    os.chown(app, -1, other_group)
    app.chmod(0o755 | stat.S_ISGID)
    starts = subprocess.run([app], capture_output=True, check=False).returncode == 0
    outcome = doctor("check", app, "--static", "--format=json")
    assert alarms(outcome) == ([] if starts else ["library-off-path"]), str(outcome)
