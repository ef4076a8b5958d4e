"""The names in `ortdoctor.__all__`, and the pytest fixture."""

import dataclasses
import inspect
import json
import os
import subprocess
import sys

import pytest
import tomli

import ortdoctor
from tests.released.pinned import HERE, INTERFACE

PYTHON = INTERFACE["python"]
USES_THE_FIXTURE = """
import inspect, pytest, ortdoctor

@pytest.fixture(scope="session")
def widest(ort_require):
    return ort_require

def test_it(widest):
    parameters = inspect.signature(widest).parameters
    assert parameters["providers"].kind.name == "VAR_POSITIONAL"
    assert (parameters["skip"].kind.name, parameters["skip"].default) == ("KEYWORD_ONLY", False)
    report = widest("cpu", target={target!r})
    assert isinstance(report, ortdoctor.Report) and report.verdict == "pass"
    with pytest.raises(pytest.fail.Exception, match="provider-not-in-build"):
        widest("cpu", "cuda", target={target!r})
    with pytest.raises(pytest.skip.Exception):
        widest("cpu", "cuda", skip=True, target={target!r})
"""


def test_every_name_is_there():
    assert set(ortdoctor.__all__) >= set(PYTHON["names"])
    assert all(hasattr(ortdoctor, name) for name in PYTHON["names"])
    assert isinstance(ortdoctor.__version__, str)


@pytest.mark.parametrize("name", PYTHON["signatures"])
def test_every_call_still_binds_as_it_did(name):
    """A class counts as its constructor. A new parameter needs a default, and a later place."""
    pinned = PYTHON["signatures"][name]
    parameters = inspect.signature(getattr(ortdoctor, name)).parameters.values()
    now = [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in parameters
    ]
    positional = [each for each in pinned if each[1] != "KEYWORD_ONLY"]
    assert now[: len(positional)] == positional
    assert [each for each in now if each in pinned] == pinned
    assert all(each[2] or each[1].startswith("VAR_") for each in now if each not in pinned)


@pytest.mark.parametrize("name", ["Finding", "Report"])
def test_a_class_is_a_frozen_dataclass_with_its_fields_in_order(name):
    kind, names = getattr(ortdoctor, name), [each[0] for each in PYTHON["signatures"][name]]
    assert [field.name for field in dataclasses.fields(kind)][: len(names)] == names
    made = kind(*names)
    assert [getattr(made, each) for each in names] == names
    assert made == kind(**{each: each for each in names}) == dataclasses.replace(made)
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(made, names[0], None)


@pytest.mark.parametrize(("verdict", "code"), [("pass", 0), ("fail", 1), ("unknown", 3)])
def test_a_report_has_an_exit_code(verdict, code):
    assert ortdoctor.Report(1, verdict, "full", (), (), (), None).exit_code == code


def test_bad_arguments_raise(tmp_path):
    with pytest.raises(ortdoctor.InputError) as raised:
        ortdoctor.check(tmp_path / "absent")
    assert isinstance(raised.value, Exception)
    assert raised.value.exit_code == 2
    with pytest.raises(TypeError):
        ortdoctor.check(5)


def test_a_report_has_the_fields_of_its_json(no_ort):
    report = ortdoctor.check(no_ort, require="cpu", env={"A": "1"}, ignore=["hang"])
    assert isinstance(report, ortdoctor.Report)
    assert isinstance(report.findings[0], ortdoctor.Finding)
    assert (report.findings[0].code, report.exit_code) == ("ort-not-installed", 1)
    document = json.loads(ortdoctor.format_report(report, "json"))
    fix, provider = report.findings[0].fixes[0], report.providers[0]
    for name in ("summary", "command", "tried", "cmd_command", "code", "change"):
        assert getattr(fix, name) == document["findings"][0]["fixes"][0][name]
    for name in ("name", "required", "status", "stage", "crash"):
        assert getattr(provider, name) == document["providers"][0][name]
    for format in ("text", "junit", "markdown", "html"):
        assert "ort-not-installed" in ortdoctor.format_report(report, format, verbose=True)


def test_the_plugin_is_registered_under_its_name():
    text = (HERE.parent.parent / "pyproject.toml").read_text(encoding="utf-8")
    plugins = tomli.loads(text)["project"]["entry-points"]["pytest11"]
    assert plugins["ortdoctor"] == "ortdoctor.pytest_plugin"


@pytest.mark.wheels
def test_the_fixture_returns_fails_or_skips(healthy, tmp_path):
    (tmp_path / "test_it.py").write_text(USES_THE_FIXTURE.format(target=str(healthy)))
    variables = {"PYTHONPATH": str(HERE.parent.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "ortdoctor.pytest_plugin"],
        cwd=tmp_path,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "1 passed" in done.stdout) == (0, True), done.stdout + done.stderr
