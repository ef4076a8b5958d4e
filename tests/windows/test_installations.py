"""How Pythons and NVIDIA's libraries are laid out on Windows, with small PE files."""

import struct

import pytest

from fixtures.pe import write_pe
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.facts.catalog.cuda import late_parts
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.target import Request
from ortdoctor.output.bundle.diff import compare
from ortdoctor.system.binaries.windows_alias import target_in

FAMILY = "PythonSoftwareFoundation.Python.3.11_qbz5n2kfra8p0"
STORE = "Program Files/WindowsApps/" + FAMILY.replace("_", "_3.11.2544.0_x64__")
STORE_SITE = f"Users/a/Local/Packages/{FAMILY}/LocalCache/local-packages/Python311/site-packages"
CUDNN = ["cudnn64_9.dll", *late_parts("cudnn64_9.dll", ["cudnn_engines_tensor_ir64_9.dll"])]
PRELOADED = [name for name in CUDNN if "cudnn_cnn" not in name]


@pytest.fixture
def drive(tmp_path):
    for name in ("kernel32.dll", "nvcuda.dll"):
        write_pe(tmp_path / "Windows/System32" / name)
    return tmp_path


def write_python(home, site=None, extension_needs=(), provider_needs=(), preloads=PRELOADED):
    write_pe(home / "python.exe", imports=["python311.dll"])
    write_dlls(home, "python311.dll")
    site = site or home / "Lib/site-packages"
    capi = site / "onnxruntime/capi"
    write_pe(capi / "onnxruntime_pybind11_state.pyd", imports=extension_needs)
    (capi.parent / "__init__.py").write_text(f'__version__ = "1.22.0"\nnames = {preloads}')
    (capi / "build_and_package_info.py").write_text("cuda_version = '12.2'")
    if provider_needs:
        write_pe(capi / "onnxruntime_providers_shared.dll")
        write_pe(capi / "onnxruntime_providers_cuda.dll", imports=provider_needs)
    return site


def write_dlls(folder, *names):
    for name in names:
        write_pe(folder / name, exports=["function"])


def write_wheel_record(site, name, version):
    (site / f"{name}-{version}.dist-info").mkdir()
    metadata = f"Name: {name}\nVersion: {version}\n"
    (site / f"{name}-{version}.dist-info/METADATA").write_text(metadata)


def check(target, drive=None, preload=(), **variables):
    request = Request(scope="static", preload=preload)
    return diagnose(take_snapshot(Settings(target, request, drive and str(drive), variables)))


def errors(*arguments, **options):
    report = check(*arguments, **options)
    assert not any(gap.required for gap in report.not_checked)
    return [finding for finding in report.findings if finding.severity == "error"]


@pytest.mark.parametrize("is_conda", [True, False])
def test_only_condas_python_finds_an_extensions_dlls_in_library_bin(drive, is_conda):
    write_python(drive / "Py", extension_needs=["protobuf.dll"])
    write_dlls(drive / "Py/Library/bin", "protobuf.dll")
    (drive / "Py" / ("conda-meta" if is_conda else "other")).mkdir()
    assert [f.code for f in errors("/Py", drive)] == ["library-missing"] * (not is_conda)


@pytest.mark.parametrize(("home", "site"), [("Py", None), (STORE, STORE_SITE)])
def test_only_the_stores_python_does_not_search_path(drive, home, site):
    write_python(drive / home, site and drive / site, provider_needs=["cublas64_12.dll"])
    write_dlls(drive / "CUDA/bin", "cublas64_12.dll")
    variables = {"PATH": r"C:\CUDA\bin", "APPDATA": "C:/none", "LOCALAPPDATA": "C:/Users/a/Local"}
    found = errors(f"/{home}", drive, **variables)
    assert [finding.code for finding in found] == ["library-off-path"] * (home == STORE)
    for finding in found:
        assert finding.fixes[0].code.endswith(r"os.add_dll_directory('C:\\CUDA\\bin')")
        assert not any(fix.command for fix in finding.fixes)


def alias(target, tag=0x8000001B):
    texts = f"{FAMILY}\0{FAMILY}!Python\0{target}\0" + "0\0"
    return struct.pack("<IHHI", tag, 4 + 2 * len(texts), 0, 3) + texts.encode("utf-16-le")


def test_an_alias_names_its_program_unless_it_only_opens_the_store():
    assert target_in(alias(r"C:\Zoë\python3.11.exe")) == r"C:\Zoë\python3.11.exe"
    for data in (alias(r"C:\a\AppInstallerPythonRedirector.exe"), alias("a", 0xA000000C), b""):
        with pytest.raises(OSError, match=r"only opens|cannot be read"):
            target_in(data)


