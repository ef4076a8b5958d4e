"""Small snapshots for testing one rule at a time."""

from dataclasses import replace

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.python import Distribution, PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import CanaryResult, ProviderRun
from ortdoctor.facts.snapshot.target import CPU, Platform, Request, Runtime, TargetFacts

PROVIDER = "/env/libonnxruntime_providers_cuda.so"


def run(status, said="", provider=CPU, stage="import"):
    child = ChildRun("finished", stderr=said)
    if status == "works":
        return ProviderRun(provider, status, child, canaries=(CanaryResult("Add", True),))
    return ProviderRun(provider, status, child, stage)


def on_cpu(status, said, **fields):
    numpy = Distribution("numpy", "1.19.1", "/env")
    snapshot = Snapshot(
        TargetFacts("python", "/env", Platform("linux", "x86-64", 64)),
        runtime=Runtime("/env/ort.so", version="1.11.0", package="onnxruntime"),
        python=PythonFacts("/env/bin/python", "3.8.18", packages=(numpy,)),
        runs=(run(status, said),),
    )
    return replace(snapshot, **fields)


def on_cuda_11(status, said, copies, links=(), **fields):
    """The provider links each of `copies`."""
    own = [Link(x.name, PROVIDER, "found", chosen=Place(x.path, "LD_LIBRARY_PATH")) for x in copies]
    binaries = {PROVIDER: Binary(PROVIDER, "elf", needed=("libcudart.so.11.0",))}
    return on_cpu(
        "works",
        "",
        request=Request(require=(CUDA,)),
        closures=(Closure(PROVIDER, "provider", CUDA, (*own, *links), binaries),),
        copies=tuple(copies),
        runs=(run(status, said, CUDA, "load"), run("works")),
        **fields,
    )


def findings(snapshot):
    report = diagnose(snapshot)
    assert not [gap for gap in report.not_checked if "itself failed" in gap.why]
    return report.findings


def told(snapshot):
    return [(finding.severity, finding.code) for finding in findings(snapshot)]
