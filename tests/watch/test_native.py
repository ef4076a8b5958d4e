"""Native programs under `run`, whose sessions cannot be seen."""

import dataclasses
import os

import pytest

from fixtures.cases import Case, all_recipes
from fixtures.faults import without_ptrace
from fixtures.native_apps import (
    GPU,
    NEW,
    OPENVINO,
    SONAME,
    compile_app,
    linking,
    put,
    search_path,
    shared_release,
)
from fixtures.standin import standin_folder, standin_variables
from fixtures.tools import compile_c
from ortdoctor.collect.program.posix import run_program
from ortdoctor.collect.program.stepping import MOST_STOPS
from ortdoctor.diagnose.rules.program.queries import obtained
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from ortdoctor.support.deadline import Deadline
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

CUDA_LIBRARY = ("/lib/libonnxruntime_providers_cuda.so",)


def host_of(plugin, *flags):
    source = f"""#include <dlfcn.h>
        int main(int c, char **v) {{
            return ((int (*)(int, char **))dlsym(dlopen("{plugin}", 2), "engine_main"))(c, v);
        }}"""
    return compile_c(plugin.with_name("app"), source, *flags)


@pytest.fixture
def watched(tmp_path):
    def watch(recipe, *arguments, options=(), **fields):
        case = all_recipes()[recipe].build()
        words = [*options, "--", case.arguments[-1], *arguments]
        case = dataclasses.replace(case, subcommand="run", arguments=words, **fields)
        return diagnose_case(case, folder=tmp_path)

    return watch


@pytest.mark.parametrize(
    "recipe", ["native-links-openvino", pytest.param("native-links-cuda", marks=pytest.mark.full)]
)
def test_a_crash_before_main_is_put_down_to_the_linked_provider(watched, recipe):
    outcome = watched(recipe, options=["--no-trials"])
    assert (outcome.exit_code, outcome.codes[0]) == (139, "provider-linked-directly"), str(outcome)
    assert "crash-in-application" not in outcome.codes
    crash = outcome.json["snapshot"]["program"]["processes"][0]["crash"]
    assert "libonnxruntime_providers_" in crash["module"]


def test_without_ptrace_the_cause_is_the_same(watched):
    outcome = watched("native-links-openvino", wrapper=[without_ptrace()])
    assert (outcome.exit_code, outcome.codes[0]) == (139, "provider-linked-directly"), str(outcome)


def test_a_required_provider_is_judged_by_whether_its_library_loaded(watched):
    used = watched("native-openvino", "openvino", options=["--require", "openvino"])
    assert (used.exit_code, used.alarms) == (0, []), str(used)
    unused = watched("native-openvino", "cpu", options=["--require", "openvino"])
    assert (unused.exit_code, unused.codes) == (1, ["silent-fallback"]), str(unused)


def brief_loader(folder, name, before=""):
    """A program that has a library of that name for some microseconds."""
    library = compile_c(folder / f"libonnxruntime_providers_{name}.so", "", shared=True)
    source = f"""#include <dlfcn.h>
        #include <unistd.h>
        int main(void) {{ {before}; return dlclose(dlopen("{library}", RTLD_NOW)); }}"""
    return compile_c(folder / "brief", source), str(library)


@pytest.mark.parametrize("required", [[], ["OpenVINOExecutionProvider"]])
def test_a_library_that_a_child_has_for_a_moment_is_seen(tmp_path, required):
    app, library = brief_loader(tmp_path, "openvino")
    command = ["sh", "-c", f"{app}; true"]
    observed = run_program(command, os.environ, Deadline(None), True, required, {})
    (child,) = (each for each in observed.processes if each.executable == str(app))
    assert library in child.libraries


def test_a_busy_program_is_not_stopped_for_long_and_the_gap_is_known(tmp_path):
    app, _ = brief_loader(tmp_path, "dnnl", f"for (int i = 0; i < {MOST_STOPS}; i++) getppid()")
    assert run_program([app], os.environ, Deadline(None), True, [], {}).coverage == "exits"


@pytest.mark.parametrize(
    ("provider", "coverage", "fields", "answer"),
    [
        ("OpenVINO", "loads", {}, False),
        ("OpenVINO", "exits", {}, None),
        ("CUDA", "exits", {}, False),
        ("CUDA", "samples", {}, None),
        ("CUDA", "exits", {"libraries": CUDA_LIBRARY, "unloaded": CUDA_LIBRARY}, False),
        ("OpenVINO", "loads", {"libraries": ("/libonnxruntime_providers_other.so.1.8",)}, None),
        ("CPU", "loads", {"uses_ort": False}, None),  # it may be linked statically
    ],
)
def test_only_what_could_not_be_missed_counts_as_absent(provider, coverage, fields, answer):
    process = WatchedProcess(1, **{"libraries": ("/libc.so.6",), "uses_ort": True, **fields})
    program = ProgramFacts(processes=(process,), coverage=coverage)
    snapshot = Snapshot(TargetFacts("program", "/app", Platform("linux")), program=program)
    assert obtained(snapshot, f"{provider}ExecutionProvider") is answer


def test_without_ptrace_a_provider_that_was_not_seen_is_neither_a_pass_nor_a_failure(watched):
    outcome = watched("native-openvino", "cpu", options=["--require=openvino", "--no-ptrace"])
    assert (outcome.exit_code, outcome.codes) == (3, []), str(outcome)
    assert outcome.provider("openvino")["status"] == "works"


