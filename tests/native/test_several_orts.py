"""Copies of ORT that meet in one process."""

import json
from dataclasses import replace

import pytest

from fixtures.cases import Case, all_recipes
from fixtures.native_apps import node_project, search_path
from fixtures.tools import compile_c, only
from ortdoctor.collect.native.bringers import package_and_dependents
from ortdoctor.diagnose.rules.native.several_orts import plugin_gets_another_ort, several_orts
from ortdoctor.facts.snapshot.calls import RefusedApi
from ortdoctor.facts.snapshot.process import Crash, Frame
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.shared_process import OrtInProcess, OrtUser, SharedProcess
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from ortdoctor.system.files import Files
from tests.rules.snapshots import findings
from tests.support.running import diagnose_case

# The variable is declared as ORT's C++ header declares it.
WRAPPER = """\
struct Base { const void *(*GetApi)(unsigned); };
extern "C" const Base *OrtGetApiBase();
namespace Ort {
template <class T> struct Global { static const void *api_; };
template <class T> const void *Global<T>::api_ = OrtGetApiBase()->GetApi(14);
}
extern "C" __attribute__((visibility("default"))) const void *NAME() {
    return Ort::Global<void>::api_;
}
"""
COPIES = (OrtInProcess("/a/libonnxruntime.so", "1.17.3"), OrtInProcess("/b/libonnxruntime.so"))


def folder_of(recipe):
    return all_recipes()[recipe].build().arguments[-1].parent


def program_with_two(folder, *flags):
    """It exits with 0 if its two libraries see different APIs, as they should."""
    libraries = []
    for name, version in ("speech", "1.14.0"), ("vision", "1.17.3"):
        ort = only(node_project(f"onnxruntime-node@{version}"), "**/linux/x64/libonnxruntime.so.*")
        (source := folder / f"{name}.cc").write_text(WRAPPER.replace("NAME", name))
        words = [ort, *search_path(ort.parent), *flags]
        libraries.append(
            compile_c(folder / f"lib{name}.so", source, *words, shared=True, compiler="g++")
        )
    main = "void *speech(void), *vision(void); int main(void) { return speech() == vision(); }"
    return compile_c(folder / "app", main, *libraries)


def watched(process, crash=None, exit_code=139):
    program = ProgramFacts("app", exit_code, (WatchedProcess(1, crash=crash),), shared=(process,))
    return Snapshot(TargetFacts("program", "/app", Platform("linux")), program=program)


@pytest.mark.full
def test_who_brings_each_is_said_and_the_one_that_crashed_is_probed(diagnosed):
    outcome = diagnosed("node-two-orts")
    assert outcome.codes == ["several-orts"], str(outcome)
    evidence = "\n".join(outcome.findings[0]["evidence"])
    assert "ORT 1.17.3 comes with onnxruntime-node, for the project" in evidence
    assert "ORT 1.14.0 comes with onnxruntime-node, for embedder" in evidence
    assert outcome.json["snapshot"]["runtime"]["version"] == "1.14.0"


@pytest.mark.full
@pytest.mark.parametrize(("recipe", "verdict"), [("node-two-orts", 3), ("node-one-ort", 0)])
def test_a_node_project_is_judged_by_its_files(doctor, recipe, verdict):
    outcome = doctor("check", folder_of(recipe) / "node_modules", "--static", "--format=json")
    assert outcome.exit_code == verdict, str(outcome)
    assert [each["code"] for each in outcome.alarms] == ["several-orts"] * bool(verdict)


@pytest.mark.wheels
@pytest.mark.parametrize(
    ("recipe", "codes"),
    [("plugin-meets-hosts-ort", ["library-shadowed"]), ("plugin-shares-hosts-ort", [])],
)
def test_a_plugin_in_its_hosts_folder_is_judged_by_its_files(doctor, recipe, codes):
    outcome = doctor("check", folder_of(recipe).parent, "--static", "--format=json")
    assert (outcome.codes, outcome.exit_code) == (codes, len(codes)), str(outcome)


