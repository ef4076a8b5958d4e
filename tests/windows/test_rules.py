"""Each Windows rule where it fires and where it must not, on small PE files in a drive."""

from dataclasses import replace

import pytest

from fixtures.pe import write_pe
from fixtures.recipes.windows_python import CURRENT, OLD_QT
from fixtures.wine import shared_ort_venv, wine_case
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.facts.catalog.windows_versions import DML
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.codec import decode
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Request
from ortdoctor.facts.snapshot.windows import Adapter, DirectX
from ortdoctor.output.sections.windows import windows_lines

SYSTEM32 = "Windows/System32"
MUTEX = ["_Mtx_lock", "_Mtx_init_in_situ"]
DIRECTML_EXPORTS = ["DMLCreateDevice", "DMLCreateDevice1"]


@pytest.fixture
def drive(tmp_path):
    write_pe(tmp_path / SYSTEM32 / "kernel32.dll", exports=["Sleep"], version="10.0.10240.1")
    write_pe(tmp_path / "App/app.exe", imports={"onnxruntime.dll": ["OrtGetApiBase"]})
    return tmp_path


def write_ort(folder, version="1.20.24.1119", **links):
    exports = ["OrtGetApiBase"]
    exports += ["OrtSessionOptionsAppendExecutionProvider_DML"] * ("delay" in links)
    write_pe(folder / "onnxruntime.dll", exports=exports, version=version, **links)


def check(drive):
    request, variables = Request(scope="static"), {"PATH": r"C:\Path"}
    return diagnose(take_snapshot(Settings("/App/app.exe", request, str(drive), variables)))


def found(report):
    return [(finding.severity, finding.code) for finding in report.findings]


@pytest.mark.parametrize(
    ("version", "imported", "fires"),
    [
        ("14.36.32532.0", MUTEX[:1], True),
        ("14.38.33135.0", MUTEX[:1], False),
        ("14.26.28720.3", MUTEX, False),
        (None, MUTEX[:1], False),
    ],
)
def test_an_old_cpp_library_in_system32(drive, version, imported, fires):
    write_ort(drive / "App", imports={"MSVCP140.dll": imported})
    write_pe(drive / SYSTEM32 / "msvcp140.dll", exports=MUTEX, version=version)
    report = check(drive)
    assert found(report) == [("error", "msvc-runtime-too-old")] * fires
    assert all("vc_redist.x64.exe" in finding.fixes[0].summary for finding in report.findings)


def test_an_old_cpp_library_that_loses_the_search_is_harmless(drive):
    write_ort(drive / "App", imports={"MSVCP140.dll": MUTEX[:1]})
    write_pe(drive / SYSTEM32 / "msvcp140.dll", exports=MUTEX, version="14.44.1.0")
    write_pe(drive / "Path/msvcp140.dll", exports=MUTEX, version="14.26.1.0")
    assert found(check(drive)) == []


def test_a_missing_cpp_library_calls_for_the_redistributable(drive):
    write_ort(drive / "App", imports=["MSVCP140.dll", "VCRUNTIME140_1.dll"])
    (finding,) = check(drive).findings
    assert finding.code == "library-missing"
    assert ["Redistributable" in fix.summary for fix in finding.fixes] == [True]


@pytest.mark.parametrize(
    ("on_path", "beside", "fires"),
    [("1.32.0.1", False, True), ("1.20.25.1", False, False), ("1.32.0.1", True, False)],
)
def test_system32s_ort_is_blamed_only_when_it_beats_a_newer_one(drive, on_path, beside, fires):
    write_ort(drive / SYSTEM32)
    write_ort(drive / "Path", on_path)
    if beside:
        write_ort(drive / "App", "1.17.0.0")
    assert found(check(drive)) == [("error", "library-shadowed")] * fires


@pytest.mark.parametrize(
    ("version", "severities"),
    [
        ("1.4.0.0", ["error"]),
        ("10.0.18362.1", ["error"]),
        ("1.8.0.0", ["warning"]),
        ("1.15.2.0", []),
    ],
)
def test_windows_own_directml(drive, version, severities):
    write_ort(drive / "Path", delay={"DirectML.dll": [2]})
    write_pe(drive / "Path/DirectML.dll", exports=DIRECTML_EXPORTS, version="1.15.2.0")
    write_pe(drive / SYSTEM32 / "DirectML.dll", exports=DIRECTML_EXPORTS, version=version)
    report = check(drive)
    assert found(report) == [(severity, "directml-too-old") for severity in severities]
    assert all("C:/Path/DirectML.dll" in finding.fixes[0].summary for finding in report.findings)


def test_an_ort_older_than_the_catalog_may_have_an_older_directml(drive):
    write_ort(drive / "App", "1.9.21.922", delay={"DirectML.dll": [1]})
    write_pe(drive / "App/DirectML.dll", version="1.5.1.0")
    assert found(check(drive)) == []


