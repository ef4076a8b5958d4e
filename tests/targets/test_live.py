"""`check --pid`, on real gunicorn and on processes that the tests start."""

import os
import signal
import socket
import subprocess
import tempfile
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from onnx import helper

from fixtures.cases import Case
from fixtures.environments import install, make_venv, python_of, shared_venv, site_packages
from fixtures.recipes.programs import CPU_WHEEL, PRELUDE
from fixtures.standin import gpu_venv, standin_variables
from fixtures.tools import compile_c, tool

pytestmark = pytest.mark.full

JSON = ("--format", "json")
SERVES = """
def app(environ, start_response):
    global kept
    if "SWAPS" in globals():
        del kept
    answer = kept.run(None, {"x": X})[0].mean()
    start_response("200 OK", [])
    return [str(answer).encode()]
"""
WAITS = "\nprint('ready', flush=True)\nsys.stdin.read()\n"


@contextmanager
def started(command, folder, variables=None, **options):
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=Case(env=variables or {}).environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def waiting(folder, body, venv=None, wrapper=(), variables=None):
    (folder / "app.py").write_text(PRELUDE + textwrap.dedent(body) + WAITS)
    command = [*wrapper, python_of(venv or shared_venv(CPU_WHEEL)), "app.py"]
    with started(command, folder, variables) as process:
        assert b"ready\n" in iter(process.stdout.readline, b"")
        yield process.pid


@contextmanager
def gunicorn(folder, making, *options, wheel=CPU_WHEEL, extra=(), variables=None):
    """Gives its pid, and a function that sends it one request."""
    (folder / "service.py").write_text(f"{PRELUDE}kept = {making}\n{SERVES}")
    (folder / "hooks.py").write_text("post_worker_init = lambda _: print('ready', flush=True)")
    with socket.socket(socket.AF_UNIX) as listener:
        address = f"\0ortdoctor-test-{os.urandom(8).hex()}"
        listener.bind(address)
        listener.listen()

        def ask(wait=True):
            with socket.socket(socket.AF_UNIX) as client:
                client.settimeout(120)
                client.connect(address)
                client.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return client.makefile("rb").read().rpartition(b"\n")[2] if wait else None

        command = [shared_venv(wheel, "gunicorn", *extra) / "bin/gunicorn", "service:app"]
        command += ["-w2", "-t0", "-chooks.py", f"-bfd://{listener.fileno()}", *options]
        variables = {"HOME": folder, **(variables or {})}
        with started(command, folder, variables, pass_fds=[listener.fileno()]) as server:
            assert server.stdout.readline() and server.stdout.readline()
            yield server.pid, ask


def test_a_healthy_server_answers_every_request_while_it_is_checked(doctor, tmp_path):
    secret = {"API_TOKEN": "swordfish-4471"}
    with (
        gunicorn(tmp_path, "session()", variables=secret) as (pid, ask),
        ThreadPoolExecutor() as pool,
    ):
        checking = pool.submit(doctor, "check", "--pid", pid, *JSON, env={"PYTHONHOME": ""})
        answers = []
        while not checking.done():
            answers.append(ask())
            time.sleep(0.01)
        outcome = checking.result()

    assert (outcome.exit_code, outcome.alarms) == (0, []), str(outcome)
    assert len(answers) > 10 and set(answers) == {b"0.5"}
    assert len(outcome.json["snapshot"]["program"]["examined"]["live"]) == 2
    assert outcome.json["snapshot"]["target"]["working_folder"] == str(tmp_path)
    assert "swordfish" not in outcome.stdout and "PYTHONHOME" not in outcome.stdout


@pytest.mark.parametrize(
    ("wheel", "cause"),
    [(CPU_WHEEL, "provider-not-in-build"), ("onnxruntime-gpu==1.22.0", "library-missing")],
)
def test_a_silent_fallback(doctor, tmp_path, wheel, cause):
    with gunicorn(tmp_path, "session(CUDA)", wheel=wheel) as (pid, ask):
        assert ask() == b"0.5"
        outcome = doctor("check", "--pid", pid, *JSON)

    assert (outcome.exit_code, outcome.codes[0]) == (1, cause), str(outcome)
    assert outcome.finding("silent-fallback")["caused_by"] == cause


