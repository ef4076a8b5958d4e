"""What must hold of every report: each failure is accounted for, and none is a pass."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.diagnose.pasted_log import diagnose_log
from ortdoctor.diagnose.signatures.reading import symptoms_of
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.process import Crash, Frame
from ortdoctor.facts.snapshot.program import (
    ProgramError,
    ProgramFacts,
    TensorSpec,
    WatchedProcess,
    WatchedSession,
)
from ortdoctor.facts.snapshot.target import CPU, Request
from ortdoctor.output.saved_reports import parse_snapshot
from tests.logs.test_messages import LOGS
from tests.rules.snapshots import on_cpu, run
from tests.support.recipes import each_recipe

NO_CAUSE = {"unexplained-error", "unexplained-crash", "hang", "crash-in-application"}
TEXTS = st.sampled_from(
    ["Fail: [ONNXRuntimeError] : 1 : FAIL : new", *(x for x, _ in LOGS.values())]
)
STACKS = [(), (Frame("/env/libonnxruntime.so"),), (Frame("/a/mine.so"), Frame("/a/python3"))]
CRASHES = st.builds(
    Crash,
    st.sampled_from(["SIGSEGV", "SIGABRT", "SIGKILL", "SIGTERM"]),
    frames=st.sampled_from(STACKS),
    sent=st.booleans(),
)
FEEDS = st.sampled_from([None, *((TensorSpec("x", x, ("2",)),) for x in ("float32", "float64"))])
PROVIDERS = st.sampled_from([(CPU,), (CUDA, CPU)])
SESSIONS = st.builds(
    WatchedSession,
    st.just(1),
    model=st.sampled_from([None, "/a.onnx", "/b.onnx"]),
    model_size=st.sampled_from([None, 10]),
    asked=PROVIDERS,
    registered=st.none() | PROVIDERS,
    ran=st.booleans(),
)
ERRORS = st.builds(
    ProgramError,
    st.just(1),
    st.sampled_from(["import", "session", "run", "other"]),
    TEXTS,
    session=st.sampled_from([None, 0, 1]),
    fatal=st.booleans(),
    recovered=st.booleans(),
    feed=FEEDS,
    declared=FEEDS,
)
STATUSES = ["works", "fallback", "unavailable", "error", "crash", "hang", "not-checked"]


@st.composite
def programs(draw):
    crash = draw(st.none() | CRASHES)
    root = WatchedProcess(
        1, crash=crash, uses_ort=draw(st.booleans()), sessions_watched=draw(st.booleans())
    )
    child = WatchedProcess(2, crash=draw(st.none() | CRASHES), uses_ort=draw(st.booleans()))
    return ProgramFacts(
        "app",
        139 if crash else draw(st.sampled_from([0, 0, 1, 124])),
        processes=(root, child),
        sessions=tuple(draw(st.lists(SESSIONS, max_size=2))),
        errors=tuple(draw(st.lists(ERRORS, max_size=2))),
        printed=draw(st.none() | TEXTS.map(lambda text: tuple(text.splitlines()))),
        incomplete=draw(st.booleans()),
    )


@st.composite
def snapshots(draw):
    runs = []
    for provider in draw(PROVIDERS):
        status = draw(st.sampled_from(["works"] * 5 + STATUSES))
        stage = draw(st.sampled_from(["import", "load", "session", "run"]))
        made = run(status, "" if status == "works" else draw(TEXTS), provider, stage)
        if status == "crash":
            made = replace(made, child=replace(made.child, crash=Crash("SIGSEGV")))
        runs.append(made)
    request = Request(
        require=draw(PROVIDERS),
        no_device=draw(st.booleans()),
        ignore=draw(st.sampled_from([(), ("unexplained-error", "input-mismatch")])),
    )
    program = draw(st.none() | programs())
    return on_cpu("works", "", runs=tuple(runs), request=request, program=program)


def assert_nothing_is_lost(report):
    assert [gap for gap in report.not_checked if "itself failed" in gap.why] == []
    ids = [failure.id for failure in report.failures]
    assert len(ids) == len(set(ids))
    for failure in report.failures:
        codes = {each.code for each in report.findings if failure.id in each.explains}
        assert failure.explained == bool(codes - NO_CAUSE - {"silent-fallback"})
        if not codes:
            # Only the end of a program may have no finding, where nothing ties it to ORT.
            assert failure.source == "program", failure
            assert failure.ending in ("exit", "killed", "hang", "crash"), failure
            assert report.verdict != "pass"
    program = report.snapshot.program
    if program and (program.exit_code or program.incomplete):
        assert report.verdict != "pass"
    if program and program.errors:
        assert any(each.severity != "note" for each in report.findings)
    if report.verdict == "unknown":
        assert any(gap.required for gap in report.not_checked)


def assert_knows_what_explain_knows(report, text):
    """It names one of the same causes, says that the facts rule them out, or saw another."""
    for group in diagnose_log([text + "\n"]).groups:
        causes = {finding.code for finding in group}
        is_anyones = "does not mention ORT" in group[0].evidence[-1]
        if causes & NO_CAUSE or group[0].severity == "warning" or is_anyones:
            continue
        assert any(
            finding.code in causes
            or any("the facts rule out" in line for line in finding.evidence)
            or finding.code not in NO_CAUSE
            for finding in report.findings
        ), (causes, report.findings)


@settings(max_examples=400)
@given(snapshots())
def test_generated_snapshots(snapshot):
    assert_nothing_is_lost(diagnose(snapshot))


@each_recipe()
def test_every_recipe(recipe, diagnosed):
    snapshot = parse_snapshot(diagnosed(recipe.name).stdout.encode(), recipe.name)
    report = diagnose(snapshot)
    assert_nothing_is_lost(report)
    if snapshot.program:
        assert_knows_what_explain_knows(report, diagnosed(recipe.name).stderr)
    for failed in snapshot.runs:
        if failed.failed:
            assert_knows_what_explain_knows(report, failed.said)


@pytest.mark.parametrize("name", LOGS)
@pytest.mark.parametrize("source", ["probe", "raised", "printed"])
def test_what_explain_reads_in_a_log_is_read_from_every_other_source(name, source):
    text = LOGS[name][0]
    process = WatchedProcess(1, uses_ort=True, sessions_watched=source == "raised")
    program = ProgramFacts("app", 1, (process,), printed=tuple(text.splitlines()))
    if source == "raised":
        program = replace(program, errors=(ProgramError(1, "other", text, fatal=True),))
    snapshot = on_cpu("error", text) if source == "probe" else on_cpu("works", "", program=program)
    findings = diagnose(snapshot).findings
    for group in diagnose_log([text + "\n"]).groups[:1]:
        causes = {finding.code for finding in group}
        if not symptoms_of(text) or group[0].severity == "warning":
            continue  # how a process died is known from facts, and not from words
        if source == "probe" and symptoms_of(text)[0].causes == ("silent-fallback",):
            continue  # and so is whether a probe fell back
        if symptoms_of(text)[0].causes == ("silent-fallback",):
            causes = {"silent-fallback"}  # only `explain` must guess why, since it has no probe
        cleared = any("the facts rule out" in line for each in findings for line in each.evidence)
        assert cleared or causes & {finding.code for finding in findings}, findings
