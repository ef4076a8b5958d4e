"""What the recipes under Wine must show beyond their first finding, and that the fixes work."""

import ntpath

import pytest

from fixtures.cases import Case, all_recipes
from fixtures.pe import write_pe
from fixtures.recipes.windows_python import CURRENT, python_without_site
from fixtures.tools import FixtureError
from fixtures.windows_apps import application, capi, old_cpp_library, ort_program
from fixtures.wine import doctor_python, dos, own_prefix, put, system32, wine, wine_case
from fixtures.wine32 import wow64_prefix, x86_python
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from tests.support.spelt_fixes import library_path_fix

pytestmark = pytest.mark.full

AWKWARD = "Zoë's app & co (x86)"


def text_of(finding):
    return "\n".join([finding["summary"], *finding["evidence"]])


def in_cmd(folder, *lines, **options):
    script = folder / "fix.bat"
    script.write_text("\n".join(["@echo off", *lines, ""]), encoding="cp437", newline="\r\n")
    return wine("cmd", "/c", dos(script), **options)


def test_the_cpu_wheel_works_and_system32s_ort_plays_no_part(diagnosed):
    outcome = diagnosed("windows-cpu")
    assert (outcome.provider("cpu")["status"], outcome.findings) == ("works", [])
    loaded = outcome.json["snapshot"]["runs"][0]["child"]["trace"]["loaded"]
    assert "onnxruntime.dll" not in [ntpath.basename(path).lower() for path in loaded]


def test_every_missing_cuda_dll_is_named(diagnosed):
    outcome = diagnosed("windows-gpu-alone")
    # ORT catches a C++ exception here, which must go as it does with no debugger.
    assert outcome.provider("cuda")["status"] == "fallback"
    for name in ("cublas64_13.dll", "cublasLt64_13.dll", "cudnn64_9.dll"):
        assert name in text_of(outcome.finding("library-missing"))
    assert [f["code"] for f in outcome.alarms] == ["library-missing", "driver-missing"]


def test_the_fixes_for_cublas_off_the_path_were_tried(diagnosed):
    finding = diagnosed("windows-cublas-off-path").finding("library-off-path")
    assert [fix["tried"] for fix in finding["fixes"]] == [None, "helped", "helped"]  # first: no GPU
    assert finding["fixes"][2]["command"].startswith("$env:PATH = ")


@pytest.mark.parametrize(("name", "status"), [("qt-first", "crash"), ("qt-first-1.21", "error")])
def test_the_fault_is_traced_to_qts_msvcp140(diagnosed, name, status):
    outcome = diagnosed(f"windows-{name}")
    finding = outcome.finding("msvc-runtime-too-old")
    assert (outcome.provider("cpu")["status"], outcome.codes) == (status, [finding["code"]])
    assert r"pyqt5\qt5\bin\msvcp140.dll" in text_of(finding).lower()
    assert "(0xc0000005) at msvcp140.dll+0x12ea0" in text_of(finding).lower()
    assert (finding["confidence"], finding["fixes"][0]["tried"]) == ("proven", "worked")


def test_the_old_runtime_was_really_loaded_where_it_does_no_harm(diagnosed):
    outcome = diagnosed("windows-qt-first-1.20")
    loaded = outcome.json["snapshot"]["runs"][0]["child"]["trace"]["loaded"]
    assert any(path.lower().endswith(r"qt5\bin\msvcp140.dll") for path in loaded)
    assert outcome.findings == []


@pytest.mark.parametrize("name", ["windows-directml", "windows-directml-1.20"])
def test_directml_never_works_and_the_missing_part_is_named(diagnosed, name):
    outcome = diagnosed(name)
    assert outcome.provider("dml")["status"] in ("fallback", "error")
    assert "dxcore.dll" in outcome.findings[0]["summary"]


def test_a_division_by_zero_is_reported_by_its_code_and_its_node(diagnosed):
    summary = diagnosed("windows-divide-by-zero").finding("model-node-fails")["summary"]
    assert "Div node 'share'" in summary
    assert "STATUS_INTEGER_DIVIDE_BY_ZERO (0xC0000094)" in summary


def test_a_32_bit_program_is_watched_and_its_dlls_are_said_to_be_only_read(diagnosed):
    report = diagnosed("windows-x86-program-crashes").json
    program = report["snapshot"]["program"]["processes"][0]
    assert ntpath.basename(program["crash"]["module"]) == "app.exe"
    assert "onnxruntime.dll" in map(ntpath.basename, program["libraries"])
    assert any("only read" in gap["why"] for gap in report["not_checked"])


def test_32_bit_dlls_are_probed_through_a_32_bit_python(doctor):
    program = all_recipes()["windows-x86-program-healthy"].build().arguments[0]
    case = wine_case([program, "--probe-python", x86_python()], prefix=wow64_prefix())
    outcome = doctor(case, "--format", "json")
    assert (outcome.provider("cpu")["status"], outcome.findings) == ("works", [])


def test_the_static_prediction_is_what_the_programs_do(tmp_path):
    for name, fails in (("old-runtime", True), ("old-runtime-1.20", False)):
        program = all_recipes()[f"windows-program-{name}"].build().arguments[0]
        code = in_cmd(tmp_path, f'"{dos(program)}" >nul 2>nul', "echo %errorlevel%", "exit 0")
        assert int(code) & 0xFFFFFFFF == (0xC0000005 if fails else 0)


