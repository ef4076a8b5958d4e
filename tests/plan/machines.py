"""Described machines, and snapshots of environments on them."""

from dataclasses import replace

from ortdoctor.diagnose.solver.needs import Machine
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.gpu import Device, DriverCall, GpuFacts, GpuHost
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.facts.snapshot.python import Distribution, OrtDistribution, PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, Request, Runtime, TargetFacts
from ortdoctor.options.machine import described
from tests.rules.snapshots import run

SITE = "/app/.venv/lib/python3.11/site-packages"
LINUX = Platform("linux", "x86-64", 64, "glibc", "2.36")


def machine(driver=None, gpu=None, python="3.11", platform="linux"):
    return described(Machine(), driver, gpu, python, platform)


def gpu(capability="7.0", cuda="12.2", **host):
    """By default a V100 under driver 535."""
    devices = (Device("GPU", capability),)
    driver = DriverCall("finished", path="/lib/libcuda.so.1", cuda_version=cuda, devices=devices)
    return GpuFacts(GpuHost(pci_gpus=1, **host), driver)


def environment(*packages, require=(CUDA,), platform=LINUX, gpu=None, **python):
    """`packages` are NAME==VERSION, and the first is ORT. CUDA is not in its build."""
    installed = tuple(Distribution(*each.split("=="), SITE) for each in packages)
    facts = PythonFacts(
        "/app/.venv/bin/python",
        "3.11.7",
        "/app/.venv",
        "venv",
        search_path=(SITE,),
        ort=tuple(OrtDistribution(each, faults=()) for each in installed[:1]),
        packages=installed,
    )
    snapshot = Snapshot(
        TargetFacts("python", "/app/.venv", platform),
        Request(require=require),
        python=replace(facts, **python),
        gpu=gpu,
        runs=(run("error", "No module named 'onnxruntime'"),),
    )
    if not installed:
        return snapshot
    ort = installed[0]
    runtime = Runtime(f"{SITE}/onnxruntime/capi/ort.so", version=ort.version, package=ort.name)
    absent = (run("unavailable", provider=name, stage="load") for name in require)
    return replace(snapshot, runtime=runtime, runs=(*absent, run("works")))


def lacking_cuda(version, major, *packages, **facts):
    """onnxruntime-gpu with a driver, and none of NVIDIA's other libraries."""
    snapshot = environment(f"onnxruntime-gpu=={version}", *packages, **facts)
    provider = f"{SITE}/onnxruntime/capi/libonnxruntime_providers_cuda.so"
    names = (f"libcudart.so.{major}", f"libcublas.so.{major}", "libcudnn.so.9")
    links = [Link(name, provider, "missing") for name in names]
    links.append(Link("libcuda.so.1", provider, "found", "late", Place("/lib/libcuda.so.1", "x")))
    binaries = {provider: Binary(provider, "elf", needed=names)}
    return replace(
        snapshot,
        runtime=replace(snapshot.runtime, purpose=(CUDA,)),
        closures=(Closure(provider, "provider", CUDA, tuple(links), binaries),),
        copies=(),
        runs=(run("fallback", f"{names[0]}: cannot open", CUDA, "load"), run("works")),
    )
