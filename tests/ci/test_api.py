"""`import ortdoctor` and the pytest fixture, in an environment that has the wheel and ORT."""

import inspect
import subprocess
import sys

import pytest
from junitparser import Failure, JUnitXml, Skipped

import ortdoctor
from fixtures.cases import Case
from fixtures.doctor import installed_doctor
from fixtures.environments import python_of
from ortdoctor.options.flags import FLAGS
from tests.ci.helpers import code_blocks, report_saying
from tests.support.running import TIMEOUT

pytestmark = pytest.mark.portable


@pytest.fixture
def python(tmp_path):
    def run(*arguments):
        environment = installed_doctor("onnxruntime==1.32.0", "pytest").parent.parent
        return subprocess.run(
            [python_of(environment), *arguments],
            cwd=tmp_path,
            env=Case().environment(),
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )

    return run


def test_the_public_names():
    promised = ["Finding", "InputError", "Report", "__version__", "check", "format_report"]
    assert ortdoctor.__all__ == promised
    assert all(getattr(ortdoctor, name) and name in dir(ortdoctor) for name in promised)
    assert not hasattr(ortdoctor, "chek")
    names = ["target", *FLAGS, "config"]
    assert list(inspect.signature(ortdoctor.check).parameters) == names


def test_importing_it_imports_nothing_else():
    code = "import sys; old = {*sys.modules}; import ortdoctor; print({*sys.modules} - old)"
    folder = ortdoctor.__path__[0] + "/.."
    shown = subprocess.check_output([sys.executable, "-S", "-c", code], cwd=folder, text=True)
    assert shown == "{'ortdoctor'}\n"


def test_bad_arguments_raise(tmp_path):
    with pytest.raises(ortdoctor.InputError, match="does not exist"):
        ortdoctor.check(tmp_path / "absent")
    with pytest.raises(ortdoctor.InputError, match="not a format"):
        ortdoctor.format_report(report_saying("x"), "safe")


CALLER = """
import contextlib, os, signal, subprocess, sys, threading
from concurrent.futures import ThreadPoolExecutor
import ortdoctor

def state():
    return [signal.getsignal(s) for s in signal.Signals], dict(os.environ), os.getcwd()

def misspelt():
    with contextlib.suppress(ortdoctor.InputError):
        return ortdoctor.check(require="azure")

def slow():
    return ortdoctor.check(preload="waits")

before = state()
own_child = subprocess.Popen([sys.executable, "-c", "raise SystemExit(7)"])
with ThreadPoolExecutor() as pool:
    healthy, failing = pool.submit(slow), pool.submit(ortdoctor.check, require="cuda")
    while not (os.path.exists("waiting") or healthy.done()):
        threading.Event().wait(0.02)
    assert misspelt() is None
    open("go", "w").close()
assert healthy.result().verdict == "pass", ortdoctor.format_report(healthy.result())
assert failing.result().findings[0].code == "provider-not-in-build"
assert (state(), own_child.wait()) == (before, 7)
assert not {"onnxruntime", "numpy", "click"} & set(sys.modules)
assert os.path.exists(os.path.join(ortdoctor.__path__[0], "py.typed"))
"""
WAITS = """
import os, time
open("waiting", "w").close()
while not os.path.exists("go"):
    time.sleep(0.02)
"""


@pytest.mark.wheels
def test_checks_in_threads_disturb_neither_each_other_nor_the_caller(python, tmp_path):
    (tmp_path / "waits.py").write_text(WAITS)
    done = python("-c", code_blocks("python.md", "python")[0] + CALLER)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


MORE_TESTS = """
def test_the_cpu(ort_require):
    report = ort_require("cpu")
    assert report.scope == "full" and report.snapshot.request.timeout == 99
    assert ort_require("cpu") is report
    import sys
    assert "onnxruntime" not in sys.modules
"""


@pytest.mark.wheels
def test_the_fixture_fails_skips_and_passes(python, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.ortdoctor]\nstatic = true\ntimeout = 99")
    (tmp_path / "test_it.py").write_text(code_blocks("python.md", "python")[1] + MORE_TESTS)
    done = python("-m", "pytest", "--junitxml=out.xml")
    (suite,) = JUnitXml.fromfile(str(tmp_path / "out.xml"))
    (failed,), (skipped,), passed = (case.result for case in suite)
    assert (type(failed), type(skipped), passed) == (Failure, Skipped, []), done.stdout
    assert "error[provider-not-in-build]" in failed.text
    assert "What to do" in failed.text
    assert skipped.message.endswith("[provider-not-in-build]")


@pytest.mark.wheels
def test_a_run_without_the_fixture_imports_only_the_plugin(python, tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.ortdoctor]\nnot-read = true")
    (tmp_path / "test_it.py").write_text(
        "import sys\n"
        "def test_it():\n"
        "    ours = [name for name in sys.modules if name.startswith('ortdoctor')]\n"
        "    assert sorted(ours) == ['ortdoctor', 'ortdoctor.pytest_plugin']\n"
    )
    done = python("-m", "pytest")
    assert done.returncode == 0, done.stdout