def test_the_cmd_fix_for_an_old_runtime_was_tried_and_cures(doctor, tmp_path):
    ort = capi(CURRENT) / "onnxruntime.dll"
    program = application(tmp_path / AWKWARD, ort_program(), ort, old_cpp_library())
    outcome = doctor(wine_case([program]), "--format", "json")
    assert outcome.provider("cpu")["stage"] != "exit"
    fix = outcome.finding("msvc-runtime-too-old")["fixes"][0]
    assert fix["tried"] == "worked"
    assert "ORT 1.32.0" in in_cmd(tmp_path, fix["cmd_command"], f'"{dos(program)}"')


def test_a_mounted_drive_shows_the_shadowing_and_its_cmd_fix_cures(doctor, tmp_path):
    prefix = own_prefix(tmp_path)
    drive, run_it = prefix / "drive_c", (r"set PATH=C:\ort", rf'"C:\{AWKWARD}\app.exe"')
    put(capi("onnxruntime==1.20.1") / "onnxruntime.dll", system32(prefix) / "onnxruntime.dll")
    application(drive / AWKWARD, ort_program(api=32))
    application(drive / "ort", capi(CURRENT) / "onnxruntime.dll")
    case = Case(["--root", drive, f"/{AWKWARD}/APP.EXE", "--env", r"PATH=C:\ORT"])
    with pytest.raises(FixtureError, match=r"ORT 1\.20\.1"):
        in_cmd(tmp_path, *run_it, "exit /b %errorlevel%", prefix=prefix)

    fix = doctor(case, "--format", "json").finding("library-shadowed")["fixes"][0]

    assert "ORT 1.32.0" in in_cmd(tmp_path, fix["cmd_command"], *run_it, prefix=prefix)
    assert doctor(case, "--format", "json").alarms == []


def test_a_function_that_the_program_imports_is_missed_although_ort_works(doctor, tmp_path):
    wanted = "OrtSessionOptionsAppendExecutionProvider_CUDA"
    program = write_pe(tmp_path / "app.exe", imports={"onnxruntime.dll": ["OrtGetApiBase", wanted]})
    application(tmp_path, capi(CURRENT) / "onnxruntime.dll")
    outcome = doctor(wine_case([program, "--require", "cpu"]), "--format", "json")
    assert outcome.provider("cpu")["status"] == "works"
    assert wanted in outcome.finding("symbol-version-missing")["summary"]


def test_a_delay_import_that_ends_the_process_is_named(doctor, tmp_path):
    library = application(tmp_path, capi("onnxruntime-directml==1.22.0") / "onnxruntime.dll")
    outcome = doctor(wine_case([library, "--require", "cpu"]), "--format", "json")
    assert outcome.provider("cpu")["crash"]["code"] == 0xC06D007E
    assert "dxcore.dll" in outcome.finding("windows-too-old")["summary"]


def test_the_cmd_fix_for_path_holds_with_an_awkward_folder(tmp_path):
    folder = application(tmp_path / AWKWARD, capi(CURRENT) / "onnxruntime.dll").parent
    snapshot = Snapshot(TargetFacts("program", "app.exe", Platform("windows")))
    fix = library_path_fix(snapshot, [dos(folder)])
    assert "ORT 1.32.0" in in_cmd(tmp_path, fix.cmd_command, dos(ort_program()))


def test_run_sees_through_a_batch_file_to_the_path_that_it_sets(doctor, tmp_path):
    folder = application(tmp_path / "ort", capi(CURRENT) / "onnxruntime.dll").parent
    lines = [f"@set PATH={dos(folder)}", "@echo %*", f"@{dos(ort_program())}"]
    (tmp_path / "start.bat").write_text("\r\n".join(lines))
    options = ["--format", "json", "-o", "report.json"]
    case = wine_case(["--", "start", "a&b", "c d"], subcommand="run", cwd=tmp_path)
    outcome = doctor(case, *options)
    assert (outcome.exit_code, outcome.stdout) == (0, '"a&b" "c d"\nORT 1.32.0\n'), str(outcome)
    report = doctor("report", tmp_path / "report.json", "--format", "json")
    assert (report.json["verdict"], report.provider("cpu")["status"]) == ("pass", "works")


def test_a_python_of_another_bitness_is_found_as_the_launcher_finds_it(tmp_path):
    prefix = own_prefix(tmp_path)
    lines = []
    for tag, version in (("3.7-32", "3.7.9150.1013"), ("3.9-32", "3.9.13150.1013")):
        home = write_pe(tmp_path / tag / "python.exe", "x86", version=version).parent
        key = rf"HKCU\Software\Python\PythonCore\{tag}\InstallPath"
        lines.append(f'reg add {key} /ve /d "{dos(home)}" /f >nul')
    ask = "from ortdoctor.collect.windows.matching_python import matching_python as m"
    ask += "; print(m('x86', None)); print(m('aarch64', None))"
    answers = in_cmd(tmp_path, *lines, f'{dos(doctor_python())} -c "{ask}"', prefix=prefix)
    assert answers.split() == [dos(tmp_path / "3.9-32" / "python.exe"), "None"]


def test_an_unwatched_script_may_put_ort_on_its_own_path(doctor, tmp_path):
    code = "import sys; sys.path.append(sys.prefix + '/Lib/site-packages'); import onnxruntime"
    case = wine_case(["--", python_without_site(), "-c", code], subcommand="run", cwd=tmp_path)
    assert doctor(case, "--format", "json", "-o", "report.json").exit_code == 0
    assert doctor("report", tmp_path / "report.json", "--format", "json").alarms == []
