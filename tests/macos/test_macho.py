"""The Mach-O reader against llvm-objdump, on ORT's published files."""

import io
import random
import re

import pytest

from fixtures.macos import link, mac_wheel, mac_wheel_file, ort_dylib
from fixtures.native_apps import node_project
from fixtures.recipes.native import NODE_PACKAGE
from fixtures.tools import run, tool
from ortdoctor.system.binaries import read_binary
from ortdoctor.system.binaries.macho import read_macho

pytestmark = pytest.mark.full
RELEASES = ("1.17.3", "1.22.0", "1.32.0")


def as_objdump_sees(path):
    options = ["--macho", "--private-headers", "--arch=all"]
    slices = []
    for text in run(tool("llvm-objdump"), *options, path).split("Mach header")[1:]:

        def names(command, key, text=text):
            return tuple(re.findall(rf"cmd {command}\n.*\n +{key} (.*) \(offset", text))

        least = re.search(r"minos (\S+)|LC_VERSION_MIN_MACOSX\n.*\n +version (\S+)", text)
        slices.append(
            (
                "aarch64" if "ARM64" in text.splitlines()[2] else "x86-64",
                least[1] or least[2],
                next(iter(names("LC_ID_DYLIB", "name")), None),
                names("LC_LOAD_DYLIB", "name"),
                names("LC_LOAD_WEAK_DYLIB", "name"),
                names("LC_RPATH", "path"),
                "present" if "LC_CODE_SIGNATURE" in text else "absent",
            )
        )
    return slices


def agrees(path):
    ours = [
        (
            s.machine,
            s.least_version,
            s.install_name,
            s.needed,
            s.weakly_needed,
            s.rpath,
            s.signature,
        )
        for s in read_binary(str(path)).slices
    ]
    assert ours and ours == as_objdump_sees(path), path


def node_for_mac():
    return next(node_project(NODE_PACKAGE).glob("node_modules/onnxruntime-node/bin/*/darwin"))


@pytest.mark.parametrize("version", RELEASES)
def test_a_wheel_is_read_as_llvm_reads_it(version):
    capi = mac_wheel(version) / "onnxruntime" / "capi"
    for path in [capi / "onnxruntime_pybind11_state.so", *capi.glob("*.dylib")]:
        agrees(path)


def test_the_node_package_is_read_as_llvm_reads_it():
    paths = list(node_for_mac().glob("*/*"))
    assert {path.suffix for path in paths} == {".node", ".dylib"}
    for path in paths:
        agrees(path)


@pytest.mark.parametrize("target", [*RELEASES, "node", "dylib"])
def test_published_files_pass_a_static_check(doctor, target):
    others = {"node": node_for_mac, "dylib": lambda: ort_dylib("1.32.0")}
    path = others[target]() if target in others else mac_wheel_file(target)
    outcome = doctor("check", "--static", "--format=json", path)
    assert (outcome.exit_code, outcome.alarms) == (0, []), str(outcome)
    assert outcome.json["snapshot"]["target"]["platform"]["system"] == "macos"


def test_a_build_is_held_against_a_deployment_target(doctor):
    def codes(version):
        target = f"--env=MACOSX_DEPLOYMENT_TARGET={version}"
        return doctor("check", "--static", "--format=json", target, ort_dylib("1.22.0")).codes

    assert (codes("13"), codes("13.3")) == (["macos-too-old"], [])


def test_unsigned_code_is_a_fault_only_on_apple_silicon(doctor, tmp_path):
    def codes(machine):
        path = link(tmp_path / machine / "libonnxruntime.dylib", machine=machine, unsigned=True)
        return doctor("check", "--static", "--format=json", path).codes

    assert (codes("arm64"), codes("x86_64")) == (["signature-invalid"], [])


def test_a_cut_file_is_damaged(doctor, tmp_path):
    for version in RELEASES[1:]:
        with ort_dylib(version).open("rb") as whole:
            (tmp_path / "libonnxruntime.dylib").write_bytes(whole.read(1 << 20))
        outcome = doctor("check", "--static", "--format=json", "libonnxruntime.dylib")
        assert "cut short" in outcome.finding("files-damaged")["summary"]


def test_damage_never_raises(tmp_path):
    whole = link(tmp_path / "a.dylib", "@rpath/b.dylib", rpaths=["@loader_path"]).read_bytes()
    randomness, outcomes = random.Random(5), set()
    for _ in range(1000):
        data = bytearray(whole[: randomness.choice([len(whole), randomness.randrange(8, 900)])])
        for _ in range(randomness.randint(1, 4)):
            place = randomness.randrange(min(len(data), 800)) * randomness.choice([1, 1, -1])
            data[place] = randomness.choice([0, 1, 128, 255])
        outcomes.add(read_macho(io.BytesIO(data), "a", len(data)).damage is None)
    assert outcomes == {True, False}


def test_a_java_class_is_no_universal_file(tmp_path):
    (tmp_path / "A.class").write_bytes(b"\xca\xfe\xba\xbe\0\0\0\x41" + bytes(100))
    assert read_binary(str(tmp_path / "A.class")).format == "other"
