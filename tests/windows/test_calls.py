"""The C API of real Windows programs is watched, under Wine."""

import json
from pathlib import Path

import pytest

from fixtures.c_api_programs import model
from fixtures.cache import build_once
from fixtures.mingw import mingw
from fixtures.recipes.windows_calls import AS_CDECL, calling_program
from fixtures.recipes.windows_programs import DIRECTML_BUILD, ort
from fixtures.windows_apps import X86_ORT, application, capi
from fixtures.wine import doctor_python, dos, put, wine
from fixtures.wine32 import wow64_prefix
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Platform, TargetFacts

pytestmark = pytest.mark.full

WATCH = Path(__file__).with_name("watch_programs.py")
STORIES = ("healthy", "threads", "late-error", "wild-pointer", "late-wild-pointer", "released")
PUSHING = ("-Os", "-mno-accumulate-outgoing-args", "-mno-stack-arg-probe", "-mpush-args")
STYLES = {"O0": ("-O0",), "O2": ("-O2",), "pushing": (*PUSHING, "-mpreferred-stack-boundary=2")}
# It starts the program, and ends while that is still at work.
LAUNCHER = """
#include <io.h>
#include <process.h>
#include <windows.h>
int main(int count, char **words) {
    spawnv(P_NOWAIT, words[1], words + 1);
    while (access("started", 0)) Sleep(50);
    return 0;
}
"""


def commands(folder):
    def command(name, bits, flags, *files, story="healthy"):
        program = application(folder / name, calling_program(bits, *flags), *files)
        return name, [dos(program), dos(model()), story]

    dlls = {64: ort(), 32: ort(X86_ORT, 32)}
    for bits, dll in dlls.items():
        for story in STORIES:
            yield command(f"{story}-{bits}", bits, ["-O2"], dll, story=story)
    for style, flags in STYLES.items():
        yield command(f"stdcall-{style}", 32, flags, dlls[32])
        yield command(f"cdecl-{style}", 32, [*flags, *AS_CDECL], dlls[32])
    yield command("catches", 64, ["-O2"], dlls[64], story="catches")
    for story in "export", "table":
        yield command(story, 64, ["-O2"], *capi(DIRECTML_BUILD).glob("*.dll"), story=story)
    yield command("wrong-bitness", 32, ["-O2"], dlls[64])
    put(dlls[64], folder / "wrong-folder/runtimes/win-x64/native/onnxruntime.dll")
    yield command("wrong-folder", 64, ["-O2"])
    _, words = command("outlives", 64, ["-O2"], dlls[64], story="outlives")
    yield "outlives", [dos(mingw(folder / "launcher.exe", LAUNCHER)), *words]


def watch_all(folder):
    (folder / "commands.json").write_text(json.dumps(dict(commands(folder))))
    words = doctor_python(), dos(WATCH), dos(folder / "commands.json")
    (folder / "work/here").mkdir(parents=True)
    printed = wine(*words, prefix=wow64_prefix(), cwd=folder / "work/here")
    # It holds our pipes, so it has ended by now.
    return {**json.loads(printed), "outlived": (folder / "work/here/done").exists()}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One Python under Wine watches them all, since its start is the slow part."""
    shared = tmp_path_factory.getbasetemp()
    shared = shared.parent if shared.name.startswith("popen-") else shared
    return build_once(shared / "windows-calls", watch_all)


@pytest.fixture
def seen(runs):
    return lambda name: decode(ProgramFacts, runs[name])


def findings(program):
    target = TargetFacts("program", "app.exe", Platform("windows"))
    return diagnose(Snapshot(target, program=program)).findings


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("story", ["healthy", "threads"])
def test_a_healthy_program_is_unharmed_and_its_session_is_seen(seen, story, bits):
    program = seen(f"{story}-{bits}")
    assert (program.exit_code, program.incomplete, findings(program)) == (0, False, ())
    (session,) = program.sessions
    assert (session.model, session.registered, session.ran) == (dos(model()), (CPU,), True)
    assert session.options == {"intra_op_num_threads": "1"}


@pytest.mark.parametrize("bits", [64, 32])
def test_an_error_is_seen_long_after_the_watch_went_quiet(seen, bits):
    (error,) = seen(f"late-error-{bits}").errors
    assert (error.during, error.fatal) == ("run", True) and "images" in error.text


@pytest.mark.parametrize("bits", [64, 32])
@pytest.mark.parametrize("story", ["wild-pointer", "late-wild-pointer"])
def test_a_crash_says_in_which_call_and_its_stack_reaches_the_program(seen, story, bits):
    process = seen(f"{story}-{bits}").processes[0]
    assert (process.crashed_in.function, process.crashed_in.model) == ("Run", dos(model()))
    assert process.crashed_in.caller.module == process.executable
    assert process.executable in [frame.module for frame in process.crash.frames]
    assert process.crash.frames[0].module.endswith("onnxruntime.dll")


@pytest.mark.parametrize("bits", [64, 32])
def test_a_session_that_is_used_after_its_release(seen, bits):
    misuse = seen(f"released-{bits}").misuses[0]
    assert (misuse.kind, misuse.object) == ("used-after-release", "OrtSession")
    assert (misuse.call.function, misuse.earlier.function) == ("Run", "ReleaseSession")
    if bits == 64:  # Wine's dbghelp reads no debug information of a 32-bit process
        assert (misuse.call.caller.symbol, misuse.earlier.caller.symbol) == (
            "infer",
            "drop_session",
        )
        assert misuse.call.caller.source.startswith("windows_calls.c:")


@pytest.mark.parametrize("story", ["export", "table"])
def test_directml_is_seen_although_it_is_not_appended_through_ort_api(seen, story):
    (session,) = seen(story).sessions
    assert session.lost == ("DmlExecutionProvider",)
    assert findings(seen(story))[0].code == "silent-fallback"


def test_a_fault_in_ort_still_reaches_the_programs_own_handler(seen):
    assert seen("catches").exit_code == 0


def test_a_process_that_is_left_running_goes_on_without_the_doctor(runs):
    assert runs["outlived"]


@pytest.mark.parametrize("style", STYLES)
def test_the_wrong_calling_convention_is_named_however_the_calls_are_compiled(seen, style):
    assert findings(seen(f"cdecl-{style}"))[0].code == "wrong-calling-convention"
    right = seen(f"stdcall-{style}")
    assert (right.exit_code, right.wrong_conventions) == (0, ())


@pytest.mark.parametrize(
    ("name", "code"),
    [("wrong-bitness", "wrong-architecture"), ("wrong-folder", "library-off-path")],
)
def test_a_dll_that_never_loads(seen, name, code):
    (finding,) = findings(seen(name))
    assert (finding.code, finding.about[0].endswith("\\onnxruntime.dll")) == (code, True)
