"""Fixes that the driver and device rules share."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.diagnose.rules.common.installer import install_fix, replace_fix
from ortdoctor.diagnose.rules.common.queries import fits_platform
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix, library_path_fix
from ortdoctor.diagnose.rules.gpu.case import GpuCase
from ortdoctor.diagnose.rules.gpu.queries import can_be_offered, cuda_major, is_full
from ortdoctor.facts.catalog.builds import GPU_PACKAGE
from ortdoctor.facts.catalog.cuda_versions import CUDNN_DROPS_OLD_GPUS, runs_on
from ortdoctor.facts.catalog.releases import dotted, release
from ortdoctor.facts.queries import driver_link
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.linking import LibraryCopy
from ortdoctor.support.paths import folder_of

ELSEWHERE = Fix(
    "run on the CPU, or on a machine with an NVIDIA GPU; to check an image for one, use --no-device"
)
GIVE_CONTAINER_A_GPU = Fix(
    "start the container with a GPU: --gpus all for Docker, an nvidia.com/gpu limit for Kubernetes"
)
_OLD_GPU_CUDNN = f"<{dotted(CUDNN_DROPS_OLD_GPUS)}"


def without_driver_folder(case: GpuCase) -> Fix | None:
    """Takes the chosen driver library off the path, unless another library would go with it."""
    link = driver_link(case.snapshot)
    if link is None or link.chosen is None:
        return None
    folder = folder_of(link.chosen.path)
    others = (x.chosen.path for x in case.links if x.chosen and x.name != link.name)
    if folder in map(folder_of, others):
        return None
    return drop_entry_fix(case.snapshot, "LD_LIBRARY_PATH", folder)


def other_drivers(case: GpuCase) -> list[Fix]:
    """Puts another copy of the driver's library first. A trial tells if it is the right one."""
    copies = [
        copy
        for copy in case.snapshot.copies or ()
        if copy.name == case.library == "libcuda.so.1" and fits_platform(case.snapshot, copy)
    ]
    chosen = (case.driver_path or "").removeprefix("/usr")  # /lib is often a link to /usr/lib
    others = [c for c in copies if can_be_offered(c) and c.path.removeprefix("/usr") != chosen]
    # One file is listed once, so a lone copy is the chosen one under another name.
    folders = [folder_of(copy.path) for copy in others[:2]] if len(copies) > 1 else []
    return [
        library_path_fix(case.snapshot, [folder], f"put the driver's library in {folder} first")
        for folder in folders
    ]


def other_gpu(case: GpuCase) -> Fix | None:
    """Picks the emptiest other GPU that this process may use and that ORT has code for."""
    suitable = [
        (device.free_memory or 0, -index)
        for index, device in enumerate(case.devices)
        if index != case.device_id and not is_full(device) and device.compute_mode != "prohibited"
        if case.code is None or runs_on(case.code, release(device.capability))
    ]
    if not suitable:
        return None
    number = str(-max(suitable)[1])
    change = Change(provider_options={"device_id": number})
    return Fix(f"use another GPU, with the provider option device_id={number}", change=change)


def other_ort(case: GpuCase, *, with_machine_code: bool = False) -> Fix | None:
    """The nearest onnxruntime-gpu that suits this driver, GPU and Python, with its libraries."""
    snapshot = case.snapshot
    other = GPU_PACKAGE + (f"!={snapshot.ort_version}" if snapshot.ort_version else "")
    if snapshot.python and snapshot.runtime and snapshot.runtime.package == GPU_PACKAGE:
        summary = "change to an ORT that suits this driver and GPU"
        fix = replace_fix(snapshot, summary, [other], [], machine_code=with_machine_code)
        return fix if fix.steps or not with_machine_code else None
    from ortdoctor.diagnose.solver.for_snapshot import needs_of
    from ortdoctor.diagnose.solver.solve import solve

    build = solve(replace(needs_of(snapshot, GPU_PACKAGE), machine_code=with_machine_code)).build
    if build is None:
        return None
    return Fix(f"use an ORT that is built for CUDA {build.cuda}, as {build.title} is")


def older_cudnn(case: GpuCase, cudnn: LibraryCopy) -> Fix:
    summary = f"go back to a cuDNN before {dotted(CUDNN_DROPS_OLD_GPUS)}"
    major = cuda_major(case.snapshot) or 12
    if cudnn.origin == "conda":
        wanted = [f"cudnn>=9,{_OLD_GPU_CUDNN}", f"cuda-version={major}"]
        return install_fix(case.snapshot, summary, [], conda=wanted)
    if cudnn.origin == "pip" and cudnn.owner:
        wheel = f"nvidia-cudnn-cu{major}"  # torch may have brought another CUDA's
        in_the_way = [] if cudnn.owner == wheel else [cudnn.owner]
        return replace_fix(case.snapshot, summary, [f"{wheel}>=9,{_OLD_GPU_CUDNN}"], in_the_way)
    return Fix(f"{summary}, in place of {cudnn.path}")
