"""How a check ends, and what it leaves behind."""

import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.cases import Case
from fixtures.environments import site_packages
from fixtures.fingerprint import tree_digest
from fixtures.standin import standin_hardware
from fixtures.tools import tool
from ortdoctor.system.linux.process import procfs
from tests.ci.helpers import case_of, venv_of
from tests.isolation.children import PATIENCE, eventually

pytestmark = pytest.mark.wheels


def hanging(tmp_path):
    """A driver that never answers, and a variable by which every descendant is known."""
    env = {**case_of("standin-1.19").env, **standin_hardware(hang=1), "TEST_FAMILY": tmp_path}
    return case_of("standin-1.19", env=env)


def family(tmp_path):
    mark = f"TEST_FAMILY={tmp_path}\0".encode()
    pids = filter(str.isdigit, os.listdir("/proc"))
    return [pid for pid in pids if mark in procfs.read(f"/proc/{pid}/environ")]


@pytest.mark.full
def test_a_deadline_ends_a_hang_with_a_partial_report(doctor, tmp_path):
    case = hanging(tmp_path)
    case.command()  # which builds the wheel
    started = time.monotonic()
    outcome = doctor(case, "--require=cuda", "--deadline=5", "--format=json")
    assert 5 < time.monotonic() - started < 20  # loose, for a busy machine; a probe gets 120
    assert (outcome.exit_code, outcome.json["verdict"]) == (3, "unknown"), outcome
    assert (outcome.provider("cuda")["status"], outcome.alarms) == ("not-checked", [])
    assert any("deadline" in gap["why"] for gap in outcome.json["not_checked"])
    assert outcome.json["snapshot"]["runtime"]["version"] == "1.19.0"
    eventually(lambda: not family(tmp_path))


@pytest.mark.full
@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_no_child_outlives_a_signal(tmp_path, name):
    case, number = hanging(tmp_path), getattr(signal, name)

    def is_in_the_driver(pid):
        maps = procfs.read(f"/proc/{pid}/maps")
        return b"libcuda.so" in maps and b"libonnxruntime_providers_cuda" in maps

    with subprocess.Popen(case.command("--require=cuda"), env=case.environment()) as running:
        try:
            eventually(lambda: any(map(is_in_the_driver, family(tmp_path))))
        finally:
            running.send_signal(number)
        assert running.wait(PATIENCE) in (-number, 128 + number)
    eventually(lambda: not family(tmp_path))


def test_twenty_at_once_find_what_one_does(doctor, diagnosed):
    def diagnosis(outcome):
        return {key: value for key, value in outcome.json.items() if key != "snapshot"}

    alone, case = diagnosis(diagnosed("numpy2-1.17")), case_of("numpy2-1.17")
    assert alone["findings"][0]["code"] == "numpy-mismatch"
    with ThreadPoolExecutor(20) as pool:
        together = list(pool.map(lambda _: doctor(case, "--format=json"), range(20)))
    assert list(map(diagnosis, together)) == [alone] * 20


@pytest.mark.full
def test_it_leaves_the_target_and_every_other_folder_as_they_were(doctor, tmp_path):
    venv = tmp_path / "venv"
    shutil.copytree(venv_of("cpu-1.32"), venv, symlinks=True)
    for cache in list((site_packages(venv) / "onnxruntime").rglob("__pycache__")):
        shutil.rmtree(cache)  # so that an import would have something to write
    folders = {name: tmp_path / name for name in ("HOME", "TMPDIR")}
    for folder in folders.values():
        folder.mkdir()

    def state():
        return tree_digest(venv), sorted(tmp_path.rglob("*"))

    before = state()
    env = {**folders, "ORT_DISABLE_TELEMETRY": None}
    case = Case([venv, "--option=enable_profiling=true"], env=env, wrapper=offline())
    assert doctor(case).exit_code == 0
    assert state() == before


def offline():
    """So that nothing could leave this machine, should a test here ever fail."""
    return [tool("bwrap"), "--dev-bind", "/", "/", "--unshare-net"]


def traced(doctor, tmp_path, recipe, *options):
    """A check, and every call by which it or a descendant made a socket or a file."""
    log = tmp_path / "calls"
    calls = "--trace=socket,creat,open,openat,mkdir,mkdirat"
    strace = [tool("strace"), "-f", "--seccomp-bpf", "-qq", "-z", calls, "-o", log]
    env = {**case_of(recipe).env, "ORT_DISABLE_TELEMETRY": None, "PYTHONDONTWRITEBYTECODE": "1"}
    case = case_of(recipe, env=env, wrapper=[*offline(), *strace])
    outcome = doctor(case, "--format=json", *options)
    made = re.findall(
        r"(?m)^\d+ +(socket\(AF_(?!UNIX).*|mkdir.*|creat.*|.*O_CREAT.*)", log.read_text()
    )
    return outcome, made


@pytest.mark.full
@pytest.mark.parametrize("recipe", ["cpu-1.32", "standin-driver-off-path"])
def test_it_opens_no_network_socket_and_creates_no_file(doctor, tmp_path, recipe):
    outcome, made = traced(doctor, tmp_path, recipe)
    assert outcome.provider("cpu")["status"] == "works"
    assert made == []
    assert recipe == "cpu-1.32" or outcome.findings[0]["fixes"][0]["tried"] == "worked"


@pytest.mark.full
def test_that_trace_would_show_a_probes_socket_and_file(doctor, tmp_path):
    (tmp_path / "noisy.py").write_text("import socket; socket.socket().close(); open('x', 'w')")
    _, made = traced(doctor, tmp_path, "cpu-1.32", "--preload=noisy", "--require=cpu")
    assert {call.partition("(")[0] for call in made} == {"socket", "openat"}
