"""JUnit XML, as a parser that is not ours reads it."""

import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from junitparser import Error, Failure, JUnitXml, Skipped

from ortdoctor import format_report
from ortdoctor.facts.report import ProviderResult
from ortdoctor.facts.snapshot.target import CPU, Gap
from ortdoctor.output.safe import plain
from tests.ci.helpers import CUDA, case_of, report_saying

WORKING = (ProviderResult(CPU, True, "works"),)
(ERROR,) = report_saying("no cuDNN").findings


def results(xml):
    """Each test case's result by name, once the stated totals are seen to be true."""
    (suite,) = JUnitXml.fromstring(xml.encode("ascii"))
    stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)
    return {case.name: next(iter(case.result), None) for case in suite}


def having(kind, found):
    return [name for name, result in found.items() if isinstance(result, kind)]


@pytest.mark.portable
@given(st.text(st.characters(exclude_categories=())) | st.just("]]></failure>&#0;\x00\uffff##[a]"))
def test_it_is_valid_whatever_the_target_printed(text):
    report = report_saying(text, not_checked=(Gap(f"gap {text}", text),))
    found = results(format_report(report, "junit"))
    assert having(Failure, found) == [CUDA]
    assert having(Skipped, found) == [f"gap {plain(text)}"]
    assert plain(text) in found[CUDA].message


@pytest.mark.portable
@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ({"provider": None}, ["no other error"]),
        ({"provider": CPU, "subject": "model"}, ["no other error"]),
        ({"provider": CPU, "waived": True}, []),
        ({"provider": CPU, "severity": "warning"}, []),
    ],
)
def test_an_error_fails_a_case_though_every_provider_works(change, failing):
    findings = (dataclasses.replace(ERROR, **change),)
    report = report_saying("", providers=WORKING, findings=findings)
    assert having(Failure, results(format_report(report, "junit"))) == failing


@pytest.mark.portable
def test_a_provider_that_is_not_required_is_skipped_and_a_required_gap_is_an_error():
    providers = (ProviderResult(CUDA, False, "crash"), *WORKING)
    gaps = (Gap("the model", "the deadline passed", required=True),)
    report = report_saying("", "unknown", providers=providers, findings=(), not_checked=gaps)
    found = results(format_report(report, "junit"))
    assert [having(kind, found) for kind in (Failure, Skipped, Error)] == [
        [],
        [CUDA],
        ["the model"],
    ]


@pytest.mark.full
@pytest.mark.parametrize(
    ("recipe", "options", "status", "code"),
    [
        ("standin-1.19", [], None, None),
        ("gpu-alone", ["--no-trials"], "fallback", "library-missing"),
        ("gpu-on-path", ["--no-trials"], "crash", "driver-missing"),
        (
            "standin-1.19",
            ["--env=STANDIN_HANG_VISIBLE_DEVICES=1", "--timeout=10"],
            "hang",
            "driver-hangs",
        ),
        ("standin-idle-kernels", ["--no-trials"], "wrong-result", "wrong-result"),
    ],
    ids=["healthy", "fallback", "crash", "hang", "wrong-numbers"],
)
def test_require_cuda(doctor, tmp_path, recipe, options, status, code):
    outcome = doctor(case_of(recipe), "--require=cuda", "-q", "--also=junit=out.xml", *options)
    found = results((tmp_path / "out.xml").read_text())
    assert (outcome.exit_code, outcome.stdout.count("\n")) == (int(bool(status)), 1), outcome
    assert found[CPU] is None
    if status is None:
        assert found[CUDA] is None
        assert having((Failure, Error), found) == []
    else:
        assert having((Failure, Error), found) == [CUDA]
        assert found[CUDA].type == status
        assert f"[{code}]" in found[CUDA].message
        assert f"error[{code}]" in found[CUDA].text
