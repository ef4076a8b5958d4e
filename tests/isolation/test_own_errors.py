"""A fault of the probe's own is lost evidence. A fault of the target is a finding."""

import pytest

from fixtures.cases import Case
from fixtures.environments import shared_venv
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.provider_events import read_run
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot, Trial
from ortdoctor.facts.snapshot.target import CPU, Platform, TargetFacts
from tests.isolation.children import run_child

TARGET = TargetFacts("program", "app", Platform("linux"))
OWN = {
    "slip": "request['absent']",
    "misused standard module": "import json; json.loads('{')",
    "absent standard name": "os.absent",
    "absent name of a probe": "from .events import absent",
    "system call": "os.dup(-1)",
    "name that an old ORT lacks": "import onnxruntime; onnxruntime.absent",
    "wrong arguments": "import library; library.fail(1, 2)",
    "no room": "events.emit('canary', name='x' * (9 << 20))",
}
TARGETS = {
    "library's code": "import library; library.fail()",
    "import": "import absent",
    "loader": "import ctypes; ctypes.CDLL('libabsent.so')",
    "symbol": "import ctypes; ctypes.CDLL(None).OrtGetApiBase",
    "hidden standard module": "import colorsys; colorsys.rgb_to_hsv",
    "memory": "bytes(1 << 60)",
    "crash at exit": "import atexit; atexit.register(os.abort); request['absent']",
}


@pytest.fixture
def child(tmp_path):
    (tmp_path / "library.py").write_text("def fail(): raise KeyError\n")
    for name in ("colorsys", "onnxruntime"):
        (tmp_path / f"{name}.py").touch()
    return lambda body: run_child(body, env={"PYTHONPATH": str(tmp_path)})


@pytest.mark.parametrize("name", OWN)
def test_our_own_fault_shows_nothing_and_costs_the_pass(name, child):
    run = read_run(CPU, child(OWN[name]))
    assert (run.status, run.raised) == ("not-checked", None)
    report = diagnose(Snapshot(TARGET, runs=(run,)))
    assert (report.verdict, report.findings) == ("unknown", ())
    assert [(gap.why, gap.required) for gap in report.not_checked] == [(run.why_not, True)]


@pytest.mark.parametrize("name", TARGETS)
def test_the_targets_fault_is_a_failure(name, child):
    run = read_run(CPU, child(TARGETS[name]))
    assert (run.failed, run.why_not) == (True, None)


def test_a_lost_trial_is_a_required_gap(child):
    trial = Trial(CPU, Change(), run=read_run(CPU, child(OWN["slip"])))
    gaps = diagnose(Snapshot(TARGET, trials=(trial,))).not_checked
    assert [gap.required for gap in gaps if gap.what == "a trial on CPU"] == [True]


def test_any_other_probe_is_left_out_with_a_required_gap(child):
    inspection, honest = Inspection(None, None, None, print), child(TARGETS["loader"])
    assert inspection.trusted("driver", honest) is honest
    assert inspection.trusted("driver", child(OWN["slip"])) is None
    assert [(gap.required, "KeyError" in gap.why) for gap in inspection.lost] == [(True, True)]


@pytest.mark.wheels
def test_an_ort_that_lacks_what_the_probe_calls_is_not_blamed(doctor):
    old = shared_venv("onnxruntime==1.4.0", "protobuf<3.21", python="3.8")
    assert doctor(Case([old])).exit_code == 0
    # Config entries came with 1.5.
    outcome = doctor(Case([old, "--option=session.disable_prepacking=1", "--format=json"]))
    assert (outcome.exit_code, outcome.findings) == (3, []), str(outcome)
    assert outcome.provider("cpu")["status"] == "not-checked"
    assert "add_session_config_entry" in outcome.json["not_checked"][0]["why"]


@pytest.mark.parametrize(
    "source", ["", "__version__ = '1.22.0'\nget_available_providers = lambda: []\n"]
)
def test_an_ort_without_its_basic_api_is_a_failure(source, tmp_path):
    (tmp_path / "onnxruntime").mkdir()
    (tmp_path / "onnxruntime" / "__init__.py").write_text(source)
    request = {"working_folder_on_path": False, "preload_libraries": [], "preload_modules": []}
    request["imports"] = []
    body = "from .python_backend import load\nload(request)"
    run = read_run(CPU, run_child(body, request=request, env={"PYTHONPATH": str(tmp_path)}))
    assert (run.status, run.raised.type) == ("error", "AttributeError")
