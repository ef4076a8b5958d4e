"""Every installed package is recorded, for `diff` and for nothing else."""

import venv
from dataclasses import replace

import pytest

import ortdoctor
from fixtures.environments import site_packages
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.output.bundle.diff import compare
from ortdoctor.output.saved_reports import read_snapshot


def checked(folder, *releases):
    venv.create(folder, symlinks=True)
    for release in releases:
        (site_packages(folder) / f"{release}.dist-info").mkdir()
    return ortdoctor.check(folder)


@pytest.fixture
def good(tmp_path):
    return checked(tmp_path / "a", "attrs-1", "numpy-1.26", "protobuf-3.20", "tokenizers-0.21.0")


def test_diff_shows_them_with_those_that_bear_on_ort_first(good, tmp_path):
    bad = checked(tmp_path / "b", "attrs-2", "numpy-2.0", "protobuf-5.0", "opencv_python-4.10")
    assert [(d.name, d.good, d.bad) for d in compare(good, bad).differences] == [
        ("numpy", "1.26", "2.0"),
        ("opencv-python", None, "4.10"),
        ("protobuf", "3.20", "5.0"),
        ("attrs", "1", "2"),
        ("tokenizers", "0.21.0", None),
    ]


def test_a_report_without_the_list_shows_none_as_added_or_removed(good):
    old = diagnose(replace(good.snapshot, python=replace(good.snapshot.python, installed=None)))
    for comparison in (compare(old, good), compare(good, old)):
        assert (comparison.differ, comparison.not_compared) == (False, ("other package",))


def test_rules_see_only_the_few(good):
    python = good.snapshot.python
    assert (python.package("numpy").version, python.package("protobuf")) == ("1.26", None)


def test_a_bundle_keeps_the_version_of_a_package_that_is_named_like_a_secret(
    good, doctor, tmp_path
):
    outcome = doctor("bundle", tmp_path / "a", "-o", tmp_path / "a.zip")
    assert outcome.exit_code == 0, str(outcome)
    installed = read_snapshot(str(tmp_path / "a.zip")).python.installed
    assert installed == good.snapshot.python.installed
    assert "tokenizers" in [release.name for release in installed]
