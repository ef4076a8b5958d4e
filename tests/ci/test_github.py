"""Annotations and the job summary, and text that must not become a workflow command."""

import dataclasses
import functools
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortdoctor import format_report
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.output.formats import FORMATS
from ortdoctor.output.github import summary, workflow_commands
from tests.ci.helpers import report_saying, venv_of

PIECES = ("::", ":", "stop-commands", "##[", "##vso[", "#", "]", "\n", "\r", "%0A", " ", "\u00a0")
hostile = st.lists(st.sampled_from([*PIECES, "x" * 95, "</pre>", "\\"]), max_size=12).map("".join)


def commands_in(log):
    """The lines that GitHub's runner, or Azure's, would try to obey."""
    lines = re.split(r"\r\n?|\n", log)
    return [line for line in lines if re.search(r"^\s*::|##\[|##vso\[", line)]


@pytest.mark.portable
@given(hostile)
def test_no_format_holds_a_command(text):
    report = report_saying(text)
    for name in FORMATS:
        assert commands_in(format_report(report, name)) == [], name
    assert json.loads(format_report(report, "json"))["findings"][0]["summary"] == text


@pytest.mark.portable
@given(hostile)
def test_a_finding_is_one_annotation_and_stays_inside_the_summarys_block(text):
    report = report_saying(text)
    (line,) = workflow_commands(report).splitlines()
    head, message = line[2:].split("::", 1)
    assert head == "error title=ortdoctor%3A library-missing"
    assert commands_in(message.replace("%0A", "\n").replace("%25", "%")) == []
    assert re.findall("<[^>]*>", summary(report)) == ["<pre>", "</pre>"]


@pytest.mark.portable
def test_what_is_not_a_pass_has_an_error_annotation():
    waived = dataclasses.replace(report_saying("x").findings[0], waived=True)
    assert "::CUDA " in workflow_commands(report_saying("x", findings=(waived,)))
    gaps = (Gap("this", "100% late", required=True), Gap("that", "not asked"))
    unknown = report_saying("x", "unknown", providers=(), findings=(), not_checked=gaps)
    assert workflow_commands(unknown) == (
        "::error title=ortdoctor%3A not checked::could not check this: 100%25 late\n"
    )


@pytest.mark.portable
def test_a_summary_stays_under_githubs_limit():
    assert len(summary(report_saying("'" * 300_000)).encode()) < 1 << 20


@pytest.mark.wheels
def test_stdout_holds_the_report_alone(doctor, tmp_path):
    folder = tmp_path / "a\n::add-mask::x ##[error]y"
    folder.mkdir()
    (folder / "onnxruntime.py").write_text("raise ImportError('\\n::warning::mine')")
    page = tmp_path / "summary.md"
    page.write_text("An earlier step.\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": page}
    check = functools.partial(doctor, "check", venv_of("cpu-1.32"), "--format=json", cwd=folder)

    outcome = check(env=env)
    assert (outcome.exit_code, outcome.codes) == (1, ["package-shadowed"])
    assert commands_in(outcome.stdout) == []
    (annotation,) = commands_in(outcome.stderr)
    assert annotation.startswith("::error title=ortdoctor%3A package-shadowed::")
    written = page.read_text()
    assert written.startswith("An earlier step.\n\n### ortdoctor: FAIL\n")

    assert check("--no-github", env=env).stderr == ""
    assert page.read_text() == written

    lost = check(env={**env, "GITHUB_STEP_SUMMARY": tmp_path / "no" / "file"})
    assert (lost.exit_code, "no job summary" in lost.stderr) == (1, True)