@pytest.mark.full
@pytest.mark.parametrize(
    ("flags", "codes"), [([], ["several-orts"]), (["-fvisibility=hidden"], [])]
)
def test_it_is_reported_exactly_when_the_real_loader_mixes_them(doctor, tmp_path, flags, codes):
    app = program_with_two(tmp_path, *flags)
    checked = doctor("check", app, "--static", "--format=json")
    assert [each["code"] for each in checked.alarms] == codes, str(checked)
    outcome = diagnose_case(Case(["--require=cpu", "--", app], "run"), folder=tmp_path)
    assert (outcome.exit_code, outcome.codes) == (len(codes), codes), str(outcome)
    assert len(outcome.json["snapshot"]["program"]["shared"][0]["copies"]) == 2


@pytest.mark.parametrize(("folder", "count"), [("/a", 1), ("/b", 0)])
def test_a_stack_that_spans_two_copies(folder, count):
    frames = (Frame(f"{folder}/libonnxruntime.so"), Frame("/b/libonnxruntime_providers_cuda.so"))
    snapshot = watched(SharedProcess(COPIES, pid=1), Crash("SIGSEGV", frames=frames))
    assert len(list(several_orts.check(snapshot))) == count


def test_a_crash_elsewhere_is_not_put_down_to_them():
    users = tuple(OrtUser(f"{x.path}.node", x.path, api_variable="api") for x in COPIES)
    crash = Crash("SIGSEGV", frames=(Frame("/lib/libsqlite.so"),))
    (finding,) = several_orts.check(watched(SharedProcess(COPIES, users, 1), crash))
    assert (finding.severity, finding.explains) == ("warning", ())


@pytest.mark.parametrize(("api", "exit_code", "count"), [(22, 1, 1), (22, 0, 0), (17, 1, 0)])
def test_a_plugin_that_asks_its_hosts_ort_for_a_newer_api(api, exit_code, count):
    process = SharedProcess(COPIES, (OrtUser("/b/f.dll", COPIES[0].path, api_requested=api),), 1)
    found = plugin_gets_another_ort.check(watched(process, exit_code=exit_code))
    assert [each.code for each in found] == ["api-version-mismatch"] * count


@pytest.mark.parametrize(
    ("brings", "api", "code", "words"),
    [
        ("/b/libonnxruntime.so", 22, "library-shadowed", "f.dll needs ORT 1.22"),
        (None, 22, "api-version-mismatch", "f.dll needs ORT 1.22"),
        (None, 17, "api-version-mismatch", "the program asks for the API of ORT 1.22"),
    ],
)
def test_a_refused_api_is_one_finding_that_names_the_plugin_which_asked(brings, api, code, words):
    copies = (COPIES[0], replace(COPIES[1], version="1.22.0", is_loaded=False))
    user = OrtUser("/b/f.dll", copies[0].path, brings, api_requested=api)
    snapshot = watched(SharedProcess(copies, (user,), 1), Crash("SIGSEGV"))
    program = replace(snapshot.program, refused_apis=(RefusedApi(1, 22, copies[0].path),))
    (finding,) = findings(replace(snapshot, program=program))
    assert (finding.code, finding.confidence) == (code, "observed")
    assert words in finding.summary


def test_a_hoisted_copy_is_traced_to_the_package_that_gets_it(tmp_path):
    wants = {"dependencies": {"onnxruntime-node": "*"}}
    manifests = {"@scope/uses": {"name": "@scope/uses", **wants}, "has-own": wants, "odd": [wants]}
    for name, manifest in manifests.items():
        (folder := tmp_path / "node_modules" / name).mkdir(parents=True)
        (folder / "package.json").write_text(json.dumps(manifest), encoding="utf-8-sig")
    (tmp_path / "node_modules/has-own/node_modules/onnxruntime-node").mkdir(parents=True)
    (package := tmp_path / "node_modules/onnxruntime-node").mkdir()
    found = package_and_dependents(Files(), str(package / "bin/libonnxruntime.so"))
    assert found == ("onnxruntime-node", ("@scope/uses",))
