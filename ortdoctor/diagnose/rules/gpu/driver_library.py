"""The driver's library is absent, or is not a driver."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.queries import fits_platform, seen_if
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_cases
from ortdoctor.diagnose.rules.gpu.fixes import (
    ELSEWHERE,
    GIVE_CONTAINER_A_GPU,
    without_driver_folder,
)
from ortdoctor.diagnose.rules.gpu.queries import can_be_offered, cuda_major, has_nvidia_gpu
from ortdoctor.facts.catalog.cuda import is_file_of
from ortdoctor.facts.catalog.cuda_versions import minimum_driver
from ortdoctor.facts.catalog.error_codes import INSUFFICIENT_DRIVER, STUB_LIBRARY
from ortdoctor.facts.queries import driver_link
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

DRIVER_MISSING = Code(
    "driver-missing",
    Layer.DRIVER,
    "there is no NVIDIA driver",
    """
    Every CUDA program needs the driver's library: `libcuda.so.1`, or on Windows `nvcuda.dll`. It
    must match the kernel's driver, so it comes with that and never from pip, conda or the CUDA
    toolkit. A container gets it from its host, when it is started with a GPU.

    Without it ORT 1.18 to 1.22 die with SIGSEGV while the CUDA provider initialises. Other
    releases report CUDA failure 35 or a load error, and most then run on the CPU.

    While an image is built there is no driver. Use `--no-device` there.
    """,
    at_fault="host",
)
DRIVER_IS_STUB = Code(
    "driver-is-stub",
    Layer.DRIVER,
    "the toolkit's stub is loaded in place of the driver",
    """
    The CUDA toolkit has a `libcuda.so` in its `stubs` folder, for linking on machines with no
    driver. Each of its functions returns error 34. Once a build step has linked it to
    `libcuda.so.1` and left that where the loader looks, it hides the real driver on every host.

    Give the folder to the linker alone (`-L`, or `LIBRARY_PATH`), and keep it out of
    `LD_LIBRARY_PATH` and `ld.so.conf`. This stays an error under `--no-device`.
    """,
    at_fault="image",
)
_CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES"
_DO_NOT_PRELOAD = "with no driver, do not call preload_dlls() or put CUDA on the library path"


@rule()
def driver_missing(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        if not _is_absent(case) or _lies_off_the_path(case):
            continue
        summary, fixes = _situation(case)
        evidence = [f"{case.library} is not found", *case.errors(INSUFFICIENT_DRIVER)]
        if case.dies_looking_for_driver and case.run and case.run.child.crash:
            evidence[0] = (
                f"ORT dies with {case.run.child.crash.signal} while it initialises the provider, "
                f"just after it fails to find {case.library}"
            )
            if snapshot.python and not snapshot.request.ignores_host:
                evidence.append(_DO_NOT_PRELOAD)
        if case.host.nouveau:
            evidence.append("the nouveau driver is loaded, and CUDA cannot use it")
        confidence = seen_if(snapshot.request.scope != "static")
        yield case.finding(
            DRIVER_MISSING,
            summary,
            evidence,
            fixes,
            confidence=confidence,
            about=[case.library, *_withholding_variable(case)],
        )


def _is_absent(case: GpuCase) -> bool:
    link = driver_link(case.snapshot)
    if case.dies_looking_for_driver or (link and link.state != "not-checked"):
        return case.dies_looking_for_driver or case.driver_path is None
    return f"{case.library}: cannot open shared object" in (case.driver.load_error or case.said)


def _lies_off_the_path(case: GpuCase) -> bool:
    return any(
        is_file_of(copy.name.lower(), case.library)
        and fits_platform(case.snapshot, copy)
        and can_be_offered(copy)
        for copy in case.snapshot.copies or ()
    )


def _withholding_variable(case: GpuCase) -> list[str]:
    allowed = case.variable(_CAPABILITIES) if case.host.container or case.nvml.devices else None
    withholds = allowed and not {"compute", "all"} & set(allowed.split(","))
    return [_CAPABILITIES] if withholds else []


def _situation(case: GpuCase) -> tuple[str, list[Fix]]:
    host = case.host
    oldest = minimum_driver(cuda_major(case.snapshot) or 0, case.system)
    driver = f"NVIDIA's driver, {oldest} or newer" if oldest else "NVIDIA's driver"
    if case.snapshot.request.ignores_host:
        return "there is no NVIDIA driver here", [Fix(f"run it on a host with a GPU and {driver}")]
    if has_nvidia_gpu(case.snapshot) is False:
        return "this machine has no NVIDIA GPU, and no driver", [ELSEWHERE]
    if _withholding_variable(case):
        allowed = case.variable(_CAPABILITIES)
        fix = Fix(f"start the container with {_CAPABILITIES}={allowed},compute")
        return "the container was not given the compute part of the NVIDIA driver", [fix]
    if host.container:
        fixes = [GIVE_CONTAINER_A_GPU]
        if not (host.kernel_module or host.wsl or host.jetson):
            fixes.insert(0, Fix(f"on the container's host, install {driver}"))
        return "this container was not given the NVIDIA driver", fixes
    if host.wsl:
        fix = Fix(f"install {driver} on Windows, and none inside WSL; then run wsl --shutdown")
        return "Windows gives WSL no NVIDIA driver", [fix]
    if host.jetson:
        return "this Jetson has no CUDA driver library", [Fix("install JetPack's nvidia-l4t-cuda")]
    if loaded := host.kernel_module or case.nvml.driver_version:
        fix = Fix(
            f"install the libraries of driver {loaded}: libnvidia-compute on Ubuntu, "
            "libcuda1 on Debian"
        )
        return "NVIDIA's kernel driver is loaded, but its CUDA library is not installed", [fix]
    return "this host has no NVIDIA driver", [Fix(f"install {driver}")]


@rule()
def driver_is_stub(snapshot: Snapshot) -> Iterator[Finding]:
    stubs = {copy.path for copy in snapshot.copies or () if copy.is_stub}
    for case in gpu_cases(snapshot):
        errors = case.errors(STUB_LIBRARY)
        if not errors and case.driver_path not in stubs:
            continue
        link = driver_link(snapshot)
        chosen = link.chosen if link else None
        stub = chosen.path if chosen else case.library
        yield case.finding(
            DRIVER_IS_STUB,
            "the CUDA toolkit's link-time stub is loaded in place of the NVIDIA driver",
            [f"{stub} is picked through {chosen.rule}" if chosen else None, *errors],
            [
                without_driver_folder(case)
                or Fix(f"remove {stub}, or keep it off the library path; only linking needs it")
            ],
            confidence=seen_if(errors),
            about=case.driver_culprits or [case.library],
        )
