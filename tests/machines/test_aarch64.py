"""ORT's wheel for aarch64, on QEMU's model of a Graviton 2."""

import os
import re

import pytest

from fixtures.aarch64 import SITE, aarch64_root, emulated_python
from fixtures.models import ONE_BLAS_THREAD
from fixtures.tools import only, run, tool
from ortdoctor.system.files import Files
from ortdoctor.system.loader.start import start_process
from tests.support.elf_layouts import loaded_by

pytestmark = pytest.mark.full
VERSION = "1.32.0"


def test_the_wheel_computes(doctor, tmp_path):
    python = emulated_python(tmp_path, aarch64_root(VERSION))
    outcome = doctor("check", python, "--no-trials", "--format=json", env=ONE_BLAS_THREAD)
    assert (outcome.exit_code, outcome.alarms) == (0, []), str(outcome)
    snapshot = outcome.json["snapshot"]
    assert snapshot["runtime"]["headers"]["machine"] == "aarch64"
    assert outcome.provider("cpu")["status"] == "works"


def test_the_same_files_pass_as_an_image(doctor):
    options = ["--root", aarch64_root(VERSION), "/usr/bin/python3.11", "--format=json"]
    outcome = doctor("check", *options)
    assert (outcome.exit_code, outcome.alarms) == (0, []), str(outcome)
    assert outcome.json["snapshot"]["target"]["platform"]["machine"] == "aarch64"


def test_the_model_picks_what_the_loader_for_aarch64_does():
    root = aarch64_root(VERSION)
    extension = only(root / SITE, "onnxruntime/capi/*pybind11_state*.so")
    loader = root / "lib/aarch64-linux-gnu/ld-linux-aarch64.so.1"
    listing = run(tool("qemu-aarch64"), "-L", root, loader, "--list", extension)
    real = {path for path in re.findall(r"=> (\S+)", listing) if "ld-linux" not in path}
    start = start_process(Files(str(root)), f"/{extension.relative_to(root)}", {}, "/").program
    assert real and set(map(os.path.normpath, loaded_by(start))) == real
