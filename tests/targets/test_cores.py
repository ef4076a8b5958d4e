"""Cores of real crashes give what `run` gives, or say what they lack."""

import io
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.cases import Case, all_recipes
from fixtures.cores import dump_core, stack_by_gdb
from fixtures.environments import python_of, shared_venv
from fixtures.native_apps import NEW, OLD, SONAME, compile_app, linking, put, shared_release
from fixtures.recipes.programs import program
from fixtures.tools import compile_c, run
from ortdoctor.collect.examine.core import read_core
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files
from ortdoctor.system.linux.process.core_file import Core

pytestmark = pytest.mark.full

JSON = ("--format", "json")
SECRET = "swordfish-4471"
CRASHES = r"""
#include <signal.h>
#include <stdlib.h>
#include <string.h>
static void report(int number) { signal(number, SIG_DFL); raise(number); }
void inner(volatile int *place) { *place = 1; }
int main(int count, char **words) {
    if (count > 1) signal(SIGSEGV, report);
    memset(malloc(32 << 20), 1, 32 << 20);
    inner((int *)16);
}
"""


def crash_of(outcome):
    return outcome.json["snapshot"]["program"]["processes"][0]["crash"]


def assert_agrees_with_gdb(outcome, executable, core):
    frames = crash_of(outcome)["frames"]
    ours = list(dict.fromkeys((Path(x["module"]).name, x["offset"]) for x in frames))
    theirs = stack_by_gdb(executable, core)
    assert len(theirs) > 2 and ours[:20] == theirs[:20]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    return dump_core([compile_c(folder / "app", CRASHES, "-O0")], {}, folder)


@pytest.mark.parametrize("by_gdb", [False, True])
def test_a_program_that_links_a_provider(doctor, tmp_path, by_gdb):
    case = all_recipes()["native-links-openvino"].build()
    core = dump_core(case.arguments, case.environment(), tmp_path, by_gdb=by_gdb)

    outcome = doctor("check", core, *JSON)

    assert (outcome.exit_code, outcome.codes[0]) == (1, "provider-linked-directly"), str(outcome)
    assert all(each["explained"] for each in outcome.json["failures"])
    assert_agrees_with_gdb(outcome, case.arguments[0], core)


def test_an_output_that_is_bound_to_the_gpu(doctor, tmp_path):
    case = all_recipes()["run-binding-1.19.0"].build()
    command = [*case.arguments[-2:], SECRET]
    core = dump_core(command, {**case.environment(), "API_TOKEN": SECRET}, tmp_path)

    outcome = doctor("check", core, *JSON)

    finding = outcome.findings[0]
    assert (finding["code"], finding["confidence"]) == ("binding-device-mismatch", "suspected")
    assert any("bound inputs and outputs" in gap["what"] for gap in outcome.json["not_checked"])
    assert SECRET not in outcome.stdout and "API_TOKEN" not in outcome.stdout
    assert_agrees_with_gdb(outcome, command[0], core)


def test_the_segfault_with_no_driver(doctor, tmp_path):
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")
    case = program(tmp_path, "onnxruntime.preload_dlls(); session(CUDA)", venv)
    core = dump_core(case.arguments[-2:], case.environment(), tmp_path)

    outcome = doctor("check", core, "--no-trials", *JSON)

    assert outcome.codes[0] == "driver-missing", str(outcome)
    assert any(each.startswith("crash:") for each in outcome.findings[0]["explains"])
    assert_agrees_with_gdb(outcome, python_of(venv), core)


def test_a_crash_of_the_programs_own_is_not_laid_on_a_provider_that_it_never_loaded(
    doctor, tmp_path
):
    case = program(
        tmp_path, "import ctypes; ctypes.string_at(16)", shared_venv("onnxruntime-gpu==1.22.0")
    )
    core = dump_core(case.arguments[-2:], case.environment(), tmp_path)
    assert doctor("check", core, *JSON).codes == ["crash-in-application"]


