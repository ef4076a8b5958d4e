"""The watcher's notes survive what a server does, and where they do not, the report says so."""

import os
import shutil
import subprocess
import sys

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv
from fixtures.recipes.programs import program
from tests.isolation.children import eventually, is_gone
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# The test's own files may be out of another user's reach, so all is read beforehand.
DROP_ROOT = "MODEL = open(MODEL, 'rb').read(); session(); {first}; os.setuid(65534); session(CUDA)"
FILL = """
    with open(os.environ["TMPDIR"] + "/filler", "wb", buffering=0) as filler:
        try:
            while filler.write(bytes(4096)): pass
        except OSError: pass
"""


@pytest.fixture
def watched(tmp_path):
    def run(body, *options, venv=None, **fields):
        case = program(tmp_path, body, venv, ["--no-trials", *options], **fields)
        return diagnose_case(case, folder=tmp_path)

    return run


def facts(outcome):
    return outcome.json["snapshot"]["program"]


def sessions(outcome):
    return [(each["asked"][0], each["count"]) for each in facts(outcome)["sessions"]]


def is_said_to_be_incomplete(outcome):
    gaps = [g for g in outcome.json["snapshot"]["gaps"] if g["what"].startswith("every session")]
    assert facts(outcome)["incomplete"] == any(gap["required"] for gap in gaps)
    return facts(outcome)["incomplete"]


def test_alike_sessions_are_one_record_and_a_late_fallback_is_seen(watched):
    body = "for _ in range(2500): session(intra_op_num_threads=1)\nsession(CUDA)"
    outcome = watched(body, "--require", "cpu")
    assert (sessions(outcome), outcome.exit_code) == ([(CPU, 2500), (CUDA, 1)], 0)
    assert not is_said_to_be_incomplete(outcome)


def test_among_many_models_the_one_that_fails_is_named(watched):
    outcome = watched(
        """
        import shutil
        for number in range(700):
            MODEL = shutil.copy(MODEL, f"{number}.onnx")
            last = session(intra_op_num_threads=1)
        last.run(None, {})
        """
    )
    found = facts(outcome)["sessions"]
    assert len(found) < 500 and sum(each["count"] for each in found) == 700
    assert found[facts(outcome)["errors"][0]["session"]]["model"].endswith("699.onnx")


@as_root
def test_notes_survive_giving_up_root(watched):
    outcome = watched(DROP_ROOT.format(first="pass"))
    assert sessions(outcome) == [(CPU, 1), (CUDA, 1)]
    assert not is_said_to_be_incomplete(outcome)


@as_root
def test_a_program_that_closes_the_notes_and_gives_up_root_is_not_vouched_for(watched):
    outcome = watched(DROP_ROOT.format(first="os.closerange(3, 1024)"))
    assert sessions(outcome) == [(CPU, 1)] and is_said_to_be_incomplete(outcome)


@as_root
def test_killing_the_doctor_kills_a_program_that_gave_up_root():
    code = """import os, time
os.setuid(65534)
print(os.getpid(), os.environ["PYTHONPATH"].split(":")[0], flush=True)
time.sleep(300)"""
    case = Case(["--", sys.executable, "-c", code], subcommand="run")
    with subprocess.Popen(case.command(), env=case.environment(), stdout=subprocess.PIPE) as doctor:
        pid, folder = doctor.stdout.readline().split()
        doctor.kill()
    eventually(lambda: is_gone(int(pid)))
    assert os.stat(folder).st_mode & 0o077 == 0
    shutil.rmtree(folder)


@pytest.mark.full
@pytest.mark.parametrize("times", [1, 2])
def test_notes_survive_a_full_folder_once_and_their_loss_is_told(watched, tmp_path, times):
    small = tmp_path / "small"
    small.mkdir()
    wrapper = ["bwrap", "--dev-bind", "/", "/", "--size", str(4 << 20), "--tmpfs", small]
    once = FILL.replace('"wb"', '"ab"') + "    for _ in range(30): session()\n"
    outcome = watched(once * times + "    session(CUDA)", wrapper=wrapper, env={"TMPDIR": small})
    assert ((CUDA, 1) in sessions(outcome)) == (times == 1)
    assert is_said_to_be_incomplete(outcome) == (times == 2)


def test_a_limit_on_the_size_of_files_is_told(watched):
    body = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)); session(CUDA)"
    assert is_said_to_be_incomplete(watched(body))


def test_only_the_preloads_that_the_program_made_are_repeated(watched):
    outcome = watched("import json; session()", "--preload", "json", "--preload", "ort,wave")
    assert outcome.json["snapshot"]["request"]["preload"] == ["json"]
    gaps = [(gap["what"], gap["required"]) for gap in outcome.json["snapshot"]["gaps"]]
    assert gaps == [("--preload ort", False), ("--preload wave", False)]


@pytest.mark.full
@pytest.mark.parametrize("afterwards", ["", "onnxruntime.preload_dlls()"])
def test_a_forgotten_or_late_preload_brings_no_crash_into_the_probes(watched, afterwards):
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")
    outcome = watched(f"session(CUDA); {afterwards}", "--preload", "ort", venv=venv)
    assert outcome.json["snapshot"]["request"]["preload"] == []
    assert (outcome.exit_code, outcome.provider("cuda")["status"]) == (0, "fallback")
