"""The search of releases, and the copying and restoring of trees."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fixtures.fingerprint import tree_digest
from ortdoctor.engine.fix.releases import MOST_INSTALLS, search
from ortdoctor.system.packages.trees import duplicate, remove, restore

RELEASES = [f"1.{minor}.0" for minor in range(30)]


@settings(derandomize=True, max_examples=200)
@given(st.lists(st.integers(0, 29), min_size=3, max_size=3).map(sorted))
def test_the_search_says_only_what_is_true_of_a_run_of_failing_releases(numbers):
    first, current, last = numbers
    failing = RELEASES[first : last + 1]
    others = [each for each in RELEASES if each != RELEASES[current]]
    outcome = search(RELEASES[current], others, lambda version: version not in failing)
    assert len(outcome.tried) <= MOST_INSTALLS
    assert outcome.nearest not in failing and outcome.first_failing in (None, failing[0])
    assert (outcome.nearest is None) == (failing == RELEASES)
    if len(outcome.tried) < MOST_INSTALLS and outcome.nearest:
        edges = [index for index in (last + 1, first - 1) if 0 <= index < 30]
        assert outcome.nearest == RELEASES[min(edges, key=lambda index: abs(index - current))]


@pytest.fixture
def tree(tmp_path):
    root, outside = tmp_path / "env", tmp_path / "outside"
    for folder in (root / "lib" / "onnxruntime", root / "lib" / "empty", outside):
        folder.mkdir(parents=True)
    for path in (root / "lib" / "onnxruntime" / "large", root / "lib" / "large"):
        with path.open("wb") as stream:
            stream.truncate(65 << 20)
    (outside / "module.py").write_text("theirs")
    (root / "lib64").symlink_to("lib")
    (root / "lib" / "linked").symlink_to(outside)
    (root / "lib" / "self").symlink_to(root)
    (root / "lib" / "dangling").symlink_to("nowhere")
    return root


def test_writing_into_a_copy_reaches_nothing_of_the_original(tree, tmp_path):
    before, copy = tree_digest(tree), tmp_path / "copy"
    duplicate(str(tree), str(copy), str(tree))
    for name in ("lib64/onnxruntime/large", "lib/linked/module.py", "lib/self/new"):
        (copy / name).write_text("ours")
    assert (tmp_path / "outside" / "module.py").read_text() == "theirs"
    assert (copy / "lib" / "large").stat().st_nlink == 2
    remove(str(copy))
    assert tree_digest(tree) == before


def test_a_backup_brings_back_every_kind_of_change(tree, tmp_path):
    def state():
        return tree_digest(tree), sorted(tree.glob("lib/*"))

    before, backup, lib = state(), tmp_path / "backup", tree / "lib"
    duplicate(str(tree), str(backup), str(tree), is_backup=True)
    (lib / "onnxruntime" / "large").write_text("written in place")
    (lib / "large").unlink()
    (lib / "large").mkdir()
    (lib / "empty").rmdir()
    (lib / "empty").write_text("a file now")
    (lib / "linked").unlink()
    (lib / "new" / "deep").mkdir(parents=True)
    restore(str(backup), str(tree))
    assert state() == before
