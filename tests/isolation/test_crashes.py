"""Real crashes are put down to a signal, a stage and a library."""

import os
import signal

import pytest

from fixtures.environments import python_of, shared_venv, site_packages
from fixtures.faults import faults_library, without_ptrace
from fixtures.tools import compile_c, run
from ortdoctor.system.linux.process import procfs
from tests.isolation.children import calling, run_child, run_in_doctor

CRASHES = [
    ("call_write_nowhere", "SIGSEGV", "run", ["write_nowhere", "call_write_nowhere"]),
    ("give_up", "SIGABRT", "run", ["give_up"]),
    ("copy_nowhere", "SIGSEGV", "run", ["copy_nowhere"]),
    ("recurse", "SIGSEGV", "run", ["recurse", "recurse"]),
    ("crash_on_worker", "SIGSEGV", "run", ["write_nowhere", "worker"]),
]


@pytest.fixture(scope="module")
def library():
    return str(faults_library().resolve())


def functions_in(library, frames):
    return [frame.symbol for frame in frames if frame.module == library]


@pytest.mark.parametrize(
    ("function", "name", "stage", "functions"),
    [
        *CRASHES,
        ("call_nothing", "SIGSEGV", "run", ["call_nothing"]),
        ("crash_at_exit", "SIGSEGV", "exit", ["write_nowhere"]),
        ("crash_under_handler", "SIGSEGV", "run", ["write_nowhere", "crash_under_handler"]),
    ],
)
def test_with_ptrace(library, function, name, stage, functions):
    child = run_child(calling(library, function))
    crash = child.crash
    assert (child.ending, child.stage, child.out_of_memory) == ("crashed", stage, False)
    assert (crash.signal, crash.module, crash.stack_source) == (name, library, "ptrace")
    assert functions_in(library, crash.frames)[: len(functions)] == functions


@pytest.mark.parametrize(("function", "name", "stage", "functions"), CRASHES)
def test_without_ptrace(library, function, name, stage, functions):
    child = run_in_doctor(calling(library, function), [without_ptrace()])
    crash = child.crash
    assert (child.ending, child.stage) == ("crashed", stage)
    assert (crash.signal, crash.module, crash.stack_source) == (name, library, "signal handler")
    assert len(functions_in(library, crash.frames)) >= len(functions)


def test_an_offset_is_what_addr2line_takes_and_the_stack_reaches_the_interpreter(library):
    crash = run_child(calling(library, "call_write_nowhere")).crash
    assert crash.fault_address == 16
    named = run("addr2line", "-f", "-e", library, hex(crash.frames[0].offset))
    assert named.split()[0] == "write_nowhere"
    assert "Py_RunMain" in [frame.symbol for frame in crash.frames]


def test_a_handler_that_raises_the_signal_again_is_not_blamed(library):
    body = "import faulthandler; faulthandler.enable(); " + calling(library, "write_nowhere")
    crash = run_child(body).crash
    assert (crash.frames[0].symbol, crash.fault_address) == ("write_nowhere", 16)


def test_a_crash_while_another_thread_holds_the_gil(library):
    body = calling(library, "crash_on_worker", holding_gil=True)
    assert run_child(body).crash.module == library
    # The handler in the child deadlocks, which must not turn the crash into a hang.
    child = run_in_doctor(body, [without_ptrace()])
    assert (child.ending, child.crash.signal, child.crash.module) == ("crashed", "SIGSEGV", None)


def test_a_crash_in_an_initialiser_shows_in_the_trace(library):
    child = run_child(calling(library, "give_up"), env={"CRASH_IN_INITIALISER": "1"})
    assert child.crash.module == child.trace.last_initialiser == library
    assert child.trace.ends_in_initialiser
    assert child.trace.tail.endswith(f"calling init: {library}")
    assert not run_child(calling(library, "give_up")).trace.ends_in_initialiser


def test_the_trace_alone_places_a_crash_before_the_interpreter_starts(library):
    child = run_child("pass", env={"CRASH_IN_INITIALISER": "1", "LD_PRELOAD": library})
    assert (child.ending, child.stage, child.crash.module) == ("crashed", None, library)


def test_a_library_cut_short_is_blamed_rather_than_the_loader(tmp_path):
    cut = compile_c(tmp_path / "libcut.so", "char filler[200000] = {1}; char z[9];", shared=True)
    os.truncate(cut, 100_000)
    crash = run_child(calling(cut, "f")).crash
    assert (crash.signal, crash.module) == ("SIGBUS", str(cut))


def test_a_signal_from_outside_blames_no_library():
    crash = run_child("os.system('kill -SEGV %d' % os.getpid()); time.sleep(60)").crash
    assert (crash.signal, crash.module) == ("SIGSEGV", None)


def test_a_kill_is_put_down_to_memory_only_if_the_kernel_counted_one():
    child = run_child("os.kill(os.getpid(), 9)")
    assert (child.crash.code, child.out_of_memory) == (signal.SIGKILL, False)
    assert procfs.oom_killed_since(procfs.oom_kills() - 1) is True
    assert procfs.oom_killed_since(None) is None


def test_no_trace_means_no_stack_and_no_second_run(library, tmp_path):
    count = f"open({str(tmp_path / 'runs')!r}, 'a', 1).write('run\\n'); "
    child = run_child(count + calling(library, "crash_on_worker"), trace=False)
    assert (child.crash.signal, child.crash.frames, child.trace) == ("SIGSEGV", (), None)
    assert (tmp_path / "runs").read_text() == "run\n"


@pytest.mark.parametrize("wrapper", [list, lambda: [without_ptrace()]], ids=["ptrace", "forbidden"])
def test_no_core_file_is_written(library, tmp_path, wrapper):
    allow_cores = ["sh", "-c", 'ulimit -c "$(ulimit -H -c)"; exec "$@"', "sh"]
    child = run_in_doctor(calling(library, "give_up"), [*allow_cores, *wrapper()], cwd=tmp_path)
    assert child.ending == "crashed"
    assert not os.listdir(tmp_path)


def test_a_hang_says_where(library):
    for timeout in 1, 20:  # on a busy machine, the child may not get that far in a second
        child = run_child(calling(library, "wait_for_ever", holding_gil=True), timeout=timeout)
        if functions_in(library, child.hung_at):
            break
    assert (child.ending, child.stage, child.crash) == ("timed-out", "run", None)
    assert functions_in(library, child.hung_at) == ["wait_for_ever"]


@pytest.mark.full
def test_the_cuda_provider_without_a_driver():
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")
    folders = os.pathsep.join(map(str, site_packages(venv).glob("nvidia/*/lib")))
    child = run_child(
        """
        import onnxruntime, onnxruntime.datasets
        events.stage("session")
        model = onnxruntime.datasets.get_example("sigmoid.onnx")
        onnxruntime.InferenceSession(model, providers=["CUDAExecutionProvider"])
        """,
        python=python_of(venv),
        env={"LD_LIBRARY_PATH": folders},
    )
    assert (child.crash.signal, child.stage) == ("SIGSEGV", "session")
    assert child.crash.module.endswith("/libonnxruntime_providers_cuda.so")
    assert "dlopen" in [frame.symbol for frame in child.crash.frames]
    assert child.trace.ends_in_initialiser
    assert child.trace.ends_in_search_for == "libcuda.so.1"
