"""The verdict on a real program that fails, hides an error of ORT's, or gets over one."""

import pytest

from fixtures.environments import shared_venv
from fixtures.recipes.caught_errors import HIDDEN
from fixtures.recipes.programs import program
from tests.support.running import diagnose_case

pytestmark = pytest.mark.wheels

ABSENT = """
    try:
        onnxruntime.InferenceSession("absent.onnx")
    except Exception as error:
        {}
"""


@pytest.fixture
def watched(tmp_path):
    def run(body, *options, venv=None, **fields):
        return diagnose_case(program(tmp_path, body, venv, options, **fields), folder=tmp_path)

    return run


def told(outcome):
    return outcome.json["verdict"], [(each["severity"], each["code"]) for each in outcome.alarms]


@pytest.mark.parametrize(
    ("ending", "exit_code", "words"),
    [
        ("os.kill(os.getpid(), 9)", 137, "why the program was ended by SIGKILL"),
        ("os.kill(os.getpid(), 15)", 143, "why the program was ended by SIGTERM"),
        ("raise KeyError", 1, "why the program exited with 1"),
    ],
)
def test_a_failure_with_no_tie_to_ort_is_unknown(watched, ending, exit_code, words):
    outcome = watched(f"session(); {ending}")
    assert (told(outcome), outcome.exit_code) == (("unknown", []), exit_code)
    assert outcome.json["not_checked"][0]["what"] == words
    assert [failure["explained"] for failure in outcome.json["failures"]] == [False]


def test_a_program_that_timeout_stops_is_no_pass(doctor, tmp_path):
    case = program(tmp_path, "session(); os.kill(os.getppid(), 14); import time; time.sleep(600)")
    outcome = doctor("run", "-q", "--", "timeout", "600", *case.arguments[1:])
    assert (outcome.exit_code, outcome.stderr.split(":")[0]) == (124, "UNKNOWN")


def test_a_crash_outside_ort_is_unknown(diagnosed):
    assert told(diagnosed("run-crashes")) == ("unknown", [("warning", "crash-in-application")])


@pytest.mark.parametrize(
    "handler", ["raise RuntimeError('no model')", "sys.exit(str(error))", "sys.exit(2)", "pass"]
)
def test_an_error_of_ort_fails_however_the_program_handles_it(watched, handler):
    outcome = watched(ABSENT.format(handler))
    assert told(outcome) == ("fail", [("error", "model-unreadable")])
    assert outcome.findings[0]["confidence"] == "observed"


def test_a_waived_error_does_not_make_a_pass_of_a_failed_program(watched):
    outcome = watched(ABSENT.format("raise"), "--ignore", "model-unreadable")
    assert outcome.json["verdict"] == "unknown"


@pytest.mark.parametrize("way", HIDDEN)
@pytest.mark.parametrize("fault", ["wrong-dtype", "cut-model", "node-fails"])
def test_a_hidden_error_fails_the_verdict(diagnosed, way, fault):
    outcome = diagnosed(f"run-{way}-{fault}")
    assert (outcome.json["verdict"], outcome.findings[0]["severity"]) == ("fail", "error")
    assert ("input-mismatch" in outcome.codes) == (fault == "wrong-dtype")


def test_a_feed_is_held_against_the_model(diagnosed):
    finding = diagnosed("run-wrong-dtype").findings[0]
    assert finding["confidence"] == "observed"
    assert "x is float64, and the model wants float32" in finding["summary"]


def test_a_server_that_refuses_one_bad_request_gets_a_warning(watched):
    body = """
        made = session()
        for feed in {"x": X}, {"x": X[0]}, {"y": X}, {"x": X}:
            try:
                made.run(None, feed)
            except Exception:
                pass
    """
    assert told(watched(body)) == ("pass", [("warning", "input-mismatch")])


def test_options_that_are_tried_and_given_up_get_a_warning(watched):
    body = """
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        try:
            onnxruntime.InferenceSession(MODEL, options, providers=["CPUExecutionProvider"])
        except Exception:
            session()
    """
    assert told(watched(body)) == ("pass", [("warning", "option-causes-failure")])


def test_a_fallback_does_not_hide_a_later_error(watched):
    outcome = watched("session(CUDA).run(None, {'x': X[0]})")
    assert {"silent-fallback", "input-mismatch"} <= set(outcome.codes)


def test_a_model_as_bytes_that_is_cut_short(watched):
    outcome = watched("onnxruntime.InferenceSession(open(MODEL, 'rb').read()[:30])")
    assert told(outcome) == ("fail", [("error", "model-unreadable")])
    assert outcome.findings[0]["confidence"] == "observed"


@pytest.mark.full
def test_a_frozen_program_is_told_how_to_bundle_its_model(diagnosed):
    finding = diagnosed("frozen-without-model").findings[0]
    assert "vad.onnx" in finding["summary"]
    assert finding["fixes"][0]["code"] == "--add-data 'PATH/TO/vad.onnx:assets'"


@pytest.mark.full
def test_with_no_device_a_crash_for_want_of_a_driver_is_still_known(watched):
    venv = shared_venv("onnxruntime-gpu[cuda,cudnn]==1.22.0")
    outcome = watched("onnxruntime.preload_dlls(); session(CUDA)", "--no-device", venv=venv)
    assert told(outcome) == ("fail", [("error", "driver-missing")])
