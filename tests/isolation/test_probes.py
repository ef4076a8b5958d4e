"""What a child is given, and how its ending is told."""

import os
import shutil
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.environments import find_python
from fixtures.faults import faults_library
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.children.capture import EVENT_COUNT
from ortdoctor.system.children.launch import Probe, child_environment
from ortdoctor.system.children.sources import gather_sources
from tests.isolation.children import CHECKOUT, calling, run_child, run_in_doctor, source_of


def test_a_healthy_child_finishes_with_its_streams_apart():
    run = run_child(
        """
        print('{"event": "forged"}')
        sys.stderr.write("\\x1b[1;31mr\\0e\\0d\\x1b[m, unfinished")
        import _ctypes
        events.emit("echo", **request)
        """,
        request={"word": "d\u00e9j\u00e0", "large": "x" * 1_000_000},
    )
    assert (run.ending, run.exit_code, run.stage, run.crash) == ("finished", 0, "exit", None)
    assert [event["event"] for event in run.events] == ["echo", "stage"]
    assert run.events[0] == {"event": "echo", "word": "d\u00e9j\u00e0", "large": "x" * 1_000_000}
    assert (run.stdout, run.stderr) == ('{"event": "forged"}\n', "red, unfinished")
    assert any("libc.so" in path for path in run.trace.loaded)
    assert run.trace.tail == ""


def test_an_exception_is_an_event_with_its_stage():
    run = run_child("events.stage('session'); raise KeyError('lost')")
    (raised,) = run.events_named("raised")
    assert (raised["stage"], raised["type"], raised["message"]) == ("session", "KeyError", "'lost'")
    assert "in main" in raised["traceback"]


@pytest.mark.parametrize(
    ("body", "code", "stage"),
    [
        ("events.stage('load'); os._exit(0)", 0, "load"),
        ("sys.exit(0)", 0, None),
        ("import atexit; atexit.register(os._exit, 3)", 3, "exit"),
    ],
)
def test_an_exit_that_was_not_announced_is_not_a_finish(body, code, stage):
    run = run_child(body)
    assert (run.ending, run.exit_code, run.stage) == ("exited-early", code, stage)


def test_an_interpreter_that_cannot_start_says_why(tmp_path):
    run = run_child("pass", python=tmp_path / "absent")
    assert run.ending == "not-started"
    assert "No such file" in run.start_error


def test_a_program_that_reads_nothing_does_not_block_us():
    run = run_child("pass", python=shutil.which("true"), request={"large": "x" * 1_000_000})
    assert (run.ending, run.exit_code) == ("exited-early", 0)


def test_a_flood_keeps_its_start_and_its_end():
    run = run_child(
        f"""
        for stream in sys.stdout, sys.stderr:
            stream.write("first" + "." * 20_000_000 + "last")
        for number in range({EVENT_COUNT} + 5):
            events.emit("tick")
        events.emit("huge", text="x" * 10_000_000)
        """
    )
    assert (run.ending, run.stage) == ("finished", "exit")
    for text in run.stdout, run.stderr:
        assert text.startswith("first") and text.endswith("last")
        assert "bytes left out" in text and len(text) < 70_000
    assert (len(run.events), run.events_dropped) == (EVENT_COUNT, 7)


def test_an_endless_flood_still_times_out():
    assert run_child("while True: os.write(2, b'x:\\t\\n' * 9999)", timeout=1).ending == "timed-out"


def test_the_deadline_is_not_taken_for_a_hang():
    run = run_child("time.sleep(600)", deadline=Deadline(0.3))
    assert (run.ending, run.hung_at) == ("deadline", ())
    assert run_child("pass", deadline=Deadline(0)).ending == "deadline"


