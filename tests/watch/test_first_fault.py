"""A crash is the first fault, whatever the program's runtime does after it."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.faults import faults_library
from fixtures.runtimes import crashing_in_c
from fixtures.tools import compile_c
from ortdoctor.collect.program.posix import run_program
from ortdoctor.diagnose.program_failures import program_failures
from ortdoctor.engine.printed_lines import without_private_message
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.binaries.demangle import readable_name

THROWS = """\
#include <cstdlib>
#include <stdexcept>
#include <string>
namespace Ort {
struct Exception : std::exception {
    std::string message = "Invalid input name: images";
    const char *what() const noexcept override { return message.c_str(); }
};
}
namespace app {
template <class T> __attribute__((noinline)) void work(T) { BODY; }
}
int main() { app::work(std::string()); return 1; }
"""
RECOVERS = """\
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
static sigjmp_buf back;
static void recover(int number) { siglongjmp(back, 1); }
static void give_up(void) { volatile char unused[20000]; unused[0] = 0; END; }
int main(void) {
    signal(SIGSEGV, recover);
    if (!sigsetjmp(back, 1)) *(volatile int *)16 = 1;
    give_up();
}
"""


def watched(*command):
    with open(os.devnull, "wb") as nowhere:
        streams = dict.fromkeys((1, 2), nowhere.fileno())
        words = list(map(str, command))
        return run_program(words, os.environ, Deadline(None), True, [], streams).processes[0]


def cpp_crash(folder, body, *flags):
    (folder / "app.cc").write_text(THROWS.replace("BODY", body))
    return watched(compile_c(folder / "app", folder / "app.cc", *flags, compiler="g++")).crash


@pytest.mark.full
@pytest.mark.parametrize("language", ["java", "go", "csharp"])
def test_a_fault_in_c_is_kept_and_a_harmless_one_is_not(language, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crash = watched(*crashing_in_c(language)).crash
    assert (crash.signal, crash.fault_address) == ("SIGSEGV", 16)
    assert crash.module == str(faults_library().resolve())
    assert [frame.symbol for frame in crash.frames[:2]] == ["write_nowhere", "call_write_nowhere"]
    survivor = watched(*crashing_in_c(language), "exit")
    assert (survivor.exit_code, survivor.crash) == (3, None)


@pytest.mark.parametrize(("end", "signal"), [("abort()", "SIGABRT"), ("exit(1)", None)])
def test_a_fault_that_the_program_got_over_is_not_why_it_ends(tmp_path, end, signal):
    crash = watched(compile_c(tmp_path / "app", RECOVERS.replace("END", end))).crash
    assert (crash and crash.signal) == signal


@pytest.mark.parametrize("flags", [["-g"], ["-O2", "-static-libstdc++"]])
def test_an_uncaught_exception_gives_its_type_and_its_words(tmp_path, flags):
    crash = cpp_crash(tmp_path, "throw Ort::Exception()", *flags)
    assert (crash.exception, crash.message) == ("Ort::Exception", "Invalid input name: images")
    if flags == ["-g"]:
        assert [frame.symbol for frame in crash.frames[:3]] == ["__cxa_throw", "app::work", "main"]
        assert [frame.source for frame in crash.frames[1:3]] == ["app.cc:11", "app.cc:13"]


@pytest.mark.parametrize(
    ("body", "exception", "message"),
    [
        ('throw std::out_of_range("far")', "std::out_of_range", "far"),
        ("throw std::bad_alloc()", "std::bad_alloc", None),
        ("try { throw Ort::Exception(); } catch (...) {} abort()", None, None),
    ],
)
def test_only_an_exception_that_is_still_in_flight_counts(tmp_path, body, exception, message):
    crash = cpp_crash(tmp_path, body)
    assert (crash.signal, crash.exception, crash.message) == ("SIGABRT", exception, message)


def test_the_words_of_the_programs_own_exception_are_not_stored():
    own = Crash("SIGABRT", exception="std::runtime_error", message="no account for Ada")
    assert without_private_message(own).message is None
    orts = Crash("SIGABRT", exception="Ort::Exception", message="no such thing")
    assert without_private_message(orts) == orts


@pytest.mark.parametrize("is_printed", [False, True])
def test_what_is_one_failure_whether_or_not_the_output_was_read(is_printed):
    message = "Load model from a.onnx failed:Protobuf parsing failed."
    crash = Crash("SIGABRT", exception="Ort::Exception", message=message)
    process = WatchedProcess(1, crash=crash, uses_ort=True)
    printed = (f"  what():  {message}",) if is_printed else None
    failures = program_failures(ProgramFacts("app", 134, (process,), printed=printed))
    assert [(each.ending, each.model) for each in failures] == [
        ("printed", "a.onnx"),
        ("crash", None),
    ]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("main", "main"),
        ("_Z4loadPKc", "load"),
        ("_ZL4loadv", "load"),
        ("_ZN3Ort7SessionD2Ev", "Ort::Session::~Session"),
        ("_ZNK3App4nameB5cxx11Ev", "App::name"),
        ("_ZN3Ort6detail11SessionImplI10OrtSessionE3RunEv", "Ort::detail::SessionImpl::Run"),
        ("_ZNSt6vectorIN3Ort5ValueESaIS1_EED1Ev", "std::vector::~vector"),
        ("_ZN12_GLOBAL__N_14workEv", "work"),
        ("_ZN3ort7session3run17h0123456789abcdefE", "ort::session::run"),
        ("_ZN3AppplERKS_", "_ZN3AppplERKS_"),
    ],
)
def test_names_are_spelt_as_in_the_source(symbol, name):
    assert readable_name(symbol) == name


@given(st.text("NEILSBCD0123_tav", max_size=20))
def test_any_symbol_has_a_name(rest):
    assert readable_name(f"_Z{rest}")
