"""`report` on many bundles, and on one in each form in which it gets passed on."""

import json
import os
import re
import shutil
import subprocess
import tarfile
import zipfile
from dataclasses import replace

import pytest

from fixtures.cases import Case
from fixtures.fleets import PLANTED_KERNEL, write_fleet
from ortdoctor.output.fleet.separate import Tally, separations
from ortdoctor.output.saved_reports import parse_snapshot, read_snapshot
from ortdoctor.support.errors import InputError
from tests.bundle.samples import FORMAT_1

JSON = ("--format", "json")


@pytest.fixture
def healthy(diagnosed):
    return parse_snapshot(diagnosed("cpu-1.32").stdout.encode(), "healthy")


def hanging(snapshot):
    """Nothing in its install differs, so no rule knows why."""
    runs = [replace(run, status="hang", stage="session") for run in snapshot.runs]
    return replace(snapshot, runs=tuple(runs))


@pytest.mark.wheels
def test_a_fleet_is_grouped_and_the_planted_difference_comes_first(doctor, tmp_path, healthy):
    fleet = write_fleet(tmp_path / "fleet", 30, healthy, hanging(healthy))
    shutil.copy(FORMAT_1, fleet / "<b>old.zip")
    (fleet / "cut.zip").write_bytes(FORMAT_1.read_bytes()[:5000])
    (fleet / "package.json").write_text("{}")

    outcome = doctor("report", fleet, *JSON, "--also", "html=page", "--also", "text=text")

    groups = outcome.json["groups"]
    assert outcome.exit_code == 1
    assert [(each["code"], each["count"]) for each in groups] == [
        ("hang", 6),
        ("library-off-path", 1),
        (None, 24),
    ]
    first = groups[0]["differences"][0]
    assert (first["name"], first["test"], first["value"]) == ("kernel", "is", PLANTED_KERNEL)
    assert [os.path.basename(each["file"]) for each in outcome.json["unread"]] == ["cut.zip"]
    text, page = (tmp_path / "text").read_text(), (tmp_path / "page").read_text()
    assert f"kernel is {PLANTED_KERNEL} (6 of 6 here, 0 of 24 that pass" in text
    assert "on node-0, node-5, node-10 and 3 more" in text
    assert PLANTED_KERNEL in page and "&lt;b&gt;old" in page and "<b>old" not in page


@pytest.mark.wheels
def test_the_exit_code_is_the_worst_and_an_unread_bundle_is_no_pass(doctor, tmp_path, healthy):
    fleet = write_fleet(tmp_path / "fleet", 2, healthy, healthy)
    assert doctor("report", *fleet.iterdir()).exit_code == 0
    assert doctor("report", fleet, "-o", fleet / "000.zip").exit_code == 2
    assert doctor("report", fleet, "absent.zip").exit_code == 2
    assert doctor("report", fleet, "--format", "junit").exit_code == 2
    (fleet / "empty.json").touch()
    outcome = doctor("report", fleet, "-q")
    assert (outcome.exit_code, outcome.stdout) == (3, "UNKNOWN: of 3 reports, 2 pass, 1 not read\n")


@pytest.mark.wheels
def test_a_bundle_tells_when_and_where_it_was_made(doctor, tmp_path):
    host = os.uname().nodename
    assert doctor("bundle", "/bin/sh", "--static", "--label", host, "-o", "b.zip").exit_code == 0
    origin = read_snapshot(str(tmp_path / "b.zip")).origin
    assert (origin.label, origin.kernel) == (host, os.uname().release)
    assert re.fullmatch(r"20\d\d-\d\d-\d\dT\d\d:\d\dZ", origin.date)
    assert origin.processor and origin.memory > 1 << 28


@pytest.mark.parametrize(
    ("failing", "passing", "expected"),
    [
        (["a", "a"], ["b", "c"], [("is", "a")]),
        ([None, None], ["b", "c"], [("is", None)]),
        (["a", "b"], [None, None], [("is not", None)]),
        (["470.82", "515.9"], ["535.104", "1000.1"], [("at most", "515.9")]),
        (["2.10", "2.11"], ["2.9", "1.26"], [("at least", "2.10")]),
        (["a", "b", "c"], ["d", "e", "f"], []),
        (["a", "b"], ["a", "b"], []),
    ],
)
def test_the_test_that_separates_two_sides(failing, passing, expected):
    tallies = Tally(), Tally()
    for tally, values in zip(tallies, (failing, passing), strict=True):
        for value in values:
            tally.add({} if value is None else {("area", "fact"): value}, ["area"])
    assert [(each.test, each.value) for each in separations(*tallies)] == expected


def test_a_fact_that_one_side_did_not_collect_separates_nothing():
    failing, passing = Tally(), Tally()
    failing.add({("computer", "kernel"): "6.8"}, ["computer"])
    passing.add({}, [])
    assert list(separations(failing, passing)) == []


def rezipped(path, prefix, extra=(), separator="/"):
    with zipfile.ZipFile(FORMAT_1) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            archive.writestr((prefix + name).replace("/", separator), source.read(name))
        for name in extra:
            archive.writestr(name, b"\0\5\x16\7")
    return path


def test_a_bundle_opens_in_every_form(tmp_path):
    litter = ["__MACOSX/ort/._manifest.json", "ort/.DS_Store"]
    with zipfile.ZipFile(tmp_path / "artifact.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(FORMAT_1, "out/bundle.zip")
        archive.writestr("build.log", "")
    with zipfile.ZipFile(rezipped(tmp_path / "mac.zip", "ort/", litter)) as archive:
        archive.extractall(tmp_path / "unpacked")
    rezipped(tmp_path / "windows.zip", "ort/", separator="\\")

    for form in ("artifact.zip", "mac.zip", "windows.zip", "unpacked", "unpacked/ort"):
        assert read_snapshot(str(tmp_path / form)) == read_snapshot(str(FORMAT_1)), form
    (tmp_path / "unpacked/ort/snapshot.json").write_text("{}")
    with pytest.raises(InputError, match="was altered"):
        read_snapshot(str(tmp_path / "unpacked"))


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_tar_of_bundles_must_be_unpacked_first(tmp_path, mode):
    with tarfile.open(tmp_path / "bundles", mode) as archive:
        archive.add(FORMAT_1, "bundle.zip")
    with pytest.raises(InputError, match="unpack it first"):
        read_snapshot(str(tmp_path / "bundles"))


def test_a_bundle_on_standard_input():
    case = Case(["-", *JSON], subcommand="report")
    done = subprocess.run(case.command(), input=FORMAT_1.read_bytes(), capture_output=True)
    assert json.loads(done.stdout)["findings"][0]["code"] == "library-off-path"


def test_a_file_for_another_command_is_sent_there(doctor, tmp_path):
    (tmp_path / "crash.log").write_text("Segmentation fault\n")
    assert "`ortdoctor explain` reads a log" in doctor("report", "crash.log").stderr
    assert "`ortdoctor check /bin/sh`" in doctor("report", "/bin/sh").stderr
