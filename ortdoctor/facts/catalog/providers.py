"""The execution providers that ORT is known to have.

Sources: onnxruntime/core/session/provider_bridge_ort.cc, and the wheels named here. A provider
that is not listed is still probed, under the name that ORT gives it.
"""

from __future__ import annotations

import re
from typing import NamedTuple

SUFFIX = "ExecutionProvider"
CUDA = "CUDAExecutionProvider"


class Provider(NamedTuple):
    prefix: str  # ORT's name, less "ExecutionProvider"
    title: str
    aliases: tuple[str, ...] = ()
    library: str | None = None  # the x of onnxruntime_providers_x, unless it is built in
    distributions: tuple[str, ...] = ()  # PyPI builds of ORT that exist for it
    plugin_distributions: tuple[str, ...] = ()
    systems: tuple[str, ...] = ("linux", "windows")  # where those are published
    stack: str | None = None  # what supplies the libraries that it links
    stack_folders: tuple[str, ...] = ()  # where that is usually installed; * matches in a name
    opens: tuple[str, str] | None = None  # a Linux library that it opens late, and its package
    device: str | None = None  # what it needs to find
    no_device_text: str | None = None  # a pattern for what it prints when it finds no device
    remote: bool = False  # it calls a service, so it is never run

    @property
    def name(self) -> str:
        return self.prefix + SUFFIX


_ROCM_FOLDERS = ("/opt/rocm/lib", "/opt/rocm-*/lib")
_NO_HIP_DEVICE = r"HIP failure 100\b|no ROCm-capable device is detected"

PROVIDERS = (
    Provider("CPU", "CPU", distributions=("onnxruntime",), systems=("linux", "windows", "macos")),
    Provider("CUDA", "CUDA", library="cuda", distributions=("onnxruntime-gpu",)),
    Provider("Tensorrt", "TensorRT", ("trt",), library="tensorrt"),
    Provider(
        "NvTensorRTRTX",
        "TensorRT RTX",
        ("trt-rtx", "nv-tensorrt-rtx"),
        library="nv_tensorrt_rtx",
        distributions=("onnxruntime-trt-rtx",),
        plugin_distributions=(
            "onnxruntime-ep-nv-tensorrt-rtx-cu12",
            "onnxruntime-ep-nv-tensorrt-rtx-cu13",
        ),
    ),
    Provider(
        "OpenVINO",
        "OpenVINO",
        library="openvino",
        distributions=("onnxruntime-openvino",),
        plugin_distributions=("onnxruntime-ep-openvino",),
        device="an Intel processor, GPU or NPU",  # for the plugin; the full build takes any x86
        stack="the OpenVINO release that this build was made for",
        stack_folders=("/opt/intel/openvino*/runtime/lib/intel64",),
    ),
    Provider(
        "ROCM",
        "ROCm",
        library="rocm",
        distributions=("onnxruntime-rocm",),
        systems=("linux",),
        stack="AMD's ROCm",
        stack_folders=_ROCM_FOLDERS,
        device="an AMD GPU, with /dev/kfd and /dev/dri open to this user",
        no_device_text=_NO_HIP_DEVICE,
    ),
    Provider(
        "MIGraphX",
        "MIGraphX",
        library="migraphx",
        distributions=("onnxruntime-migraphx",),
        systems=("linux",),
        stack="AMD's ROCm with MIGraphX",
        stack_folders=_ROCM_FOLDERS,
        device="an AMD GPU, with /dev/kfd and /dev/dri open to this user",
        no_device_text=_NO_HIP_DEVICE,
    ),
    Provider("Dml", "DirectML", distributions=("onnxruntime-directml",), systems=("windows",)),
    Provider("CoreML", "CoreML", systems=("macos",)),
    Provider(
        "QNN",
        "QNN",
        library="qnn",
        plugin_distributions=("onnxruntime-qnn",),
        device="a Qualcomm NPU or GPU",
        no_device_text="Could not determine default backend path for device",
    ),
    Provider(
        "WebGpu",
        "WebGPU",
        distributions=("onnxruntime-webgpu",),
        plugin_distributions=("onnxruntime-ep-webgpu",),
        systems=("linux", "windows", "macos"),
        opens=("libvulkan.so.1", "libvulkan1 on Debian and Ubuntu"),
        device="a GPU with a Vulkan, Direct3D 12 or Metal driver",
        no_device_text=r"Failed to get a WebGPU adapter|No supported adapters",
    ),
    Provider("Dnnl", "oneDNN", library="dnnl", stack="oneDNN"),
    Provider("Xnnpack", "XNNPACK"),
    Provider(
        "CANN",
        "CANN",
        library="cann",
        distributions=("onnxruntime-cann",),
        systems=("linux",),
        stack="Huawei's CANN toolkit",
        stack_folders=("/usr/local/Ascend/ascend-toolkit/latest/lib64",),
    ),
    Provider("VitisAI", "Vitis AI", library="vitisai"),
    Provider("Azure", "Azure", remote=True),
)

_LIBRARY_FILE = re.compile(r"(?:lib)?onnxruntime_providers_(\w+)\.(?:so|dll|dylib)", re.IGNORECASE)


def _fold(text: str) -> str:
    return re.sub(r"[\s_-]", "", text).lower().removesuffix(SUFFIX.lower())


def find(name: str) -> Provider | None:
    """By its short or full name, in any case."""
    wanted = _fold(name)
    return next(
        (p for p in PROVIDERS if wanted in map(_fold, (p.prefix, p.title, *p.aliases))), None
    )


def describe(name: str) -> Provider:
    """The provider's entry, or a bare one for a provider that is not listed."""
    short = name.removesuffix(SUFFIX) or name
    return find(name) or Provider(short, short)


def same(one: str, other: str) -> bool:
    return _fold(describe(one).prefix) == _fold(describe(other).prefix)


def title(name: str) -> str:
    return describe(name).title


def library_stem(file_name: str) -> str | None:
    """ "cuda" for libonnxruntime_providers_cuda.so; None for a file that is no provider library."""
    match = _LIBRARY_FILE.fullmatch(file_name)
    return match[1].lower() if match else None


def library_file(stem: str, system: str) -> str:
    patterns = {"windows": "{}.dll", "macos": "lib{}.dylib"}
    return patterns.get(system, "lib{}.so").format(f"onnxruntime_providers_{stem}")


def of_library(file_name: str) -> Provider | None:
    stem = library_stem(file_name)
    return next((p for p in PROVIDERS if stem and p.library == stem), None)


def is_plugin(distribution: str) -> bool:
    return any(distribution in provider.plugin_distributions for provider in PROVIDERS)


def of_distribution(distribution: str) -> Provider | None:
    return next(
        (p for p in PROVIDERS if distribution in (*p.distributions, *p.plugin_distributions)), None
    )
