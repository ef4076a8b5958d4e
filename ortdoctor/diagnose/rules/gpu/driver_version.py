"""The driver does not go with this CUDA, or with its own kernel module."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_cases
from ortdoctor.diagnose.rules.gpu.fixes import other_drivers, other_ort, without_driver_folder
from ortdoctor.diagnose.rules.gpu.queries import cuda_major, has_nvidia_gpu, is_compat
from ortdoctor.diagnose.signatures.nvidia import numbers_for
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.catalog.cuda_versions import PTX_NEEDS, minimum_driver, runs_on
from ortdoctor.facts.catalog.releases import dotted, release
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

DRIVER_TOO_OLD = Code(
    "driver-too-old",
    Layer.DRIVER,
    "the driver is older than this CUDA needs",
    """
    A driver runs its own CUDA major and every older one. CUDA 12 needs driver 525 and CUDA 13
    needs 580. Within a major an older driver is enough, unless the GPU has to compile PTX: then
    the driver must be as new as the toolkit that ORT was built with.

    Either upgrade the driver, on the host if this is a container, or install an ORT that is built
    for an older CUDA. The second needs no root and no reboot.
    """,
    at_fault="host",
)
DRIVER_MISMATCH = Code(
    "driver-mismatch",
    Layer.DRIVER,
    "the driver's library and its kernel module differ",
    """
    The two halves of the driver must be of one release. They differ after an upgrade until the
    next reboot, and when an image carries a driver library of its own.

    A `cuda-compat` library is such a copy. It works only over an older kernel module, and only
    on data-centre GPUs and Jetson; elsewhere it gives error 803 or 804.
    """,
    at_fault="host",
)
_MISMATCHES = numbers_for(DRIVER_MISMATCH.name)


@rule()
def driver_too_old(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        major = cuda_major(snapshot)
        runs = release(case.driver.cuda_version)
        no_gpu = case.driver.error == errors.NO_DEVICE and not has_nvidia_gpu(snapshot)
        if not major or not runs or no_gpu or case.errors(*_MISMATCHES):
            continue
        evidence = case.errors(*numbers_for(DRIVER_TOO_OLD.name))
        code = case.code
        toolkit, branch = PTX_NEEDS.get(code.ptx_version if code else None, ((), 0))
        if runs[0] < major:
            needed, oldest = f"CUDA {major}", minimum_driver(major, case.system)
            fixes = [other_ort(case)]
        elif code and runs < toolkit and runs_on(code, case.capability) == "ptx":
            needed, oldest, fixes = f"CUDA {dotted(toolkit)}", str(branch), []
            evidence.append("this GPU can run only the provider's PTX, which the driver compiles")
        else:
            continue
        version = case.nvml.driver_version or case.host.kernel_module
        upgrade = f"{oldest} or newer" if oldest else f"one that runs {needed}"
        where = "the host's driver" if case.host.container else "the driver"
        if case.host.wsl:
            where = "the driver on Windows, not in WSL,"
        advice = f"upgrade {where} to {upgrade}"
        if case.host.jetson:
            advice = f"move to a JetPack that has {needed}, since JetPack brings the driver"
        yield case.finding(
            DRIVER_TOO_OLD,
            f"the NVIDIA driver runs CUDA up to {dotted(runs)}, and this ORT needs {needed}",
            [version and f"the driver is {version}", *evidence],
            [*fixes, Fix(advice)],
            about=[case.driver_path or case.library],
            explains_run="undefined symbol: cu" in case.said,
        )


@rule()
def driver_mismatch(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        if not is_mismatched(case):
            continue
        path = case.driver_path
        version = next((c.version for c in snapshot.copies or () if c.path == path), None)
        evidence = [
            path and f"the library is {path}" + (f", {version}" if version else ""),
            case.host.kernel_module and f"the kernel module is {case.host.kernel_module}",
            *case.errors(*_MISMATCHES),
        ]
        if case.nvml.error == errors.NVML_VERSION_MISMATCH:
            evidence.append(f"NVML agrees, with {errors.describe('NVML', case.nvml.error)}")
        if case.errors(errors.COMPAT_NOT_SUPPORTED) or is_compat(path or ""):
            summary = "a forward-compatibility driver library is loaded, and does not fit this host"
            fix = without_driver_folder(case) or Fix(
                "remove the cuda-compat package, so that the host's own library is used"
            )
            yield case.finding(
                DRIVER_MISMATCH,
                summary,
                evidence,
                [fix],
                about=case.driver_culprits,
                at_fault="image",
            )
            continue
        fixes = [
            *other_drivers(case),
            Fix("if the driver was just upgraded, reboot the host to load its new module"),
        ]
        if case.host.wsl:
            fixes.append(Fix("remove any driver package from WSL: Windows supplies the driver"))
        elif case.host.container:
            fixes.append(Fix("remove any driver package from the image: the host supplies it"))
        else:
            fixes.append(Fix("otherwise remove every NVIDIA driver, and install just one"))
        summary = "the NVIDIA driver's library and its kernel module are of different releases"
        # The path is at fault only if it could lead to another copy.
        about = case.driver_culprits if other_drivers(case) else case.driver_culprits[:1]
        yield case.finding(DRIVER_MISMATCH, summary, evidence, fixes, about=about)


def is_mismatched(case: GpuCase) -> bool:
    """NVML's word counts only where the CUDA driver fails too: they are separate files."""
    driver_refuses = case.driver.error not in (None, errors.STUB_LIBRARY)
    return bool(case.errors(*_MISMATCHES)) or (
        driver_refuses and case.nvml.error == errors.NVML_VERSION_MISMATCH
    )