def test_a_program_that_is_left_running_is_not_judged(doctor, tmp_path):
    script = "(until [ -e go ]; do sleep 0.05; done) >/dev/null 2>&1 &"
    outcome = doctor("run", "--require=cuda", "--", "sh", "-c", script)
    (tmp_path / "go").touch()
    assert outcome.exit_code == 3


def test_a_program_that_the_loader_refuses_is_still_diagnosed(watched):
    outcome = watched("native-only-old-ort", options=["--no-trials"])
    assert (outcome.exit_code, outcome.codes[0]) == (1, "symbol-version-missing"), str(outcome)


def test_a_library_that_finds_no_ort_is_still_diagnosed(watched):
    outcome = watched("native-runpath", options=["--no-trials"])
    assert (outcome.exit_code, outcome.codes[0]) == (127, "library-off-path"), str(outcome)


def test_a_program_that_opens_too_old_an_ort(watched):
    outcome = watched("native-opens-old-ort")
    assert outcome.codes[0] == "api-version-mismatch", str(outcome)


@pytest.mark.full
@pytest.mark.parametrize("through_plugin", [False, True])
def test_what_the_programs_rpath_gave_an_opened_ort_is_not_called_missing(through_plugin, tmp_path):
    cuda = [standin_folder("1.22.0", name) for name in ("toolkit", "cudnn")]
    rpath = search_path(shared_release(GPU), *cuda, tag="RPATH")
    if through_plugin:
        plugin = compile_app(tmp_path / "plugin.so", "-DOPEN_ORT", shared=True)
        app = host_of(plugin, *rpath)
    else:
        app = compile_app(tmp_path / "app", "-DOPEN_ORT", *rpath)
    driver = standin_variables("1.22.0", "driver")
    case = Case(["--require=cuda", "--", app, "cuda"], subcommand="run", env=driver)

    outcome = diagnose_case(case, folder=tmp_path)

    assert (outcome.exit_code, outcome.alarms) == (0, []), str(outcome)
    assert (outcome.provider("cuda")["status"] == "works") != through_plugin


def test_a_plugin_that_links_a_provider_is_blamed(tmp_path):
    lib = shared_release(OPENVINO)
    flags = [*linking(lib, "shared", "openvino"), *search_path(lib)]
    app = host_of(compile_app(tmp_path / "plugin.so", *flags, shared=True))
    case = Case(["--require=cpu", "--", app], subcommand="run")
    outcome = diagnose_case(case, folder=tmp_path)
    assert (outcome.exit_code, outcome.codes) == (139, ["provider-linked-directly"]), str(outcome)


def test_a_relative_library_path_is_that_of_the_programs_folder(tmp_path):
    lib = shared_release(NEW)
    app = compile_app(tmp_path / "app", *linking(lib))
    command = ["sh", "-c", 'cd "$0" && LD_LIBRARY_PATH=lib "$1"', lib.parent, app]
    outcome = diagnose_case(Case(["--", *command], subcommand="run"), folder=tmp_path)
    assert (outcome.json["verdict"], outcome.codes) == ("pass", []), str(outcome)
    assert outcome.json["snapshot"]["environment"]["LD_LIBRARY_PATH"] == str(lib.resolve())


def test_what_the_program_found_for_ort_itself_is_not_called_missing(tmp_path):
    extra = compile_c(tmp_path / "extra/libextra", "", "-Wl,-soname,libextra", shared=True)
    ort = (shared_release(NEW) / SONAME).read_bytes().replace(b"librt.so.1\0", b"libextra\0\0\0")
    (tmp_path / SONAME).write_bytes(ort)
    plugin = compile_app(tmp_path / "plugin.so", *linking(shared_release(NEW)), shared=True)
    rpath = search_path(tmp_path, extra.parent, tag="RPATH")
    app = host_of(plugin, "-Wl,--no-as-needed", extra, *rpath)
    outcome = diagnose_case(Case(["--", app], subcommand="run"), folder=tmp_path)
    assert (outcome.exit_code, outcome.json["verdict"], outcome.codes) == (0, "unknown", [])


def test_a_program_with_ort_linked_in_is_known_to_use_it(doctor, tmp_path):
    source = """const char *text = "only API versions [1, %u] are supported";
        int main(void) { return 0; }"""
    outcome = doctor("run", "--require=cpu", "--", compile_c(tmp_path / "app", source))
    assert outcome.exit_code == 0 and "linked into app statically" in outcome.stderr


def test_an_ort_that_was_unpacked_for_the_run_and_removed_is_no_fault(tmp_path):
    library = put((shared_release(NEW) / SONAME).resolve(), tmp_path / "libonnxruntime.so")
    app = compile_app(tmp_path / "app", "-DOPEN_ORT")
    command = ["sh", "-c", 'ORT_DYLIB_PATH="$1" "$0"; rm "$1"', app, library]
    outcome = diagnose_case(Case(["--", *command], subcommand="run"), folder=tmp_path)
    assert (outcome.exit_code, outcome.codes) == (0, [])
    assert "which is gone" in outcome.json["not_checked"][0]["why"]


@pytest.mark.full
def test_a_failure_that_a_broken_provider_may_explain_is_not_called_unexplained(doctor, tmp_path):
    lib = shared_release(GPU)
    app = compile_app(tmp_path / "app", *linking(lib), *search_path(lib))
    said = doctor("run", "--no-trials", "--", app, "cuda").stderr
    assert "app tried to load CUDA" in said and "no fault of ORT's" not in said
