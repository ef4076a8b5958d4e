"""Wheels of other makers' providers, as they are published."""

import pytest

from fixtures.tools import only, replace_file
from fixtures.wine import shared_ort_venv, windows_venv, wine_case

pytestmark = pytest.mark.full


def test_dlls_that_were_signed_after_their_record_are_not_damaged(doctor, tmp_path):
    python = windows_venv(tmp_path / "venv", "onnxruntime-trt-rtx==1.23.2")
    case = wine_case([python, "--static", "--format=json"])
    assert "files-damaged" not in doctor(case).codes

    dll = only(tmp_path, "venv/**/onnxruntime_providers_shared.dll")
    replace_file(dll, dll.read_bytes() + bytes(8))
    assert "files-damaged" in doctor(case).codes


def test_openvino_is_offered_the_function_that_its_wheel_has(doctor):
    python = shared_ort_venv("onnxruntime-openvino==1.24.1", "openvino==2025.4.1")
    outcome = doctor(wine_case([python, "--no-trials", "--format=json"]))
    first = outcome.finding("library-off-path")["fixes"][0]
    module, function = first["code"].splitlines()[0].split()[1::2]
    source = only(python.parents[1], f"Lib/site-packages/{module.replace('.', '/')}.py")
    assert f"def {function}()" in source.read_text()
