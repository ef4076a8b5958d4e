"""Archives, folders, images, and files that are none of them."""

import contextlib
import io
import json
import random
import shutil
import stat
import sys
import tarfile
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from fixtures.cases import all_recipes
from fixtures.environments import (
    debian_package,
    shared_venv,
    site_packages,
    unpack_wheels,
    wheel_file,
)
from fixtures.native_apps import NEW, OLD, SONAME, put, release, shared_release
from fixtures.recipes.native import image
from fixtures.tools import compile_c, only, run
from ortdoctor.collect.native import archives, survey
from ortdoctor.collect.native.start import start
from ortdoctor.collect.native.subject import subject_of
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.options.settings import make_settings
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files

PROJECT = Path(__file__).parents[2]


def tar_of(path, *members, mode="w:gz"):
    """Each member is a name and its bytes, or a name and a link's target."""
    with tarfile.open(path, mode) as archive:
        for name, content in members:
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return path


def zip_of(path, *members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members:
            info = zipfile.ZipInfo(name)
            info.external_attr = (stat.S_IFLNK if isinstance(content, str) else stat.S_IFREG) << 16
            archive.writestr(info, content)
    return path


def unpack(archive):
    folder = archive.parent / "deep" / "out"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    archives.unpack(str(archive), str(folder))
    return folder


@pytest.fixture
def scratch(tmp_path):
    """Variables that give the doctor a temporary folder, which it must leave empty."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    yield {"TMPDIR": folder}
    assert list(folder.iterdir()) == []


@pytest.mark.wheels
def test_a_wheel_is_probed_and_its_paths_are_shown_inside_it(doctor, scratch):
    wheel = wheel_file(OLD)
    outcome = doctor("check", wheel, "--format", "json", env=scratch)

    assert (outcome.exit_code, outcome.provider("cpu")["status"]) == (0, "works")
    assert outcome.json["snapshot"]["runtime"]["binary"].startswith(f"{wheel}/onnxruntime/capi/")
    assert str(scratch["TMPDIR"]) not in outcome.stdout


@pytest.mark.wheels
def test_a_release_tarball_keeps_its_links(doctor, scratch, tmp_path):
    with tarfile.open(tmp_path / "ört 1.tgz", "w:gz", compresslevel=0) as archive:
        archive.add(shared_release(OLD), "onnxruntime-linux-x64/lib")
    assert doctor("check", "ört 1.tgz", "-q", env=scratch).stdout == "PASS: CPU works\n"


@pytest.mark.wheels
def test_of_a_jars_platforms_this_machines_is_chosen(doctor, scratch, tmp_path):
    lib = shared_release(OLD)
    ort = (lib / SONAME).read_bytes()
    for_aarch64 = ort[:18] + b"\xb7\0" + ort[20:]
    binding = compile_c(tmp_path / "jni.so", "", "-Wl,--no-as-needed", lib / SONAME, shared=True)
    zip_of(
        tmp_path / "ort.jar",
        ("ai/onnxruntime/native/linux-aarch64/libonnxruntime.so", for_aarch64),
        ("ai/onnxruntime/native/linux-x64/libonnxruntime.so", ort),
        ("ai/onnxruntime/native/linux-x64/libonnxruntime4j_jni.so", binding.read_bytes()),
    )

    outcome = doctor("check", "ort.jar", "-v", env=scratch)

    assert outcome.exit_code == 0
    assert "ORT: ort.jar/ai/onnxruntime/native/linux-x64/libonnxruntime.so\n" in outcome.stdout
    assert "passed over: the builds for linux aarch64" in outcome.stdout


@pytest.mark.parametrize("pack", [zip_of, tar_of])
@pytest.mark.parametrize(
    "members",
    [
        [("../escaped", b"x")],
        [("a/../../escaped", b"x")],
        [("..\\escaped", b"x")],
        [("C:escaped", b"x")],
        [("link", "..")],
        [("a/here", ".."), ("link", "a/here/..")],
    ],
)
def test_a_path_that_leaves_its_folder_is_refused(pack, members, tmp_path):
    with pytest.raises(InputError, match="leaves its folder"):
        unpack(pack(tmp_path / "archive", *members))
    assert [path.name for path in (tmp_path / "deep").iterdir()] == ["out"]


@pytest.mark.parametrize("pack", [zip_of, tar_of])
def test_an_absolute_path_is_refused(pack, tmp_path):
    for member in ((f"{tmp_path}/escaped", b"x"), ("link", str(tmp_path))):
        with pytest.raises(InputError, match="leaves its folder"):
            unpack(pack(tmp_path / "archive", member))
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("mode", ["zip", "w", "w:gz", "w:xz", "w:bz2"])
def test_a_cut_or_altered_archive_never_unpacks_to_something_else(mode, tmp_path):
    chance, path = random.Random(4), tmp_path / "archive"
    members = [(name, chance.randbytes(1536)) for name in "abc"]
    whole = (
        zip_of(path, *members) if mode == "zip" else tar_of(path, *members, mode=mode)
    ).read_bytes()
    for length in (2048, 4096, *chance.sample(range(8, 4600), 20)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut short"):
            unpack(path)
    for place in chance.sample(range(len(whole)), 40) if mode != "w" else ():
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        with contextlib.suppress(InputError):
            assert {file.read_bytes() for file in unpack(path).iterdir()} <= {c for _, c in members}


def test_an_archive_past_the_limit_is_refused_by_its_headers(doctor, scratch, tmp_path):
    info = tarfile.TarInfo("huge")
    info.size = archives.MOST_BYTES + 1
    (tmp_path / "huge.tar").write_bytes(info.tobuf())
    with zipfile.ZipFile(tmp_path / "huge.zip", "w") as archive:
        archive.writestr("huge", b"")
        archive.getinfo("huge").file_size = archives.MOST_BYTES + 1

    for name in ("huge.tar", "huge.zip"):
        outcome = doctor("check", name, env=scratch)
        assert outcome.exit_code == 2 and "unpacks to more than 4 GiB" in outcome.stderr


def test_a_search_stops_at_its_limit_and_enters_orts_folders_first(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MOST_ENTRIES", 50)
    for number in range(20):
        for name in "abcde":
            (tmp_path / f"m{number}" / name).mkdir(parents=True)
    (tmp_path / "loop").symlink_to(".")
    ort = tmp_path / "onnxruntime-node" / "bin" / "x64" / SONAME
    ort.parent.mkdir(parents=True)
    ort.touch()

    found = survey.survey(Files(), str(tmp_path))

    assert found.copies == [str(ort)]
    assert found.stopped_at.startswith(f"{tmp_path}/m")


def test_a_search_that_stopped_says_where_and_claims_no_absence(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "MOST_ENTRIES", 5)
    for number in range(6):
        (tmp_path / f"{number}.txt").touch()

    report = diagnose(take_snapshot(make_settings(tmp_path)))

    assert (report.verdict, report.findings) == ("unknown", ())
    assert f"at {tmp_path}/5.txt" in report.not_checked[0].why


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("app.py", b"import onnxruntime\n", "watch it with `ortdoctor run -- python"),
        ("notes.txt", b"hello\n", "is a text file, not a Python interpreter, a program"),
        ("model.onnx", b"\x08\x07\x12\x00", "give it with --model"),
        ("start", b"#!/bin/sh\n", "is a script"),
        ("app", b"\x7fELF\x02\x01\x01", "cannot be read as a program or library"),
    ],
)
def test_a_file_that_is_no_target_is_refused(name, content, message, doctor, tmp_path):
    (tmp_path / name).write_bytes(content)
    outcome = doctor("check", tmp_path / name)
    assert outcome.exit_code == 2 and message in outcome.stderr


def test_a_program_or_folder_without_ort_fails(doctor, tmp_path):
    program = compile_c(tmp_path / "bin" / "app", "int main(void) { return 0; }")
    for target in (program, program.parent):
        outcome = doctor("check", target, "--format", "json")
        assert (outcome.exit_code, outcome.codes) == (1, ["ort-not-installed"])


@pytest.mark.wheels
@pytest.mark.parametrize("length", [0, 1 << 20])
def test_a_cut_ort_is_damaged(length, doctor, tmp_path):
    (tmp_path / SONAME).write_bytes((shared_release(OLD) / SONAME).read_bytes()[:length])
    assert doctor("check", tmp_path, "--format", "json").codes == ["files-damaged"]


@pytest.mark.wheels
def test_ort_that_is_linked_statically_gives_no_verdict(doctor):
    extension = only(site_packages(shared_venv(OLD)), "onnxruntime/capi/*pybind11_state*")
    outcome = doctor("check", extension, "--format", "json")
    assert (outcome.exit_code, outcome.codes) == (3, [])
    assert "statically" in outcome.json["not_checked"][0]["why"]


@pytest.mark.wheels
def test_a_build_for_another_machine_is_only_read(doctor, tmp_path):
    capi = (
        unpack_wheels(tmp_path / "wheel", OLD, platform="aarch64-manylinux_2_28")
        / "onnxruntime/capi"
    )
    outcome = doctor("check", capi, "--format", "json")

    assert (outcome.exit_code, outcome.codes) == (3, [])
    assert any("the files were only read" in gap["why"] for gap in outcome.json["not_checked"])
    assert outcome.json["snapshot"]["runtime"]["version"] == "1.22.0"

    # As an image it must bring its own libraries, and this machine's do not stand in.
    inside = doctor("check", "--root", tmp_path / "wheel", "--format", "json")
    assert inside.json["snapshot"]["target"]["platform"]["machine"] == "aarch64"
    assert "libstdc++.so.6" in inside.finding("library-missing")["evidence"][0]


@pytest.mark.wheels
@pytest.mark.full
def test_a_glibc_build_in_a_musl_image(doctor, tmp_path):
    root = shutil.copytree(
        debian_package("musl", release="trixie"), tmp_path / "root", symlinks=True
    )
    (root / "lib").symlink_to("usr/lib")
    release(root / "opt" / "ort", NEW)

    outcome = doctor("check", "--root", root, "/opt/ort", "--format", "json")

    assert outcome.codes == ["wrong-architecture"]
    assert "built for glibc, and this system has musl" in outcome.findings[0]["summary"]


@pytest.mark.wheels
@pytest.mark.full
def test_an_images_variables_come_from_env_alone(doctor):
    case, driver = all_recipes()["native-image-driver"].build(), "/usr/local/nvidia/lib64"
    outside = replace(case, env={"LD_LIBRARY_PATH": driver})
    assert doctor(outside, "--format", "json").codes == ["library-off-path"]
    assert doctor(case, "--format", "json", "--env", f"LD_LIBRARY_PATH={driver}").codes == []


LIST_READS = """
import json, os, sys
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.options.settings import make_settings

paths = []
events = ("open", "os.listdir", "os.scandir")
sys.addaudithook(lambda event, args: event in events and paths.append(str(args[0])))
report = diagnose(take_snapshot(make_settings(sys.argv[2], root=sys.argv[1], require="cuda")))
print(json.dumps([[f.code for f in report.findings], list(map(os.path.realpath, paths))]))
"""


@pytest.mark.wheels
@pytest.mark.full
def test_nothing_outside_the_root_is_read(tmp_path):
    case = all_recipes()["native-image-driver"].build_private(root := tmp_path / "root")
    driver = only(root, "usr/local/nvidia/lib64/libcuda.so.1")
    outside = put(driver, tmp_path / "outside" / driver.name)
    (only(root, "**/libc.so.6").parent / driver.name).symlink_to(outside)
    (root / "opt/app/lib" / driver.name).symlink_to(f"../../../../outside/{driver.name}")

    codes, paths = json.loads(
        run(sys.executable, "-c", LIST_READS, root, case.arguments[-1], cwd=PROJECT)
    )

    assert codes == ["library-off-path"]
    ours = [str(Path(p).resolve()) for p in (root, PROJECT, sys.prefix, sys.base_prefix)]
    ours.append("/proc/cpuinfo")  # the processor decides among the image's glibc-hwcaps folders
    assert [path for path in paths if not path.startswith(tuple(ours))] == []


@pytest.mark.wheels
def test_a_python_in_an_image_is_found_and_only_read(doctor, tmp_path):
    root, venv = tmp_path / "root", shared_venv(NEW)
    image(root, NEW)
    compile_c(root / "usr/bin/python3.11", "int main(void) { return 1; }")
    (root / "usr/bin/python3").symlink_to("/usr/bin/python3.11")
    site = root / "usr/lib/python3.11/site-packages"
    shutil.copytree(site_packages(venv), site, copy_function=lambda a, b: put(Path(a), Path(b)))
    (site.parent / "os.py").touch()

    outcome = doctor("check", "--root", root, "--format", "json")

    assert (outcome.exit_code, outcome.codes) == (0, [])
    assert outcome.json["snapshot"]["runtime"]["binary"].startswith("/usr/lib/python3.11/")


@pytest.mark.parametrize(
    ("text", "route"),
    [
        ("libonnxruntime.so", "opened"),
        ("%s/libonnxruntime.so", None),
        ("/lib/libonnxruntime.so", None),
        ("bonnxruntime_pybind11_state.so bcapi-libonnxruntime.so", None),
    ],
)
def test_only_a_whole_name_is_taken_for_what_a_program_opens(text, route, tmp_path):
    source = f'const char *a = "OrtGetApiBase", *b = "{text}"; int main(void) {{ return 0; }}'
    app = str(compile_c(tmp_path / "app", source))
    begun = start(Files(), app, {})
    assert (begun.user, begun.route) == (app, route)


def test_a_frozen_program_leads_to_its_folder_and_its_library_path(tmp_path):
    app = compile_c(tmp_path / "app", "int main(void) { return 0; }")
    capi = tmp_path / "_internal/onnxruntime/capi"
    ort = compile_c(capi / SONAME, "", shared=True)
    (capi / "onnxruntime_pybind11_state.so").touch()
    assert subject_of(Files(), str(app), {}).entry == str(app)
    (tmp_path / "_internal/base_library.zip").touch()

    for target in app, tmp_path:
        subject = subject_of(Files(), str(target), {})
        assert (subject.entry, subject.library_folders) == (str(ort), (f"{tmp_path}/_internal",))
        assert [gap.what for gap in subject.gaps] == ["ORT's Python extension"]


def test_a_program_with_a_dot_in_its_name_is_found(tmp_path):
    source = 'const char *a = "OrtGetApiBase"; int main(void) { return 0; }'
    app = compile_c(tmp_path / "server-1.2", source)
    assert subject_of(Files(), str(tmp_path), {}).entry == str(app)


@pytest.mark.wheels
def test_a_report_may_not_replace_a_library_of_the_folder(doctor, tmp_path):
    library = compile_c(tmp_path / "lib" / SONAME, "", shared=True)
    outcome = doctor("check", "lib", "--static", "-o", library)
    assert (outcome.exit_code, library.read_bytes()[:4]) == (2, b"\x7fELF")