# The pause lets the threads reach their wait, as they have in a server that took time to load.
STARTS_THREADS = "session({}); import time; time.sleep(1)"
RELEASES = STARTS_THREADS.format("intra_op_num_threads=2") + "\nSWAPS = True"
RUNS_IN_PARALLEL = STARTS_THREADS.format("execution_mode=PARALLEL, inter_op_num_threads=2")


@pytest.mark.parametrize(
    ("making", "flag", "exit_code"),
    [
        (RUNS_IN_PARALLEL, "--ptrace", 1),
        (RUNS_IN_PARALLEL, "--no-ptrace", 3),
        (RELEASES, "--no-ptrace", 1),
    ],
    ids=["spins", "spins unseen", "sleeps"],
)
def test_a_worker_that_is_stuck_after_a_fork(doctor, tmp_path, making, flag, exit_code):
    log = tmp_path / "calls"
    tracing = [tool("strace"), "-e", "trace=ptrace", "-e", "signal=none", "-o", log]
    with gunicorn(tmp_path, making, "--preload") as (pid, ask):
        before = doctor("check", "--pid", pid, "--static", *JSON)
        ask(wait=False)
        outcome = doctor("check", "--pid", pid, "--static", flag, *JSON, wrapper=tracing)

    assert (before.exit_code, before.alarms) == (0, [])
    assert outcome.exit_code == exit_code, str(outcome)
    found = [(each["code"], each["confidence"]) for each in outcome.alarms]
    assert found == ([("session-after-fork", "observed")] if exit_code == 1 else [])
    assert ("PTRACE_SEIZE" in log.read_text()) == (flag == "--ptrace")


def test_a_forked_worker_that_only_computes_for_long_is_not_stuck(doctor, tmp_path):
    size = 1500
    nodes = [helper.make_node("MatMul", [f"m{n}", "m0"], [f"m{n + 1}"]) for n in range(3000)]
    ends = [[helper.make_tensor_value_info(name, 1, [size, size])] for name in ("m0", "m3000")]
    opsets = [helper.make_opsetid("", 13)]
    model = helper.make_model(
        helper.make_graph(nodes, "g", *ends), opset_imports=opsets, ir_version=8
    )
    (tmp_path / "slow.onnx").write_bytes(model.SerializeToString())
    body = f"""
        MODEL = "slow.onnx"
        kept = session(intra_op_num_threads=2)
        if os.fork() == 0:
            kept.run(None, {{"m0": numpy.zeros(({size}, {size}), "f")}})
    """
    with waiting(tmp_path, body) as pid:
        outcome = doctor("check", "--pid", pid, "--static", *JSON)
    assert (outcome.exit_code, outcome.alarms) == (0, [])


def test_variables_outlive_setproctitle(doctor, tmp_path):
    variables = {"LD_LIBRARY_PATH": "/opt/marked"}
    with gunicorn(tmp_path, "session()", extra=["setproctitle"], variables=variables) as (pid, _):
        outcome = doctor("check", "--pid", pid, "--static", *JSON)
    assert outcome.json["snapshot"]["environment"]["LD_LIBRARY_PATH"] == "/opt/marked"
    assert outcome.json["snapshot"]["python"]["kind"] == "venv"


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_an_upgrade_under_the_process(doctor, tmp_path, installer):
    venv = make_venv(tmp_path / "venv", *["pip"] * (installer == "pip"), "onnxruntime==1.22.0")
    with waiting(tmp_path, "kept = session()", venv) as pid:
        install(venv, CPU_WHEEL, installer=installer)
        outcome = doctor("check", "--pid", pid, *JSON)

    finding = outcome.finding("files-changed")
    assert (outcome.exit_code, finding["severity"]) == (3, "warning")
    assert finding["about"][0].startswith(f"{site_packages(venv)}/onnxruntime/capi/")
    assert "the disk now has ORT 1.32.0" in finding["evidence"]