def test_files_that_have_changed_are_not_trusted_until_root_gives_the_old_ones(doctor, tmp_path):
    library = put((shared_release(NEW) / SONAME).resolve(), tmp_path / "lib" / SONAME)
    app = compile_app(tmp_path / "app", *linking(shared_release(NEW)))
    aborts = "#include <stdlib.h>\n__attribute__((destructor)) void end(void) { abort(); }"
    preload = compile_c(tmp_path / "end.so", aborts, shared=True)
    variables = {"LD_LIBRARY_PATH": str(library.parent), "LD_PRELOAD": str(preload)}
    core = dump_core([app], Case(env=variables).environment(), tmp_path)
    with core.open("rb") as stream:
        for path in Core(stream, Files()).libraries():
            put(Path(path), tmp_path / "root" / path[1:])
    library.unlink()
    put(next(shared_release(OLD).glob("libonnxruntime.so*")).resolve(), library)

    changed = doctor("check", core, *JSON)
    rooted = doctor("check", core, "--root", tmp_path / "root", *JSON)

    assert changed.finding("files-changed")["about"] == [str(library)]
    assert changed.json["snapshot"]["runs"] == [] and changed.exit_code != 0
    assert "files-changed" not in rooted.codes
    assert rooted.json["snapshot"]["runtime"]["version"] == NEW.partition("==")[2]


def test_a_core_without_ort_is_no_pass(doctor, small):
    outcome = doctor("check", small, *JSON)
    crash = crash_of(outcome)
    assert (outcome.exit_code, crash["signal"], crash["fault_address"]) == (3, "SIGSEGV", 16)
    assert [frame["symbol"] for frame in crash["frames"][:2]] == ["inner", "main"]
    assert "#0 app+" in doctor("check", small).stdout


def test_the_stack_starts_at_the_fault_and_not_in_its_handler(tmp_path, small):
    core = dump_core([small.with_name("app"), "handled"], {}, tmp_path)
    crash = read_core(str(core), Files(), Deadline()).process.crash
    assert (crash.frames[0].symbol, crash.sent) == ("inner", False)


@pytest.mark.parametrize("program", ["zstd", "lz4", "xz"])
def test_a_core_as_systemd_keeps_it(doctor, tmp_path, small, program):
    copy = shutil.copy(small, tmp_path / "core")
    run("sh", "-c", f"{program} -1 < core > packed", cwd=tmp_path)
    plain, packed = (read_core(str(x), Files(), Deadline()) for x in (copy, tmp_path / "packed"))
    assert packed.process == plain.process

    os.truncate(tmp_path / "packed", (tmp_path / "packed").stat().st_size - 100)
    outcome = doctor("check", "packed")
    assert outcome.exit_code == 2 and "cut short" in outcome.stderr


@pytest.mark.parametrize("kept", [40, 500, 5000, 1 << 20])
def test_a_cut_core_is_refused(tmp_path, small, kept):
    with small.open("rb") as whole:
        (tmp_path / "core").write_bytes(whole.read(kept))
    with pytest.raises(InputError, match="is cut short"):
        read_core(str(tmp_path / "core"), Files(), Deadline())


def test_a_core_is_not_read_whole(small):
    class Counting(io.FileIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    with Counting(small) as stream:
        core = Core(stream, Files())
        assert core.libraries() and core.first_strings()
    assert stream.total < small.stat().st_size / 20


@given(st.lists(st.tuples(st.integers(16, 6000), st.integers(0, 255)), min_size=1, max_size=8))
def test_damaged_headers_give_a_message_or_a_report(small, changes):
    with small.open("r+b") as file:
        start = file.read(6001)
        try:
            for offset, byte in changes:
                os.pwrite(file.fileno(), bytes([byte]), offset)
            assert read_core(str(small), Files(), Deadline()).program.processes
        except InputError as error:
            assert str(small) in str(error)
        finally:
            os.pwrite(file.fileno(), start, 0)
