"""`diff` of a healthy Windows install and each broken copy puts the breaking change first."""

from dataclasses import replace

import pytest

from fixtures.cases import Case, all_recipes
from fixtures.pe import write_pe
from fixtures.recipes.windows_programs import DIRECTML_BUILD, ort
from fixtures.windows_apps import X86_ORT, application, capi, ort_program
from fixtures.wine import conda_python, shared_prefix
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.output.bundle.diff import compare
from ortdoctor.output.saved_reports import parse_snapshot

pytestmark = pytest.mark.full


def new_runtime(folder):
    files = ort_program(), ort(), conda_python() / "msvcp140.dll"
    return Case([application(folder, *files), "--static"])


def own_directml(folder):
    files = ort_program(), ort(DIRECTML_BUILD), capi(DIRECTML_BUILD) / "DirectML.dll"
    return Case([application(folder, *files), "--static"])


def x86_directml(folder):
    imports = {"helper.dll": ["help"], "onnxruntime.dll": ["OrtGetApiBase"]}
    write_pe(folder / "helper.dll", "x86", exports=["help"], delay={"DirectML.dll": [2]})
    write_pe(folder / "DirectML.dll", "x86", version="1.15.4.0")
    application(folder, ort(X86_ORT, 32))
    return Case([write_pe(folder / "app.exe", "x86", imports), "--static"])


def ort_on_path_only(folder):
    broken = all_recipes()["windows-system32-ort"].build()
    return replace(broken, env={**broken.env, "WINEPREFIX": shared_prefix()})


@pytest.mark.parametrize(
    ("good", "bad", "change"),
    [
        (new_runtime, "program-old-runtime", "library msvcp140.dll"),
        ("program-old-runtime-1.20", "program-old-runtime", "library onnxruntime.dll"),
        (own_directml, "program-old-directml", "library directml.dll"),
        ("x86-program-healthy", "x86-program", "file ORT is built for"),
        (x86_directml, "x86-program-directml", "library directml.dll"),
        (ort_on_path_only, "system32-ort", "library onnxruntime.dll"),
        ("embedded", "embedded-no-site", "package onnxruntime"),
        ("embedded", "embedded-script", "package onnxruntime"),
        ("plugin", "plugin-stranded", "file failed load of ORT"),
        ("qt-first-1.20", "qt-first", "package onnxruntime"),
        ("qt-first-1.20", "qt-first-1.21", "package onnxruntime"),
        ("qt-first-1.20", "divide-by-zero", "model"),
    ],
)
def test_the_breaking_change_comes_first(good, bad, change, doctor, diagnosed, tmp_path):
    if isinstance(good, str):
        healthy = diagnosed(f"windows-{good}")
    else:
        healthy = doctor(good(tmp_path), "--format", "json")
    assert healthy.alarms == []
    outcomes = healthy, diagnosed(f"windows-{bad}")
    reports = (diagnose(parse_snapshot(each.stdout.encode(), bad)) for each in outcomes)
    differences = [f"{each.area} {each.name}" for each in compare(*reports).differences]
    assert differences[0].startswith(change), differences
