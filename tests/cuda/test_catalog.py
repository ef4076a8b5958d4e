import pytest

from ortdoctor.facts.catalog import cuda, cuda_versions, error_codes
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.snapshot.gpu import GpuCode


@pytest.mark.parametrize(
    ("name", "component", "major"),
    [
        ("libcudart.so.11.0", "cudart", 11),
        ("cudart64_110.dll", "cudart", 11),
        ("libcublasLt.so.12.9.3.13", "cublas", 12),
        ("CUBLASLT64_13.DLL", "cublas", 13),
        ("libcufft.so.11", "cufft", 12),
        ("cufft64_12.dll", "cufft", 13),
        ("libcurand.so.10", "curand", None),
        ("nvrtc64_120_0.dll", "nvrtc", 12),
        ("libnvrtc-builtins.so.12.9", "nvrtc", 12),
        ("nvJitLink_130_0.dll", "nvjitlink", 13),
        ("libcudnn.so", "cudnn", None),
        ("libcudnn_ops_infer.so.8", "cudnn", 8),
        ("cudnn_engines_precompiled64_9.dll", "cudnn", 9),
        ("nvinfer_10.dll", "tensorrt", 10),
        ("libnvonnxparser.so.8", "tensorrt", 8),
        ("libtensorrt_rtx.so.1", "tensorrt-rtx", 1),
        ("libcuda.so.595.45.04", "driver", None),
        ("nvcuda.dll", "driver", None),
        ("libnvidia-ml.so.1", "nvml", None),
    ],
)
def test_a_name_tells_its_component_and_major(name, component, major):
    library = cuda.nvidia_library(name)
    assert (library.component, library.major) == (component, major)


@pytest.mark.parametrize(
    "name", ["libcurl.so.4", "libcups.so.2", "libcudart_static.a", "libcudadebugger.so.1", ""]
)
def test_other_names_are_not_nvidias(name):
    assert cuda.nvidia_library(name) is None


@pytest.mark.parametrize(
    ("name", "major", "pip", "conda"),
    [
        ("libcudart.so.11.0", None, "nvidia-cuda-runtime-cu11", "cudatoolkit=11.8"),
        ("libcufft.so.11", None, "nvidia-cufft-cu12", "libcufft=11"),
        ("libcufft.so.12", 12, "nvidia-cufft==12.*", "libcufft=12"),
        ("libcurand.so.10", 13, "nvidia-curand==10.4.*", "libcurand=10.4"),
        ("libcudnn_ops.so.9", 13, "nvidia-cudnn-cu13==9.*", "cudnn=9"),
        ("libnvinfer.so.10", 12, "tensorrt-cu12-libs==10.*", None),
        ("libcurand.so.10", None, None, None),
        ("libcudart.so.14", 14, None, None),
        ("libcuda.so.1", 12, None, None),
    ],
)
def test_requirements_are_pinned_to_the_major(name, major, pip, conda):
    assert (cuda.pip_requirement(name, major), cuda.conda_requirement(name, major)) == (pip, conda)


def test_cudnn_is_opened_late_from_1_28():
    assert cuda.late_libraries(CUDA, "1.27.0", "linux", {}) == ("libcuda.so.1",)
    assert cuda.late_libraries(CUDA, "1.28.0", "windows", {}) == ("nvcuda.dll", "cudnn64_9.dll")
    assert cuda.late_libraries("OpenVINOExecutionProvider", "1.32.0", "linux", None) == ()


def test_cudnn_needs_its_usual_parts_and_those_that_lie_beside_it():
    beside = ["libcudnn_ext.so.9", "libcudnn_ops_infer.so.8", "libcudnn_ops.so.9.1.0"]
    usual = cuda.late_parts("libcudnn.so.9", [])
    assert "libcudnn_graph.so.9" in usual
    assert cuda.late_parts("libcudnn.so.9", beside) == (*usual, "libcudnn_ext.so.9")
    assert "cudnn_cnn_infer64_8.dll" in cuda.late_parts("cudnn64_8.dll", [])
    assert cuda.late_parts("libcudnn_graph.so.9", beside) == ()


@pytest.mark.parametrize(
    ("cubins", "ptx", "capability", "way"),
    [
        (["80"], [], "8.9", "cubin"),
        (["86"], [], "8.0", None),
        (["80"], [], "9.0", None),
        (["80"], ["80"], "12.0", "ptx"),
        ([], ["120"], "10.3", None),
        (["120a"], [], "12.0", "cubin"),
        (["120a"], ["120a"], "12.1", None),
        (["100f"], [], "10.3", "cubin"),
        ([], ["100f"], "12.0", None),
    ],
)
def test_which_gpus_run_which_code(cubins, ptx, capability, way):
    assert cuda_versions.runs_on(GpuCode(tuple(cubins), tuple(ptx)), release(capability)) == way


def test_error_numbers_are_read_from_orts_messages():
    said = "CUDA failure 35: old ; CUDNN failure 1002: x CUDNN_FE failure 6: y"
    assert error_codes.failures_in(said) == {35}
    assert error_codes.failures_in(said, "CUDNN") == {1002}
    assert error_codes.failures_in("CUDA error cudaErrorNoKernelImageForDevice:no") == {209}