def test_a_directml_of_another_bitness_leaves_ort_with_windows_own(drive):
    write_ort(drive / "App", delay={"DirectML.dll": [2]})
    write_pe(drive / "App/DirectML.dll", "x86", version="1.15.2.0")
    write_pe(drive / SYSTEM32 / "DirectML.dll", version="1.8.0.0")
    assert found(check(drive)) == [("error", "wrong-architecture"), ("warning", "directml-too-old")]


def test_a_delay_import_that_is_never_called_may_be_missing(drive):
    write_ort(drive / "App", delay=["dxcore.dll"])
    assert found(check(drive)) == []


def test_a_delay_imported_directml_that_is_nowhere(drive):
    write_ort(drive / "App", delay={"DirectML.dll": [2]})
    (finding,) = check(drive).findings
    assert (finding.code, finding.provider) == ("library-missing", DML)


@pytest.mark.parametrize(
    ("imports", "codes"),
    [
        ({"KERNEL32.dll": ["Sleep"]}, []),
        ({"KERNEL32.dll": ["Sleep", "SetThreadDescription"]}, ["windows-too-old"]),
        ({"dxcore.dll": ["DXCoreCreateAdapterFactory"]}, ["windows-too-old"]),
        ({"dxcore.dll": ["DXCoreCreateAdapterFactory"], "absent.dll": [1]}, ["library-missing"]),
        ({"helper.dll": ["old", 1]}, []),
        ({"helper.dll": ["new"]}, ["library-shadowed"]),
        ({"helper.dll": ["newest"]}, ["symbol-version-missing"]),
    ],
)
def test_missing_functions_and_parts_of_windows(drive, imports, codes):
    write_ort(drive / "App", imports=imports)
    write_pe(drive / "App/helper.dll", exports=["old"])
    write_pe(drive / "Path/helper.dll", exports=["old", "new"])
    assert [finding.code for finding in check(drive).findings] == codes


@pytest.mark.parametrize("kind", ["imports", "delay"])
def test_a_64_bit_ort_far_below_a_32_bit_program(tmp_path, kind):
    program = write_pe(tmp_path / "app.exe", "x86", ["one.dll"])
    write_pe(tmp_path / "one.dll", "x86", exports=["function"], **{kind: ["two.dll"]})
    write_pe(tmp_path / "two.dll", "x86", ["onnxruntime.dll"], exports=["function"])
    write_ort(tmp_path)
    report = diagnose(take_snapshot(Settings(str(program), Request(scope="static"))))
    assert found(report) == [("error", "wrong-architecture")]


def test_an_x86_64_program_on_arm_can_use_system32(drive):
    write_pe(drive / SYSTEM32 / "kernel32.dll", "aarch64", exports=["Sleep"])
    write_ort(drive / "App", imports={"KERNEL32.dll": ["Sleep"]})
    report = check(drive)
    assert (report.snapshot.windows.system_folder, found(report)) == (f"C:/{SYSTEM32}", [])


GPU = Adapter("Some GPU", 0x10DE, 1, 1 << 30, driver_version="31.0.1.2", direct3d_error=0)
SOFTWARE = Adapter("Microsoft Basic Render Driver", 0x1414, 0x8C, software=True, direct3d_error=0)
OLD_GPU = replace(GPU, direct3d_error=0x887A0004)


@pytest.mark.full
@pytest.mark.parametrize(
    ("adapters", "device_id", "code", "words"),
    [
        ((SOFTWARE,), None, "no-device", "only a software adapter"),
        ((OLD_GPU, SOFTWARE), None, "no-device", "no adapter here has it"),
        ((replace(GPU, directml_error=0x887A0004),), None, "no-device", "it refuses"),
        ((GPU, SOFTWARE), "1", "devices-hidden", "device_id=1"),
        ((GPU, SOFTWARE), "0", "silent-fallback", "nothing ran"),
        (None, None, "windows-too-old", "dxcore.dll"),  # only what ORT printed is left
    ],
)
def test_adapters_that_no_machine_here_has(diagnosed, adapters, device_id, code, words):
    """The real failed run, with other adapters in place of Wine's none."""
    real = decode(Snapshot, diagnosed("windows-directml").json["snapshot"])
    options = {DML: {"device_id": device_id}} if device_id else {}
    snapshot = replace(
        real,
        request=replace(real.request, provider_options=options),
        windows=replace(real.windows, directx=DirectX(adapters=adapters)),
    )
    (finding,) = diagnose(snapshot).findings
    assert finding.code == code
    assert words in finding.summary
    assert sum("adapter " in line for line in windows_lines(snapshot)) == len(adapters or ())


@pytest.mark.full
def test_an_old_runtime_that_is_only_installed_earns_a_note(doctor):
    case = wine_case([shared_ort_venv(CURRENT, *OLD_QT), "--static"])
    (note,) = doctor(case, "--format", "json").findings
    assert (note["severity"], note["code"]) == ("note", "msvc-runtime-too-old")
    assert "--preload PyQt5.QtCore" in note["fixes"][0]["summary"]
