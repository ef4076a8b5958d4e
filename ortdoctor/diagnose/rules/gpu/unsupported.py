"""The GPU is one that this build of ORT, or this cuDNN, has no code for."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner, ort_itself
from ortdoctor.diagnose.rules.common.queries import seen_if
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_cases
from ortdoctor.diagnose.rules.gpu.fixes import older_cudnn, other_gpu, other_ort
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.catalog.cuda import late_parts
from ortdoctor.facts.catalog.cuda_versions import (
    CUDNN_DROPS_OLD_GPUS,
    CUDNN_LOWEST_GPU,
    PTX_NEEDS,
    capabilities,
    runs_on,
)
from ortdoctor.facts.catalog.releases import dotted, release
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.gpu import GpuCode
from ortdoctor.facts.snapshot.root import Snapshot

GPU_UNSUPPORTED = Code(
    "gpu-unsupported",
    Layer.DEVICE,
    "this build has no code for the GPU",
    """
    The CUDA provider holds machine code for a fixed list of compute capabilities, and perhaps PTX
    that the driver can compile for newer ones. The doctor reads that list from the provider's
    file. On any other GPU a session is created, and the first of ORT's own kernels fails with
    "no kernel image is available".

    CUDA 13, and so onnxruntime-gpu from 1.27, dropped everything before Turing (7.5). So did
    cuDNN 9.11, which pip installs for older releases of ORT too.
    """,
    at_fault="host",
)


@rule()
def gpu_unsupported(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        if finding := _by_ort(case) or _by_cudnn(case):
            yield finding


def _gpu(case: GpuCase) -> str:
    name = (case.device.name if case.device else None) or "this GPU"
    return f"{name} (compute capability {dotted(case.capability)})" if case.capability else name


def _by_ort(case: GpuCase) -> Finding | None:
    code, evidence = case.code, case.errors(errors.NO_KERNEL_IMAGE, errors.INVALID_PTX)
    if code is None or not case.capability:
        return None
    if runs_on(code, case.capability) and not (evidence and _may_not_fit(case, code)):
        return None
    listing = (
        f"it has machine code for {capabilities(code.cubins)}, and PTX for {capabilities(code.ptx)}"
    )
    architecture = dotted(case.capability).replace(".", "")
    return case.finding(
        GPU_UNSUPPORTED,
        f"this ORT has no code for {_gpu(case)}",
        [listing, *evidence],
        [
            other_gpu(case),
            other_ort(case) or Fix(f"build ORT with CMAKE_CUDA_ARCHITECTURES={architecture}"),
        ],
        confidence=seen_if(evidence),
        about=ort_itself(case.snapshot),
    )


def _may_not_fit(case: GpuCase, code: GpuCode) -> bool:
    """Whether the driver's refusal outweighs a list that fits. If not, it is another library's."""
    if runs_on(code, case.capability) == "ptx":
        toolkit, _ = PTX_NEEDS.get(code.ptx_version, ((), 0))
        return release(case.driver.cuda_version) >= toolkit  # or else the driver is too old
    # Jetsons have been seen to refuse the machine code of the desktop GPUs of their generation.
    exact = dotted(case.capability).replace(".", "")
    return case.host.jetson and exact not in (target.rstrip("af") for target in code.cubins)


def _by_cudnn(case: GpuCase) -> Finding | None:
    paths = {link.chosen.path for link in case.links if link.chosen and late_parts(link.name, ())}
    cudnn = next((copy for copy in case.snapshot.copies or () if copy.path in paths), None)
    if cudnn is None or release(cudnn.version) < CUDNN_DROPS_OLD_GPUS:
        return None
    if not () < case.capability < CUDNN_LOWEST_GPU:
        return None
    fails_in_cudnn = "CUDNN" in case.said
    return case.finding(
        GPU_UNSUPPORTED,
        f"cuDNN {cudnn.version} has dropped {_gpu(case)}",
        [
            f"from {dotted(CUDNN_DROPS_OLD_GPUS)} it needs {dotted(CUDNN_LOWEST_GPU)} or higher",
            "ORT fails in a call to cuDNN" if fails_in_cudnn else None,
        ],
        [older_cudnn(case, cudnn)],
        confidence="suspected",
        about=file_and_owner(case.snapshot, cudnn.path),
        explains_run=fails_in_cudnn,
    )
