"""NVIDIA's error numbers, as ORT prints them."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.signatures.blame import is_anothers
from ortdoctor.diagnose.signatures.scan import Hit, Hits
from ortdoctor.diagnose.signatures.symptom import CHECK_MODEL, RUN, Reader, Symptom, check_command
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.catalog.providers import CUDA

CAUSES = {
    "CUDA": {
        3: "session-after-fork driver-fails",
        errors.STUB_LIBRARY: "driver-is-stub",
        errors.INSUFFICIENT_DRIVER: "driver-too-old driver-missing",
        errors.NEEDS_NEWER_DRIVER: "driver-too-old",
        46: "gpu-busy driver-fails",
        98: "gpu-unsupported",
        errors.NO_DEVICE: "no-device devices-hidden driver-missing",
        errors.INVALID_DEVICE: "devices-hidden",
        errors.NO_KERNEL_IMAGE: "gpu-unsupported",
        errors.PTX_TOO_NEW: "driver-too-old",
        **dict.fromkeys((200, 218), "gpu-unsupported driver-too-old"),
        221: "driver-fails",
        304: "driver-fails",
        **dict.fromkeys((700, 701, 702, 719), "model-node-fails"),
        801: "driver-missing driver-too-old",
        802: "driver-fails",
        errors.SYSTEM_DRIVER_MISMATCH: "driver-mismatch",
        errors.COMPAT_NOT_SUPPORTED: "driver-mismatch",
        805: "driver-fails",
        **dict.fromkeys((900, 901), "option-causes-failure"),
        999: "driver-fails",
    },
    "CUDNN": {
        **dict.fromkeys((14, 1002), "library-mixed"),
        **dict.fromkeys((11, 1008, 3008, 3009), "library-missing library-off-path library-mixed"),
        **dict.fromkeys((6, 3007), "gpu-unsupported"),
        **dict.fromkeys((5000, 5003), "gpu-unsupported library-mixed out-of-memory"),
        **dict.fromkeys((1, 4, 1001, 4000), "out-of-memory library-mixed gpu-unsupported"),
        **dict.fromkeys((3, 9, 2000, 3000), "model-node-fails input-mismatch library-mixed"),
        8: "gpu-unsupported out-of-memory library-mixed",
        3005: "driver-too-old",
        3006: "library-wrong-major library-mixed",
    },
    "CUBLAS": {
        1: "out-of-memory library-mixed driver-fails",
        8: "gpu-unsupported",
        **dict.fromkeys((13, 14, 15), "model-node-fails library-mixed gpu-unsupported"),
    },
}
# What mends the CUDA errors that the driver gives by itself.
REMEDIES = {
    304: "in a container or sandbox, see whether its seccomp or Landlock policy blocks the driver",
    # With no daemon to reach, the driver does without MPS: see nvidia-cuda-mps-control(1).
    805: "read MPS's control.log and server.log, and see that its server accepts this user",
    802: "start nvidia-fabricmanager, of the same release as the driver",
    999: "reboot, or on Linux itself reload the nvidia_uvm module; this is common after a suspend",
}
# cuDNN's front end gives the name of the status, and a number of its own.
_CUDNN_NAMES = {
    "CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH": 1002,
    "CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED": 1008,
    "CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH": 3007,
    "CUDNN_STATUS_EXECUTION_FAILED_CUDART": 5003,
}
_CLUES = {
    **{api: rf"{api} failure (\d{{1,9}}):" for api in CAUSES},
    "CUDA by name": r"cudaError(?=[A-Z])\w{5,60}",
    "CUDNN by name": "|".join(_CUDNN_NAMES),
    "cuDNN's front end": r"CUDNN_FE failure \d+:",
}


def numbers_for(cause: str, api: str = "CUDA") -> list[int]:
    """The errors of which this finding code is the likeliest cause."""
    return [number for number, causes in CAUSES[api].items() if causes.split()[0] == cause]


def _failures(hits: Hits) -> Iterator[tuple[str, int, Hit]]:
    for api in CAUSES:
        yield from ((api, int(hit.groups[0]), hit) for hit in hits[api])
    if not hits["ORT"]:  # PyTorch and others print these names too
        return
    for hit in hits["CUDA by name"]:
        if not is_anothers(hit, hits):
            yield from (("CUDA", number, hit) for number in errors.failures_in(hit.text))
    for hit in hits["CUDNN by name"]:
        if not is_anothers(hit, hits):
            yield "CUDNN", _CUDNN_NAMES[hit.text.upper()], hit


def _read(hits: Hits) -> Iterator[Symptom]:
    for api, number, hit in _failures(hits):
        if causes := tuple(CAUSES[api].get(number, "").split()):
            command = RUN if "session-after-fork" in causes else check_command(CUDA)
            summary = f"ORT got {errors.describe(api, number)}"
            advice = REMEDIES.get(number, "") if api == "CUDA" else ""
            yield Symptom(summary, causes, (hit,), CUDA, command, advice)
    for hit in () if hits["CUDNN by name"] else hits["cuDNN's front end"][:1]:
        causes = ("gpu-unsupported", "library-mixed", "out-of-memory", "model-node-fails")
        command = f"{CHECK_MODEL} --require cuda"
        yield Symptom("cuDNN cannot build or run a kernel", causes, (hit,), CUDA, command)


READER = Reader(_CLUES, _read)
