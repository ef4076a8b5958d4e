"""The model against Microsoft's documentation, above all where Wine cannot be the judge."""

import pytest

from fixtures.pe import write_pe
from fixtures.wine import shared_prefix, windows_wheels
from ortdoctor.system.files import Files
from ortdoctor.system.loader.links import failed
from ortdoctor.system.windows.loader.files import DriveFiles, files_for
from ortdoctor.system.windows.loader.model import WindowsProcess
from ortdoctor.system.windows.loader.search import Load, SearchSettings


@pytest.fixture
def drive(tmp_path):
    write_pe(tmp_path / "Windows/System32/kernel32.dll")
    write_pe(tmp_path / "Windows/SysWOW64/kernel32.dll", "x86")
    write_pe(tmp_path / "App/app.exe")
    return tmp_path


def start(drive, path=r"C:\Path", **settings):
    process = WindowsProcess(files_for(str(drive)), r"C:\App\app.exe", {"PATH": path}, r"C:\Work")
    process.settings = SearchSettings(**settings)
    return process


def start_without_drive(program):
    return WindowsProcess(Files(), str(program), {"PATH": "/usr/bin:/bin"}, None)


def link_to(name, closure):
    return next(link for link in closure.links if link.name.lower() == name)


def candidates(link):
    return [
        place.path.removeprefix("C:/").rpartition("/")[0] for place in (link.chosen, *link.shadowed)
    ]


SYSTEM = ["Windows/System32", "Windows/System", "Windows"]


@pytest.mark.parametrize(
    ("flags", "settings", "order"),
    [
        (0, {}, ["App", *SYSTEM, "Work", "Path"]),
        (0, {"added_folders": (r"C:\Added",)}, ["App", *SYSTEM, "Work", "Path"]),
        (0, {"dll_directory": ""}, ["App", *SYSTEM, "Path"]),
        (0x8, {}, ["Own", *SYSTEM, "Work", "Path"]),
        (0x8, {"dll_directory": r"C:\Added"}, ["Own", "Added", *SYSTEM, "Path"]),
        (0x1100, {"added_folders": (r"C:\Added",)}, ["Own", "App", "Added", SYSTEM[0]]),
    ],
)
def test_the_documented_orders(drive, flags, settings, order):
    for folder in ("App", "Own", "Added", "Work", "Path", *SYSTEM):
        write_pe(drive / folder / "dep.dll")
    write_pe(drive / "Own/lib.dll", imports=["DEP.DLL"])
    closure = start(drive, **settings).load(r"C:\Own\LIB.dll", "app", Load(flags))
    assert candidates(link_to("dep.dll", closure)) == order


def test_a_known_dll_beats_a_copy_beside_the_program(drive):
    for name in ("ole32.dll", "version.dll"):
        write_pe(drive / "App" / name)
        write_pe(drive / "Windows/System32" / name)
    write_pe(drive / "App/app.exe", imports=["ole32.dll", "version.dll"])
    program = start(drive).program
    assert candidates(link_to("ole32.dll", program)) == [SYSTEM[0], "App"]
    assert candidates(link_to("version.dll", program)) == ["App", SYSTEM[0]]


def test_a_32_bit_program_gets_syswow64_wherever_system32_is_meant(drive):
    write_pe(drive / "App/app.exe", "x86", ["one.dll", "two.dll"])
    for name in ("one.dll", "Extra/two.dll"):
        write_pe(drive / "Windows/System32" / name)
        write_pe(drive / "Windows/SysWOW64" / name, "x86")
    one, two = start(drive, path=r"c:\windows\system32\Extra").program.links
    assert (candidates(one), one.skipped) == (["Windows/SysWOW64"], ())
    assert candidates(two) == ["Windows/SysWOW64/Extra"]


def test_a_dll_of_another_machine_is_passed_over_and_remembered(drive):
    write_pe(drive / "App/app.exe", imports=["one.dll", "two.dll"])
    write_pe(drive / "App/one.dll", "x86")
    write_pe(drive / "App/two.dll", "aarch64")
    write_pe(drive / "Path/one.dll")
    one, two = start(drive).program.links
    assert (one.chosen.rule, one.skipped[0].path) == ("PATH", "C:/App/one.dll")
    assert (two.state, two.skipped[0].path) == ("missing", "C:/App/two.dll")


@pytest.mark.parametrize(
    ("program", "dll", "state"),
    [
        ("x86-64", "arm64x", "found"),
        ("aarch64", "arm64x", "found"),
        ("x86", "arm64x", "missing"),
        ("x86-64", "aarch64", "missing"),
    ],
)
def test_an_arm64x_dll_serves_both_kinds_of_64_bit_process(drive, program, dll, state):
    write_pe(drive / "App/app.exe", program, ["dep.dll"])
    write_pe(drive / "App/dep.dll", dll)
    closure = start(drive).program
    assert closure.links[0].state == state
    assert (closure.binaries["C:/App/dep.dll"].machine == program) == (state == "found")