@pytest.mark.parametrize("folder", ["nvidia/cudnn/bin", "torch/lib"])
@pytest.mark.parametrize("left_out", [None, "cudnn_engines_tensor_ir64_9.dll"])
def test_preload_dlls_serves_if_it_knows_every_part_that_a_model_reaches(drive, folder, left_out):
    known = [name for name in PRELOADED if name != left_out]
    site = write_python(drive / "Py", provider_needs=["cudnn64_9.dll"], preloads=known)
    write_dlls(site / folder, *CUDNN)
    write_wheel_record(site, "torch", "2.7.0+cu126" if "torch" in folder else "2.7.0+cpu")
    found = errors("/Py", drive, preload=("ort",))
    assert [f.evidence[0].split()[0] for f in found] == [left_out] * bool(left_out)


def test_a_seldom_used_part_of_cudnn_is_still_missed_if_it_is_gone(drive):
    write_python(drive / "Py", provider_needs=["cudnn64_9.dll"])
    write_dlls(drive / "cudnn", *PRELOADED)
    (finding,) = errors("/Py", drive, PATH=r"C:\cudnn")
    assert "cudnn_cnn64_9.dll" in finding.evidence[0]


def test_of_the_installers_cudnn_folders_the_one_for_this_cuda_is_offered(drive):
    write_python(drive / "Py", provider_needs=["cudnn64_9.dll"])
    for cuda in ("11.8", "12.9", "13.0/x64"):
        write_dlls(drive / "Program Files/NVIDIA/CUDNN/v9.8/bin" / cuda, *CUDNN)
    (finding,) = errors("/Py", drive)
    wanted = r'set "PATH=C:\Program Files\NVIDIA\CUDNN\v9.8\bin\12.9;%PATH%"'
    assert finding.fixes[0].cmd_command == wanted


def test_nvidias_wheels_are_seen_in_a_windows_environment_with_no_drive(tmp_path):
    site = write_python(tmp_path, provider_needs=["cublas64_12.dll"])
    write_dlls(site / "nvidia/cublas/bin", "cublas64_12.dll")
    assert [finding.code for finding in errors(str(tmp_path))] == ["library-off-path"]


@pytest.mark.parametrize("ships", [True, False])
def test_a_program_that_ships_ort_is_not_taken_to_open_windows_own(drive, ships):
    program = write_pe(drive / "App/app.exe", exports=["OrtGetApiBase", "onnxruntime.dll"])
    for folder in ("Windows/System32", *["App/lib"] * ships):
        write_pe(drive / folder / "onnxruntime.dll", exports=["OrtGetApiBase"])
    snapshot = take_snapshot(Settings(f"/App/{program.name}", Request(scope="static"), str(drive)))
    folder = "App/lib" if ships else "Windows/System32"
    assert snapshot.runtime.binary == f"C:/{folder}/onnxruntime.dll"


@pytest.mark.parametrize(
    ("gone", "path", "change"),
    [
        (None, "", "variable PATH"),
        ("CUDA/cublas64_12.dll", r"C:\CUDA", "library cublas64_12.dll"),
        ("Windows/System32/dxcore.dll", r"C:\CUDA", "library dxcore.dll"),
    ],
)
def test_diff_puts_what_breaks_a_gpu_install_before_an_update_of_windows(drive, gone, path, change):
    """Under Wine no GPU install is healthy, so the real ones have nothing to be compared with."""
    needs = ["kernel32.dll", "dxgi.dll", "dxcore.dll"]
    write_python(drive / "Py", extension_needs=needs, provider_needs=["cublas64_12.dll"])
    write_dlls(drive / "Windows/System32", *needs)
    write_dlls(drive / "CUDA", "cublas64_12.dll")
    good = check("/Py", drive, PATH=r"C:\CUDA")
    write_pe(drive / "Windows/System32/dxgi.dll", exports=["function"], version="10.0.26100.1")
    if gone:
        (drive / gone).unlink()
    differences = compare(good, check("/Py", drive, PATH=path)).differences
    names = [f"{each.area} {each.name}" for each in differences]
    assert (good.findings, names[0]) == ((), change)
    assert "library dxgi.dll" not in names


@pytest.mark.parametrize(
    ("lines", "site", "expected"),
    [
        ("#import site", "Lib/site-packages", ["package-off-path"]),
        ("import site", "Lib/site-packages", []),
        ("Lib\\site-packages", "Lib/site-packages", []),
        ("import site", "../packages", ["package-off-path"]),
        ("..\\packages", "../packages", []),
    ],
)
def test_an_embedded_python_searches_only_what_its_file_lists(tmp_path, lines, site, expected):
    write_python(tmp_path / "python", (tmp_path / "python" / site).resolve())
    (tmp_path / "python/python311._pth").write_text(f"python311.zip\r\n.\r\n{lines}\r\n")
    report = check(str(tmp_path / "python/python.exe"), PYTHONPATH=str(tmp_path / "packages"))
    assert [each.code for each in report.findings if each.severity == "error"] == expected
