import io
import random
import re

import pytest

from fixtures.pe import write_pe
from fixtures.tools import run, tool
from fixtures.wine import windows_wheels
from ortdoctor.system.binaries import read_binary
from ortdoctor.system.binaries.pe import pe_exports, pe_imports, pe_section, read_pe

IL_ONLY, NEEDS_32, PREFERS_32 = 0x1, 0x2, 0x20002


def sample(path, machine="x86-64"):
    imports = {"KERNEL32.dll": ["Sleep"], "other.dll": [7, "named"]}
    return write_pe(path, machine, imports, {"DirectML.dll": [2]}, ["b", "a"], "1.15.2.9")


@pytest.mark.parametrize(("machine", "bits"), [("x86", 32), ("x86-64", 64), ("aarch64", 64)])
def test_headers_imports_and_exports(tmp_path, machine, bits):
    path = sample(tmp_path / "sample.dll", machine)
    binary = read_binary(str(path))
    assert (binary.format, binary.machine, binary.bits, binary.damage) == (
        "pe",
        machine,
        bits,
        None,
    )
    assert (binary.needed, binary.delay_needed) == (
        ("KERNEL32.dll", "other.dll"),
        ("DirectML.dll",),
    )
    assert (binary.file_version, binary.linker_version) == ("1.15.2.9", "14.44")
    with path.open("rb") as stream:
        wanted = {"kernel32.dll": {"Sleep"}, "other.dll": {7, "named"}, "directml.dll": {2}}
        assert pe_imports(stream) == wanted
        assert pe_exports(stream) == {"a", "b", 1, 2}
        assert pe_section(stream, ".rdata") == (0x200, binary.size - 0x200)
        assert pe_section(stream, ".absent") is None


@pytest.mark.parametrize(
    ("name", "machine", "flags", "runs_as"),
    [
        ("any.exe", "x86", IL_ONLY, ("x86-64", 64)),
        ("preferred.exe", "x86", IL_ONLY | PREFERS_32, ("x86", 32)),
        ("required.exe", "x86", IL_ONLY | NEEDS_32, ("x86", 32)),
        ("mixed.exe", "x86", 0, ("x86", 32)),
        ("arm.exe", "aarch64", IL_ONLY, ("aarch64", 64)),
        ("any.dll", "x86", IL_ONLY, (None, None)),
        ("preferred.dll", "x86", IL_ONLY | PREFERS_32, (None, None)),
        ("required.dll", "x86", IL_ONLY | NEEDS_32, ("x86", 32)),
    ],
)
def test_a_dotnet_file_has_the_bitness_that_it_runs_with(tmp_path, name, machine, flags, runs_as):
    binary = read_binary(str(write_pe(tmp_path / name, machine, ["mscoree.dll"], clr=flags)))
    assert binary.managed
    assert (binary.machine, binary.bits) == runs_as


def test_a_file_that_is_cut_anywhere_is_damaged(tmp_path):
    whole = sample(tmp_path / "sample.dll").read_bytes()
    for size in range(2, len(whole), 37):
        assert read_pe(io.BytesIO(whole[:size]), "cut.dll", size).damage, size


def test_random_damage_never_raises(tmp_path):
    whole, chance = sample(tmp_path / "sample.dll").read_bytes(), random.Random(1)
    readable = 0
    for _ in range(200):
        data = bytearray(whole)
        for _ in range(12):
            data[chance.randrange(2, len(data))] = chance.choice((0, 0xFF, chance.randrange(256)))
        readable += read_pe(io.BytesIO(data), "noise.dll", len(data)).damage is None
        for reader, kind in ((pe_imports, dict), (pe_exports, frozenset)):
            assert isinstance(reader(io.BytesIO(data)), kind | None)
    assert 0 < readable < 200


@pytest.mark.full
def test_the_real_directml_build_reads_as_objdump_reads_it():
    capi = windows_wheels("onnxruntime-directml==1.24.4") / "onnxruntime" / "capi"
    runtime = read_binary(str(capi / "onnxruntime.dll"))
    listing = run(tool("x86_64-w64-mingw32-objdump"), "-p", runtime.path)
    assert list(runtime.needed) == re.findall(r"DLL Name: (\S+)", listing)
    assert runtime.delay_needed == ("DirectML.dll", "d3d12.dll", "dxgi.dll")
    assert read_binary(str(capi / "DirectML.dll")).file_version == "1.15.4.0"
    with open(runtime.path, "rb") as stream:
        assert pe_imports(stream)["directml.dll"] == {2}
        assert "OrtGetApiBase" in pe_exports(stream)
