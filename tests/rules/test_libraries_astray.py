"""Libraries of another major, under another name, or behind an entry that leads nowhere."""

from dataclasses import replace

import pytest

from fixtures.cases import Case
from fixtures.environments import make_venv, site_packages
from fixtures.tools import compile_c
from ortdoctor.collect.gpu.copies import find_copies
from ortdoctor.facts.snapshot.linking import Binary, LibraryCopy, Link, Place
from ortdoctor.system.files import Files
from tests.rules.snapshots import PROVIDER, on_cpu, on_cuda_11, told


def with_cudnn_that_is(soname, lacks):
    place = Place("/links/libcudnn.so.8", "LD_LIBRARY_PATH")
    link = Link("libcudnn.so.8", PROVIDER, "found", chosen=place, missing_versions=lacks)
    snapshot = on_cuda_11("fallback", "", [], [link])
    (closure,) = snapshot.closures
    binaries = {**closure.binaries, place.path: Binary(place.path, "elf", soname=soname)}
    return replace(snapshot, closures=(replace(closure, binaries=binaries),))


@pytest.mark.parametrize(
    ("soname", "lacks", "code"),
    [
        ("libcudnn.so.9", ("libcudnn.so.8",), "library-wrong-major"),
        ("libcudnn.so.8", ("libcudnn.so.8",), "symbol-version-missing"),
        ("libcudnn.so.9", (), "silent-fallback"),
    ],
)
def test_a_link_across_majors(soname, lacks, code):
    assert told(with_cudnn_that_is(soname, lacks)) == [("error", code)]


@pytest.mark.parametrize(
    ("owner", "codes"),
    [
        ("nvidia-cudnn-cu12", ["library-wrong-major"]),
        ("nvidia-cudnn-cu11", ["library-off-path", "library-wrong-major"]),
    ],
)
def test_no_path_is_advised_to_the_cudnn_of_another_cuda(owner, codes):
    links = [Link(name, PROVIDER, "missing") for name in ("libcublas.so.11", "libcudnn.so.8")]
    copies = (
        LibraryCopy("libcublas.so.12", "/env/cublas/libcublas.so.12", "pip", "nvidia-cublas-cu12"),
        LibraryCopy("libcudnn.so.8", "/env/cudnn/libcudnn.so.8", "pip", owner),
    )
    snapshot = replace(on_cuda_11("fallback", "", [], links), copies=copies)
    assert [code for _, code in told(snapshot)] == codes


@pytest.mark.parametrize(
    ("entry", "is_found"),
    [
        *(
            (x, True)
            for x in ("~/a/lib", "$HOME/a/lib", "'~/a/lib'", "~/a", "~/a/lib/libcudnn.so.9")
        ),
        *((x, False) for x in ("~", "~other/a/lib", "$HOMELY/a/lib")),
    ],
)
def test_the_folder_that_an_entry_was_meant_for_is_searched(entry, is_found, tmp_path):
    library = compile_c(tmp_path / "a/lib/libcudnn.so.9", "int x;", shared=True)
    environment = {"HOME": str(tmp_path), "LD_LIBRARY_PATH": entry}
    copies = find_copies(Files(), on_cpu("works", ""), environment)
    assert (str(library) in [copy.path for copy in copies]) == is_found


@pytest.mark.wheels
def test_a_package_that_links_orts_c_library(doctor, tmp_path):
    site = site_packages(make_venv(tmp_path / "venv"))
    ort = compile_c(site / "voice/libonnxruntime.so", "int x;", shared=True)
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN", f"-L{ort.parent}", "-lonnxruntime"]
    module = compile_c(site / "voice/_onnx.abi3.so", "int y;", *link, shared=True)
    (metadata := site / "voice-1.0.dist-info").mkdir()
    (metadata / "RECORD").write_text("voice/_onnx.abi3.so,,\n")
    (metadata / "METADATA").write_text("Name: voice\nRequires-Dist: voice-core==1.0\n")

    def first_fix():
        (finding,) = doctor(Case([tmp_path / "venv"]), "--format", "json").findings
        return finding["code"], finding["fixes"][0]["command"].split()[-1]

    assert first_fix() == ("ort-not-installed", str(module))
    ort.unlink()
    assert first_fix() == ("library-missing", "voice-core==1.0")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        (r"C:\app\onnxruntime_providers_cuda.dll", "provider-files-misplaced"),
        ("zlibwapi.dll", "library-missing"),
    ],
)
def test_a_dll_that_a_provider_lacks_is_reported_once(name, code):
    link = Link(name, r"C:\app\onnxruntime.dll", "missing")
    assert told(on_cuda_11("error", "", [], [link])) == [("error", code)]
