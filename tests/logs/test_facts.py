"""The files in samples/fallback are what each onnxruntime-gpu wheel printed on a machine with no
CUDA, on Linux or under Wine. `python -m maintenance.source_lines --logs` captures them."""

from pathlib import Path

import pytest

from maintenance.log_scores import explained
from ortdoctor.facts.catalog.builds import GPU_PACKAGE, builds, find_build
from ortdoctor.facts.catalog.releases import dotted, release

FALLBACKS = sorted((Path(__file__).parent / "samples" / "fallback").iterdir())
LINES_OF_1_16 = (
    "[E:onnxruntime:Default, provider_bridge_ort.cc:1480 TryGetProviderInfo_CUDA] "
    "provider_bridge_ort.cc:1193 onnxruntime::Provider& onnxruntime::ProviderLibrary::Get()\n"
)
NVIDIA_SMI = """\
| NVIDIA-SMI 535.104.05             Driver Version: 535.104.05   CUDA Version: 12.2     |
|   0  Tesla V100-SXM2-16GB           On  | 00000000:00:04.0 Off |                    0 |
"""


def minor(version):
    return dotted(release(version)[:2])


@pytest.mark.parametrize("path", FALLBACKS, ids=lambda path: path.stem)
def test_a_real_fallback_gives_its_release_and_what_that_needs(path):
    version, system = path.stem.split("-")
    report = explained(path.read_text(encoding="utf-8"))
    assert (report.facts.ort_versions, report.facts.system) == ((minor(version),), system)
    build, finding = find_build(GPU_PACKAGE, version), report.groups[0][0]
    assert finding.code == "library-missing"
    needs = f"ORT {minor(version)} needs CUDA {build.cuda} and cuDNN {build.cudnn or 9}"
    assert needs in finding.evidence
    assert f"nvidia-cudnn-cu{build.cuda}" in finding.fixes[0].command


def test_every_release_since_1_16_has_a_sample():
    released = {minor(b.version) for b in builds(GPU_PACKAGE) if release(b.version) >= (1, 16)}
    assert released == {minor(path.stem) for path in FALLBACKS if "linux" in path.stem}


@pytest.mark.parametrize(
    ("text", "versions"),
    [
        ("onnxruntime-gpu      1.18.1\nopencv-python 4.1", ("1.18.1",)),
        ("Successfully installed numpy-2.0.1 onnxruntime-1.21.0 sympy-1.13", ("1.21.0",)),
        (
            "Uninstalling onnxruntime-1.16.3:\nSuccessfully installed onnxruntime-1.22.0",
            ("1.22.0",),
        ),
        ("/opt/onnxruntime-linux-x64-gpu-1.17.1/lib", ("1.17.1",)),
        (r"C:\.nuget\packages\microsoft.ml.onnxruntime.gpu\1.20.1\runtimes", ("1.20.1",)),
        ("onnxruntime-extensions 0.10.1\nonnx 1.16.0\nonnxruntime-tools 1.7.0", ()),
        (LINES_OF_1_16, ("1.16",)),
        (LINES_OF_1_16 + "onnxruntime-gpu==1.16.3", ("1.16.3",)),
        (LINES_OF_1_16 + "onnxruntime==1.22.0", ("1.16",)),
        (LINES_OF_1_16.replace("1480", "14800").replace("1193", "7"), ()),
        ("sequential_executor.cc:514 ExecuteKernel] Non-zero", ("1.15", "1.16", "1.17")),
    ],
)
def test_the_release(text, versions):
    assert explained(text + "\n").facts.ort_versions == versions


def test_the_machine():
    facts = explained(
        NVIDIA_SMI + "Cuda compilation tools, release 11.8, V11.8.89\ntorch 2.5.1+cu121\n"
        'File "/opt/conda/lib/python3.9/site-packages/a.py"\n/usr/lib/x86_64-linux-gnu\n'
        "-rw-r--r-- 1 me me  134 Jan  5 10:11 model.onnx\n"
    ).facts
    assert (facts.driver, facts.driver_cuda, facts.gpu) == ("535.104", "12.2", "Tesla V100")
    assert (facts.system, facts.machine, facts.python) == ("linux", "x86-64", "3.9")
    assert (facts.binding, facts.installer, facts.cuda_installed) == ("python", "conda", "11.8")
    assert (facts.packages, facts.file_sizes) == ({"torch": "2.5.1+cu121"}, {"model.onnx": 134})
