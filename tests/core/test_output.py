import json
import os
import pty
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixtures.cases import all_recipes
from maintenance.generate import generated
from ortdoctor.diagnose.registry import all_codes
from ortdoctor.output.safe import plain


def on_terminal(case, **variables):
    ours, theirs = pty.openpty()
    env = {**case.environment(), "TERM": "xterm", **variables}
    with subprocess.Popen(case.command(), env=env, cwd=case.cwd, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        try:
            while block := os.read(ours, 4096):
                shown += block
        except OSError:  # how Linux says that the other end has closed
            pass
    os.close(ours)
    return shown.decode()


@pytest.mark.wheels
def test_colour_and_progress_on_a_terminal_only(doctor):
    case = all_recipes()["cpu-1.32"].build()
    coloured, uncoloured = on_terminal(case), on_terminal(case, NO_COLOR="1")
    assert "\x1b[32m" in coloured
    assert "probing CPU..." in uncoloured
    assert "\x1b" not in uncoloured
    piped = doctor(case)
    assert (piped.stderr, "\x1b" in piped.stdout) == ("", False)


@pytest.mark.wheels
def test_escape_codes_in_a_path_do_not_reach_the_terminal(doctor, tmp_path):
    folder = tmp_path / "a\x1b]0;title\x07\udcff"
    folder.mkdir()
    (folder / "onnxruntime.py").touch()
    venv = all_recipes()["cpu-1.32"].build().arguments[0]
    outcome = doctor("check", venv, "-v", env={"PYTHONPATH": folder, "LANG": "C"})
    assert "package-shadowed" in outcome.stdout
    assert r"a\x1b]0;title\x07" in outcome.stdout
    assert "\x1b" not in outcome.stdout


@given(st.text(st.characters(exclude_categories=())))
def test_plain_text_is_one_line_that_can_be_encoded(text):
    shown = plain(text)
    assert len(shown.splitlines()) <= 1
    assert b"\x1b" not in shown.encode("utf-8")


@pytest.mark.wheels
def test_a_report_goes_to_its_file_and_nowhere_else(doctor, tmp_path):
    case, saved = all_recipes()["cpu-1.32"].build(), tmp_path / "out" / "rapport é.json"
    refused = doctor(case, "--format=json", "-o", saved)
    assert (refused.exit_code, "does not exist" in refused.stderr) == (2, True)
    saved.parent.mkdir()
    assert doctor(case, "--format=json", "-o", saved).stdout == ""
    assert json.loads(saved.read_text())["verdict"] == "pass"
    assert list(saved.parent.iterdir()) == [saved]
    assert doctor("report", saved, "-o", saved).exit_code == 2
    assert json.loads(saved.read_text())["verdict"] == "pass"


@pytest.mark.wheels
def test_explain_has_a_page_for_a_code_and_a_hint_for_a_slip(doctor):
    assert "preload_dlls" in doctor("explain", "library-off-path").stdout
    slip = doctor("explain", "library-of-path")
    assert (slip.exit_code, "library-off-path" in slip.stderr) == (2, True)
    assert doctor("--version").stdout.startswith("ortdoctor ")


def test_every_code_has_a_page():
    assert [name for name, code in all_codes().items() if len(code.page) < 80] == []


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert stale == [], "run: python -m maintenance.generate"
