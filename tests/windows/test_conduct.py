"""The command line as Windows' users type it, and as its consoles and pipes take the output."""

import json
from pathlib import Path

import pytest

from fixtures.recipes.windows_python import CURRENT
from fixtures.wine import doctor_python, dos, shared_ort_venv, wine, wine_case

pytestmark = pytest.mark.full


def test_interrupts_closed_pipes_and_bad_folder_names():
    seen = json.loads(wine(doctor_python(), dos(Path(__file__).with_name("on_windows.py"))))
    assert seen == {
        "Ctrl+C ended the wait": True,
        "colour": False,
        "no alias": "an app execution alias that cannot be read",
        "listed": [[], [], {}],
        "on PATH": True,
    }


def test_a_target_may_lack_its_extension_and_end_in_the_quote_that_a_shell_left(doctor):
    target = dos(shared_ort_venv(CURRENT)).removesuffix(".exe") + '"'
    outcome = doctor(wine_case([target, "--static"]))
    assert (outcome.exit_code, outcome.stdout.split()[:2]) == (0, ["onnxruntime", "1.32.0"])


def test_a_script_is_refused_in_plain_words_and_in_utf_8(doctor, tmp_path):
    (tmp_path / "Zoë 模型.py").write_text("print()")
    outcome = doctor(wine_case(["--", "Zoë 模型.py"], subcommand="run", cwd=tmp_path))
    assert outcome.exit_code == 126
    assert "Zoë 模型.py: not a program that this Windows can start" in outcome.stderr


def test_a_program_that_outlasts_the_deadline_has_its_stack_taken(doctor):
    sleeper = [doctor_python(), "-c", "import time; time.sleep(600)"]
    outcome = doctor(wine_case(["--deadline", "9", "--", *sleeper], subcommand="run"))
    assert "still running at the deadline" in outcome.stderr
    assert "when stopped, it is in " in outcome.stderr
