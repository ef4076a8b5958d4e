"""Images that umoci built give the findings of the roots that umoci unpacks from them."""

import json
import os
import shutil
import tarfile

import pytest

from fixtures.images import sample_layout, skopeo_copy, unpack
from fixtures.tools import run

pytestmark = [pytest.mark.wheels, pytest.mark.full]

JSON = ("--format", "json")


def essence(outcome):
    return [(each["code"], each["severity"], each["about"]) for each in outcome.findings]


@pytest.mark.parametrize(
    ("tag", "codes", "blame"),
    [
        ("healthy", [], None),
        ("slimmed", ["library-missing"], "layer 4 of 4 removed libstdc++.so.6: RUN apt-get purge"),
        ("cut", ["files-damaged"], "layer 4 of 4 brought onnxruntime_pybind11_state"),
    ],
)
def test_an_image_is_diagnosed_as_its_root_is(doctor, tmp_path, tag, codes, blame):
    image = f"{sample_layout()}:{tag}"
    scratch = tmp_path / "scratch"
    scratch.mkdir()

    outcome = doctor("check", image, *JSON, env={"TMPDIR": scratch})
    of_root = doctor("check", "--root", unpack(image, tmp_path / "root"), *JSON)

    assert (outcome.codes, outcome.exit_code) == (codes, len(codes)), str(outcome)
    assert essence(outcome) == essence(of_root)
    assert outcome.json["scope"] == "static"
    assert outcome.json["snapshot"]["target"]["path"] == "/opt/venv"
    assert str(scratch) not in outcome.stdout and os.listdir(scratch) == []
    assert "hunter2" not in outcome.stdout
    if blame:
        assert any(line.startswith(blame) for line in outcome.findings[0]["evidence"])


@pytest.mark.parametrize(
    ("tag", "target", "codes"),
    [
        ("shadowed", "/opt/venv", ["package-shadowed"]),
        ("not-activated", "/usr/bin/python", ["ort-not-installed"]),
        ("activated", "/opt/venv", []),
        ("no-command", "/opt/venv", []),
        ("native", "/srv/server", []),
        ("native-script", "/srv/server", []),
        ("native-astray", "/srv/server", ["library-off-path"]),
    ],
)
def test_the_images_settings_choose_the_target_and_its_variables(doctor, tag, target, codes):
    outcome = doctor("check", f"{sample_layout()}:{tag}", *JSON)

    assert (outcome.json["snapshot"]["target"]["path"], outcome.codes) == (target, codes)
    if tag == "not-activated":
        assert "/opt/venv" in outcome.findings[0]["evidence"][0]


@pytest.mark.parametrize("form", ["docker save", "gzip", "oci tar", "zstd", "docker export"])
def test_every_form_of_an_image_is_read(doctor, tmp_path, form):
    image, saved = f"{sample_layout()}:slimmed", tmp_path / "saved"
    if form == "oci tar":
        skopeo_copy(f"oci:{image}", f"oci-archive:{saved}")
    elif form == "zstd":
        skopeo_copy(f"oci:{image}", f"oci:{saved}", "--dest-compress-format=zstd")
        assert any(x.read_bytes()[:4] == b"\x28\xb5\x2f\xfd" for x in saved.glob("blobs/*/*"))
    elif form == "docker export":
        run("tar", "-cf", saved, "-C", unpack(image, tmp_path / "root"), ".")
    else:
        skopeo_copy(f"oci:{image}", f"docker-archive:{saved}:app:1")
    if form == "gzip":
        run("gzip", "-1", saved)
        saved = tmp_path / "saved.gz"

    assert doctor("check", saved, *JSON).codes == ["library-missing"]


def test_a_changed_byte_in_a_saved_layer_is_noticed(doctor, tmp_path):
    saved = tmp_path / "saved.tar"
    skopeo_copy(f"oci:{sample_layout()}:base", f"docker-archive:{saved}:app:1")
    with tarfile.open(saved) as tar:
        layer = max(tar, key=lambda each: each.size)
    with saved.open("r+b") as file:
        file.seek(layer.offset_data + layer.size // 2)
        file.write(b"changed")

    outcome = doctor("check", saved)

    assert outcome.exit_code == 2 and "layer 1 does not match its digest" in outcome.stderr


def test_a_path_in_an_image_and_a_saved_report_of_it(doctor, tmp_path):
    image = f"{sample_layout()}:native-astray"
    options = ("--env", "LD_LIBRARY_PATH=/srv/lib", "-o", "report.json")

    assert doctor("check", "--root", image, "/srv/server", *JSON, *options).exit_code == 0
    assert json.loads((tmp_path / "report.json").read_text())["snapshot"]["image"]["layers"]
    assert "image native-astray, linux/amd64, 3 layers" in doctor("report", "report.json").stdout


def test_a_root_needs_no_flag(doctor, tmp_path):
    root = unpack(f"{sample_layout()}:healthy", tmp_path / "root")
    assert doctor("check", root, *JSON).json["snapshot"]["target"]["path"] == "/opt/venv"
    shutil.rmtree(root / "opt")
    assert doctor("check", root, *JSON).codes == ["ort-not-installed"]
