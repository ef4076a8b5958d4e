"""A CUDA and cuDNN that the machine has already, which spare gigabytes of NVIDIA's wheels."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.path_lists import entries_for
from ortdoctor.diagnose.rules.common.queries import fits_platform
from ortdoctor.diagnose.solver.needs import Machine
from ortdoctor.facts.catalog import gpus
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.catalog.cuda_versions import CUDNN_DROPS_OLD_GPUS, CUDNN_LOWEST_GPU
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.snapshot.linking import LibraryCopy
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.support.paths import folder_of


def system_cuda(snapshot: Snapshot, machine: Machine) -> tuple[int, int] | None:
    """The majors of the two, if there is one whole set in the loader's reach that suits the GPU."""
    majors: dict[str, set[int | None]] = {}
    for copy in snapshot.copies or ():
        library = nvidia_library(copy.name)
        if (
            library
            and _is_in_reach(snapshot, copy)
            and _knows_gpu(copy, library.component, machine)
        ):
            majors.setdefault(library.component, set()).add(library.major)
    cuda, *others = (majors.get(name, set()) for name in ("cudart", "cublas", "cufft"))
    whole, cudnn = cuda.intersection(*others), majors.get("cudnn", set())
    # With several of either, a name does not tell which cuDNN goes with which CUDA.
    if len(whole) != 1 or len(cudnn) != 1 or "curand" not in majors:
        return None
    return whole.pop() or 0, cudnn.pop() or 0


def _is_in_reach(snapshot: Snapshot, copy: LibraryCopy) -> bool:
    if copy.is_stub or not fits_platform(snapshot, copy):
        return False
    variable, _ = library_path_variable(snapshot.target.platform.system)
    # On Linux a toolkit's installer adds its folder to the loader's cache.
    is_cached = copy.origin == "toolkit" and copy.path.startswith("/usr/local/cuda")
    is_listed = bool(entries_for(snapshot, variable, folder_of(copy.path)))
    return copy.origin == "system" or is_cached or is_listed


def _knows_gpu(copy: LibraryCopy, component: str, machine: Machine) -> bool:
    version, first = release(copy.version), gpus.first_cuda(machine.capability)
    if component == "cudnn" and () < machine.capability < CUDNN_LOWEST_GPU:
        return () < version < CUDNN_DROPS_OLD_GPUS
    return component != "cudart" or not () < version < first
