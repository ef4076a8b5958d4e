"""A stale or half-built fixture would make every other test lie."""

import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixtures.cache import build_once, remove_unused
from fixtures.doctor import checkout
from fixtures.tools import replace_file

RECIPE = """
from pathlib import Path
from fixtures import helper
SOURCE = Path(__file__).resolve().parent / "program.c"
PIN = "1.0"
def recipe(*labels):
    return lambda builder: builder
@recipe(
    "a label",
)
def build(folder):
    return helper.compile_it(SOURCE, PIN)
def unrelated():
    return "unused"
"""


def test_many_callers_build_once(tmp_path):
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        return "built"

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: build_once(tmp_path / "entry", build), range(4)))
    assert (results, len(builds)) == (["built"] * 4, 1)


def test_a_failed_build_is_started_afresh(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        build_once(tmp_path / "entry", fail)
    assert build_once(tmp_path / "entry", os.listdir) == []


def test_only_what_has_lain_unused_is_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("ORTDOCTOR_FIXTURES", str(tmp_path))
    for name in ("doctor-old", "doctor-used", "other-old"):
        build_once(tmp_path / name, os.listdir)
        os.utime(tmp_path / f"{name}.done", (0, 0))
    build_once(tmp_path / "doctor-used", os.listdir)

    remove_unused("doctor-*", hours=1)

    assert sorted(path.stem for path in tmp_path.glob("*.done")) == ["doctor-used", "other-old"]
    assert not (tmp_path / "doctor-old").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "rebuilds"),
    [
        ("sample.py", "1.0", "2.0", True),
        ("program.c", "0", "1", True),
        ("helper.py", "-O1", "-O2", True),
        ("sample.py", "unused", "still unused", False),
        ("sample.py", "a label", "another label", False),
        ("sample.py", "(SOURCE, PIN)", "(PIN, SOURCE)", True),
    ],
)
def test_the_key_follows_what_a_builder_uses_in_any_checkout(tmp_path, file, old, new, rebuilds):
    def key_in(name, old, new):
        package = tmp_path / name / "fixtures"
        package.mkdir(parents=True)
        shutil.copy(checkout() / "fixtures" / "fingerprint.py", package)
        (package / "sample.py").write_text(RECIPE)
        (package / "helper.py").write_text("def compile_it(*what):\n    return what, '-O1'\n")
        (package / "program.c").write_text("int main() { return 0; }\n")
        (package / file).write_text((package / file).read_text().replace(old, new))
        script = "from fixtures import fingerprint as f, sample; print(f.fingerprint(sample.build))"
        return subprocess.check_output([sys.executable, "-c", script], cwd=package.parent)

    assert (key_in("one", old, old) != key_in("other", old, new)) == rebuilds


def test_replacing_a_file_spares_its_other_links(tmp_path):
    (tmp_path / "cached").write_bytes(b"whole")
    os.link(tmp_path / "cached", tmp_path / "installed")
    replace_file(tmp_path / "installed", b"cut")
    assert [(tmp_path / n).read_bytes() for n in ("cached", "installed")] == [b"whole", b"cut"]