def test_a_gpu_that_is_used_and_one_that_is_not(doctor, tmp_path):
    setup = {"venv": gpu_venv("1.19.0"), "variables": standin_variables("1.19.0")}
    with waiting(tmp_path, "kept = session(CUDA)", **setup) as pid:
        used = doctor("check", "--pid", pid, "--require", "cuda", *JSON)
    with waiting(tmp_path, "kept = session()", **setup) as pid:
        unused = doctor("check", "--pid", pid, *JSON)
        required = doctor("check", "--pid", pid, "--require", "cuda", *JSON)

    assert (used.exit_code, used.alarms) == (0, []), str(used)
    assert [(x["code"], x["severity"]) for x in unused.alarms] == [("silent-fallback", "warning")]
    assert (required.exit_code, required.codes[0]) == (1, "silent-fallback")


def test_more_threads_than_cpus(doctor, tmp_path):
    body = "kept = session(intra_op_num_threads=8); import time; time.sleep(2)"
    with waiting(tmp_path, body, wrapper=[tool("taskset"), "-c", "0"]) as pid:
        outcome = doctor("check", "--pid", pid, "--static", *JSON)
    assert [each["code"] for each in outcome.alarms] == ["too-many-threads"]


def test_a_process_in_a_container_is_read_through_its_root(doctor, tmp_path):
    inside = tmp_path / "only-inside"
    inside.mkdir()
    wrapper = [tool("bwrap"), "--dev-bind", "/", "/", "--ro-bind", shared_venv(CPU_WHEEL), inside]
    with waiting(tmp_path, "kept = session()", inside, wrapper) as pid:
        outcome = doctor("check", "--pid", pid, *JSON)

    target = outcome.json["snapshot"]["target"]
    assert (outcome.exit_code, outcome.alarms, outcome.json["scope"]) == (0, [], "static")
    assert target["path"] == str(inside) and target["root"].startswith("/proc/")


def test_a_process_that_is_gone_or_has_no_ort(doctor, tmp_path):
    source = "#include <unistd.h>\nint main(void) { return pause(); }"
    with started([compile_c(tmp_path / "idle", source)], tmp_path) as process:
        assert doctor("check", "--pid", process.pid).exit_code == 3
        assert "give no other" in doctor("check", "--pid", process.pid, ".").stderr
        process.kill()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        zombie = doctor("check", "--pid", process.pid)
    gone = doctor("check", "--pid", process.pid)

    assert zombie.exit_code == gone.exit_code == 2
    assert "has ended" in zombie.stderr and "there is no process" in gone.stderr


def test_a_process_that_is_not_ours(doctor, tmp_path):
    with started(["sleep", "600"], tmp_path) as process:
        stranger = [tool("bwrap"), "--unshare-user", "--uid", "4242", "--dev-bind", "/", "/"]
        outcome = doctor("check", "--pid", process.pid, wrapper=stranger)
    assert outcome.exit_code == 2 and "is not ours to read" in outcome.stderr


def test_probes_run_as_the_processs_user_and_in_its_folder(doctor):
    user = os.geteuid() or 65534
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        (folder / "sitecustomize.py").write_text("import os; open(f'{os.getpid()}.ran', 'w')")
        command = ["/usr/bin/python3", "-c", "print(flush=True); input()"]
        with started(command, folder, {"PYTHONPATH": folder}, user=user) as process:
            process.stdout.readline()
            doctor("check", "--pid", process.pid)
        owners = [path.stat().st_uid for path in folder.glob("*.ran")]
    assert len(owners) > 1 and set(owners) == {user}


def test_a_container_that_was_given_no_gpu(doctor, tmp_path):
    inside = tmp_path / "only-inside"
    inside.mkdir()
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.32.0")
    wrapper = [tool("bwrap"), "--dev-bind", "/", "/", "--ro-bind", venv, inside]
    body = "onnxruntime.preload_dlls(); kept = session(CUDA)"
    with waiting(tmp_path, body, inside, wrapper) as pid:
        outcome = doctor("check", "--pid", pid, *JSON)
    assert (outcome.exit_code, outcome.codes[:1]) == (1, ["driver-missing"]), str(outcome)
