"""The file: what is written can be read, and what is damaged is refused."""

import hashlib
import json
import os
import random
import tracemalloc
import zipfile

import pytest

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.walk import parts
from ortdoctor.output.bundle import contents, manifest
from ortdoctor.output.bundle.write import check_attachments, write_bundle
from ortdoctor.output.saved_reports import read_snapshot
from ortdoctor.support.errors import InputError
from tests.bundle.samples import FORMAT_1, sample

SMALL = {"snapshot.json": '{"doctor_version": "0", "target": {"kind": "python", "path": "p", '}
SMALL["snapshot.json"] += '"platform": {"system": "linux"}}}'


def members(path=FORMAT_1):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(path, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, data in files.items():
            if data is not None:
                archive.writestr(name, data)
    return str(path)


def test_a_format_1_bundle_opens_whole(doctor):
    stored = json.loads(members()["snapshot.json"])
    opened = dict(parts(encode(read_snapshot(str(FORMAT_1)))))
    for trail, value in parts(stored):
        assert isinstance(value, (dict, list)) or opened[trail] == value

    outcome = doctor("report", FORMAT_1, "--format", "json")
    assert outcome.exit_code == 1
    assert [(f["code"], f["confidence"]) for f in outcome.alarms] == [
        ("library-off-path", "proven"),
        ("driver-missing", "observed"),
    ]


def test_what_a_bundle_holds(tmp_path):
    snapshot = sample()
    write_bundle(str(tmp_path / "b.zip"), contents.contents(diagnose(snapshot)), {}, redacted=True)

    files = members(tmp_path / "b.zip")
    listed = json.loads(files.pop("manifest.json"))
    assert listed["format_version"] == 1
    assert {m["name"]: m["sha256"] for m in listed["members"]} == {
        name: hashlib.sha256(data).hexdigest() for name, data in files.items()
    }
    assert {"report.json", "report.md", "report.html"} < set(files)
    assert b"libcublasLt.so.12: cannot open" in files["logs/runs-1-CUDA.stderr.txt"]
    assert b"did not find libcuda.so.1" in files["logs/trials-0-run-CUDA.loader.txt"]
    assert json.loads(files["trials.json"])[0]["status"] == "crash"
    assert read_snapshot(str(tmp_path / "b.zip")) == snapshot
    assert (tmp_path / "b.zip").stat().st_size < 1e6


def test_a_report_in_a_markdown_fence(tmp_path):
    (tmp_path / "r.json").write_bytes(b"```json\r\n" + members()["report.json"] + b"```\r\n")
    assert read_snapshot(str(tmp_path / "r.json")) == sample()


def test_a_failing_renderer_does_not_cost_the_bundle(monkeypatch):
    monkeypatch.setitem(contents._REPORTS, "report.html", lambda report, style: 1 / 0)
    assert "ZeroDivisionError" in contents.contents(diagnose(sample()))["report.html.error.txt"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"report.md": b"all is well"}, "report.md does not match its checksum"),
        ({"snapshot.json": b"{}"}, "snapshot.json does not match its checksum"),
        ({"report.md": None}, "report.md was removed"),
        ({"../evil": b""}, "../evil was added"),
        ({"manifest.json": None}, "no bundle"),
        ({"manifest.json": b"[]"}, "its manifest should be an object"),
        ({"manifest.json": b"[" * 100_000}, "damaged"),
        ({"manifest.json": b'{"format_version": 2}'}, "format 2, from a newer ortdoctor"),
    ],
)
def test_an_altered_bundle_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_snapshot(zipped(tmp_path / "b.zip", members() | change))


def test_damage_anywhere_is_refused_or_harmless(tmp_path):
    path, chance = tmp_path / "b.zip", random.Random(1)
    write_bundle(str(path), SMALL, {}, redacted=True)
    whole, snapshot = path.read_bytes(), read_snapshot(str(path))
    for place in range(len(whole)):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError):
            read_snapshot(str(path))
        path.write_bytes(whole[:place] + chance.randbytes(1) + whole[place + 1 :])
        try:
            assert read_snapshot(str(path)) == snapshot
        except InputError as error:
            assert "b.zip" in str(error)


def oversized(folder):
    zeros = bytes(manifest.LARGEST_SNAPSHOT + 1)
    return zipped(folder / "b.zip", members() | {"snapshot.json": zeros})


def understated(folder):
    with zipfile.ZipFile(folder / "b.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("manifest.json", bytes(50 << 20))
        archive.filelist[0].file_size = 100
    return str(folder / "b.zip")


def overstated(folder):
    with zipfile.ZipFile(folder / "b.zip", "w") as archive:
        archive.writestr("manifest.json", b"")
        archive.filelist[0].file_size = 1 << 40
    return str(folder / "b.zip")


def crowded(folder):
    return zipped(folder / "b.zip", {f"{number:01000}": b"" for number in range(2000)})


def other_method(folder):
    return zipped(folder / "b.zip", members(), zipfile.ZIP_BZIP2)


def all_brackets(folder):
    (folder / "r.json").write_text("[" + "{}," * 1_100_000 + "0]")
    return str(folder / "r.json")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (oversized, "snapshot.json is over 32 MB"),
        (understated, "damaged"),
        (overstated, "over 1 GB unpacked"),
        (crowded, "more files"),
        (other_method, "another method"),
        (all_brackets, "more parts"),
    ],
)
def test_too_much_is_refused_in_bounded_memory(tmp_path, make, message):
    path = make(tmp_path)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_snapshot(path)
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


def test_a_file_that_appeared_meanwhile_is_spared(tmp_path):
    (tmp_path / "b.zip").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        write_bundle(str(tmp_path / "b.zip"), SMALL, {}, redacted=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failure_halfway_leaves_nothing(tmp_path):
    with pytest.raises(InputError, match="gone cannot be read"):
        write_bundle(str(tmp_path / "b.zip"), SMALL, {"m": str(tmp_path / "gone")}, redacted=True)
    assert os.listdir(tmp_path) == []


def test_a_model_that_is_too_large_is_refused_beforehand(tmp_path):
    with open(tmp_path / "m.onnx", "wb") as sparse:
        sparse.truncate(manifest.LARGEST_BUNDLE + 1)
    with pytest.raises(InputError, match="--shrink"):
        check_attachments([str(tmp_path / "m.onnx")])