def test_what_only_a_manifest_leads_to_is_not_called_missing(drive):
    write_pe(drive / "App/app.exe", imports=["MSVCR90.dll", "own.dll", "stray.dll", "MSVCR100.dll"])
    write_pe(drive / "App/app.shared/own.dll")
    (drive / "App/app.shared/app.shared.manifest").touch()
    write_pe(drive / "App/other/stray.dll")
    states = [link.state for link in start(drive).program.links]
    assert states == ["not-checked", "not-checked", "missing", "missing"]


def test_a_damaged_dll_ends_the_search(drive):
    write_pe(drive / "App/app.exe", imports=["dep.dll"])
    (drive / "App/dep.dll").write_bytes(b"")
    write_pe(drive / "Path/dep.dll")
    program = start(drive).program
    assert candidates(program.links[0]) == ["App", "Path"]
    assert failed(program.links[0], program)


def test_what_is_loaded_wins_but_not_after_a_failed_load_or_in_a_twin(drive):
    write_pe(drive / "Qt/dep.dll")
    write_pe(drive / "Qt/good.dll", imports=["dep.dll"])
    write_pe(drive / "Qt/bad.dll", imports=["dep.dll", "absent.dll"])
    write_pe(drive / "App/dep.dll")
    process = start(drive)
    process.open(r"C:\Qt\bad.dll", "app")
    before = process.copy()
    process.open(r"C:\Qt\good.dll", "app")
    assert candidates(before.open("dep", "app").links[0]) == ["App"]
    assert candidates(process.open("dep", "app").links[0]) == ["Qt", "App"]


def test_a_delay_import_is_not_sought_beside_its_importer(drive):
    write_pe(drive / "Own/lib.dll", delay=["late.dll"])
    write_pe(drive / "Own/late.dll")
    write_pe(drive / "Path/late.dll", imports=["lib.dll", "deep.dll"], delay=["late.dll"])
    closure = start(drive).open(r"C:\Own\lib.dll", "app")
    assert candidates(link_to("late.dll", closure)) == ["Path"]
    deep = link_to("deep.dll", closure)
    assert (deep.kind, deep.state) == ("delay", "missing")


def test_without_a_drive_system_dlls_are_not_checked(tmp_path):
    system = ["KERNEL32.dll", "MSVCP140.dll", "dxcore.dll", "api-ms-win-crt-heap-l1-1-0.dll"]
    program = write_pe(tmp_path / "app.exe", imports=[*system, "Mine.dll", "absent.dll"])
    write_pe(tmp_path / "MINE.DLL")
    links = start_without_drive(program).program.links
    assert [link.state for link in links] == ["not-checked"] * 4 + ["found", "missing"]
    assert links[4].chosen.path == str(tmp_path / "MINE.DLL")
    assert [place.path for place in links[5].searched] == [str(tmp_path)]


def test_a_drive_is_known_by_content_and_nothing_outside_it_is_read(drive, tmp_path_factory):
    outside = write_pe(tmp_path_factory.mktemp("outside") / "secret.dll")
    (drive / "App/link.dll").symlink_to(outside)
    files = files_for(str(drive))
    assert not isinstance(files_for(str(outside.parent)), DriveFiles)
    assert files.realpath("/APP/App.EXE") == "C:/App/app.exe"
    for path in (r"C:\App\link.dll", rf"C:\..\{outside.parent.name}\secret.dll", r"D:\App\app.exe"):
        assert not files.is_file(path)


@pytest.mark.full
def test_an_api_set_leads_to_its_host_whatever_its_last_number():
    files = files_for(str(shared_prefix() / "drive_c"))
    process = WindowsProcess(files, r"C:\windows\notepad.exe", {}, None)
    known = process.load("API-MS-WIN-CRT-HEAP-L1-1-9.dll", "app").links[0]
    assert (known.chosen.path, known.chosen.rule) == (
        "C:/windows/system32/ucrtbase.dll",
        "API set",
    )
    assert process.load("api-ms-win-future-l1-1-0.dll", "app").links[0].state == "missing"


@pytest.mark.full
@pytest.mark.parametrize(("version", "state"), [("1.20.1", "not-checked"), ("1.24.4", "found")])
def test_only_newer_builds_look_for_directml_beside_themselves(tmp_path, version, state):
    capi = windows_wheels(f"onnxruntime-directml=={version}") / "onnxruntime" / "capi"
    process = start_without_drive(write_pe(tmp_path / "app.exe"))
    assert (
        link_to("directml.dll", process.open(str(capi / "onnxruntime.dll"), "app")).state == state
    )


@pytest.mark.parametrize(("name", "breaks"), [("zlib1.dll", True), ("unused.dll", False)])
def test_a_damaged_namesake_counts_if_a_part_of_windows_imports_it(drive, name, breaks):
    write_pe(drive / "App/app.exe", imports=["dbghelp.dll"])
    write_pe(drive / "Windows/System32/dbghelp.dll", imports=["zlib1.dll", "optional.dll"])
    write_pe(drive / "Windows/System32" / name)
    (drive / "App" / name).write_bytes(b"")
    program = start(drive).program
    assert [link.name for link in program.links if failed(link, program)] == [name] * breaks
