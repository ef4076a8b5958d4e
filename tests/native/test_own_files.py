"""Bindings and programs that cannot reach a sound ORT, each with its near miss."""

import os
import shlex
import shutil
import stat
import subprocess
from pathlib import Path

import pytest

from fixtures.cases import Case
from fixtures.native_apps import (
    NEW,
    OLD,
    SONAME,
    compile_app,
    linking,
    release,
    search_path,
    shared_release,
)
from fixtures.recipes.native_own_files import (
    JNI,
    jar_with_binding,
    java_case,
    linked_with_gpu_build,
    node_copy,
)
from fixtures.tools import compile_c, only, run, tool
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


def shipped_app(folder, *search):
    return compile_app(folder / "bin/app", *linking(release(folder / "lib", OLD)), *search)


def static_check(doctor, target):
    return doctor("check", target, "--static", "--format=json")


@pytest.mark.parametrize("entries", [["lib"], ["lib", "$ORIGIN/../lib"]], ids=["alone", "backed"])
def test_a_relative_run_path_works_from_one_folder(doctor, tmp_path, entries):
    outcome = static_check(doctor, shipped_app(tmp_path, *search_path(*entries)))
    fixes = [finding["fixes"][0]["summary"] for finding in outcome.alarms]
    assert fixes == ["link it with -Wl,-rpath,'$ORIGIN/../lib'"] * (len(entries) == 1)


def test_only_an_archive_must_use_the_ort_that_it_ships(doctor, tmp_path):
    shipped_app(tmp_path / "dist", *search_path(shared_release(OLD)))
    archive = shutil.make_archive(tmp_path / "release", "tar", tmp_path / "dist")
    assert alarms(static_check(doctor, "dist")) == []
    assert alarms(static_check(doctor, archive)) == ["library-off-path"]


@pytest.mark.full
def test_the_fix_for_a_link_by_path_works(doctor, tmp_path):
    app = shipped_app(tmp_path, *search_path("$ORIGIN/../lib"))
    run(tool("patchelf"), "--replace-needed", SONAME, f"/home/dev/lib/{SONAME}", app)
    (finding,) = static_check(doctor, app).alarms
    run("sh", "-c", finding["fixes"][0]["command"])
    assert run(app).endswith("with cpu\n")


def test_a_program_must_be_executable(doctor, tmp_path):
    shipped_app(tmp_path / "dist", *search_path("$ORIGIN/../lib")).chmod(0o644)
    assert alarms(static_check(doctor, "dist")) == ["execution-refused"]


@pytest.mark.parametrize(("tag", "verdict"), [("RPATH", "pass"), ("RUNPATH", "unknown")])
def test_a_plugin_is_held_against_its_hosts_search_path(doctor, tmp_path, tag, verdict):
    compile_app(
        tmp_path / "app/infer.so", *linking(release(tmp_path / "app/lib", OLD)), shared=True
    )
    source = "void *dlopen(char *, int); int main(int c, char **v) { return !dlopen(v[1], 2); }"
    compile_c(tmp_path / "app/host", source, *search_path("$ORIGIN/lib", tag=tag))
    assert doctor("check", "app", "--format=json").json["verdict"] == verdict


@pytest.mark.full
def test_another_systems_glibc_does_not_fit_this_interpreter(doctor, tmp_path):
    """Releases differ in the private symbols that libc takes from its interpreter."""
    app = shipped_app(tmp_path, *search_path("$ORIGIN/../lib", tag="RPATH"))
    own = only(Path("/lib"), "x86_64-linux-gnu/libc.so.6")
    shutil.copy(own, tmp_path / "lib")
    assert alarms(static_check(doctor, app)) == []
    other = own.read_bytes().replace(b"\0_dl_argv\0", b"\0_dl_argw\0")
    (tmp_path / "lib/libc.so.6").write_bytes(other)
    assert subprocess.run([app], capture_output=True, check=False).returncode == 127
    (finding,) = static_check(doctor, app).alarms
    assert "leave glibc's own libraries out" in finding["fixes"][0]["summary"]


def test_a_relative_run_path_is_harmless_before_another_copy(doctor, tmp_path):
    app = shipped_app(tmp_path, *search_path("lib", "$ORIGIN/../spare"))
    shutil.copytree(tmp_path / "lib", tmp_path / "spare", symlinks=True)
    assert alarms(static_check(doctor, app)) == []


def test_the_run_path_in_a_fix_is_one_word(doctor, tmp_path):
    lib = release(tmp_path / "Bob's lib", OLD)
    app = compile_app(tmp_path / "app", *linking(lib), *search_path(lib.name))
    (finding,) = static_check(doctor, app).alarms
    assert shlex.split(finding["fixes"][0]["summary"])[-1] == "-Wl,-rpath,$ORIGIN/Bob's lib"