def test_the_working_folder_cannot_break_a_probe_but_is_seen_when_asked(tmp_path, monkeypatch):
    for name in "json", "ctypes", "typing", "traceback":
        (tmp_path / f"{name}.py").write_text("raise SystemExit(9)")
    (tmp_path / "mine.py").write_text("")
    monkeypatch.chdir(tmp_path)
    run = run_child(
        """
        import ctypes
        from importlib.util import find_spec
        print(find_spec("mine") is not None)
        bootstrap.use_working_folder()
        import json, mine
        raise ValueError
        """
    )
    assert (run.ending, run.stdout) == ("finished", "False\n")
    assert run.events_named("raised")[0]["type"] == "ValueError"
    assert not (tmp_path / "__pycache__").exists()


def test_a_child_has_no_telemetry_no_core_file_and_none_of_our_packages(monkeypatch):
    monkeypatch.chdir(CHECKOUT)
    run = run_child(
        """
        import importlib.util, resource
        print(os.environ["ORT_DISABLE_TELEMETRY"], "LD_DEBUG" in os.environ)
        _, most = resource.getrlimit(resource.RLIMIT_CORE)
        print(most <= 1, importlib.util.find_spec("ortdoctor"))
        """,
        env={"ORT_DISABLE_TELEMETRY": "0", "PYTHONPATH": ""},
        flags=("-S",),
    )
    assert run.stdout == "1 False\nTrue None\n"


def test_the_cuda_cache_is_used_only_if_there_is_one(tmp_path):
    probe = Probe("python", "test", {}, {"HOME": str(tmp_path)}, 1)
    assert child_environment(probe)["CUDA_CACHE_DISABLE"] == "1"
    (tmp_path / ".nv/ComputeCache").mkdir(parents=True)
    assert "CUDA_CACHE_DISABLE" not in child_environment(probe)


def test_only_the_modules_that_are_reached_are_sent():
    extra = {"a": "from . import (\n b,\n)\n", "b": "def f():\n from .events import emit", "c": ""}
    assert set(gather_sources(["a"], extra)) == {"a", "b", "events"}


def test_a_backend_is_imported_by_name(tmp_path):
    body = "from .backend import open_backend; print(open_backend(request['backend']))"
    sources = {"test": source_of(body), "other": "def load(request): import extra; return 7"}
    (tmp_path / "extra.py").write_text("")
    request = {"backend": {"module": "other"}}
    run = run_child("", request=request, extra_sources=sources, import_paths=(str(tmp_path),))
    assert run.stdout == "7\n"


def test_it_runs_from_a_zip_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "doctor.pyz", "w") as archive:
        for path in (CHECKOUT / "ortdoctor").rglob("*.py"):
            archive.write(path, path.relative_to(CHECKOUT))
        for path in (CHECKOUT / "probes").glob("*.py"):
            archive.write(path, f"ortdoctor/probes/{path.name}")
    assert run_in_doctor("pass", package=tmp_path / "doctor.pyz").ending == "finished"


@pytest.mark.parametrize("start", ["exec ", ""])
def test_behind_a_launcher_script_the_trace_is_the_interpreters(tmp_path, start):
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/bash\nls / >/dev/null\n{start}{sys.executable} "$@"\nexit $?\n')
    launcher.chmod(0o755)
    body = "import _ctypes"
    run = run_child(body, python=launcher)
    assert (run.ending, run.stderr) == ("finished", "")
    assert run.trace.loaded == run_child(body).trace.loaded


def test_runs_at_once_keep_apart_and_leave_no_descriptor_open():
    before = os.listdir("/proc/self/fd")
    crash = calling(faults_library(), "write_nowhere")
    bodies = [f"print({number})" + f"; {crash}" * (number % 2) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(run_child, bodies))
    assert [run.stdout for run in runs] == [f"{number}\n" for number in range(8)]
    assert [run.ending for run in runs] == ["finished", "crashed"] * 4
    assert len(os.listdir("/proc/self/fd")) == len(before)


@pytest.mark.wheels
@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_the_oldest_and_newest_targets(version):
    body = "from . import faults; print('%d.%d' % sys.version_info[:2])"
    run = run_child(body, python=find_python(version))
    assert (run.ending, run.stdout, run.stderr) == ("finished", version + "\n", "")
