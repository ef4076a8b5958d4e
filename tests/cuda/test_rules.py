"""The driver and device rules on hosts that cannot be built here: containers, WSL, other GPUs."""

from dataclasses import replace

import pytest

from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.snapshot.gpu import (
    Device,
    DriverCall,
    GpuCode,
    GpuFacts,
    GpuHost,
    LibraryCheck,
    LibraryLoad,
)
from ortdoctor.facts.snapshot.linking import Binary, Closure, LibraryCopy, Link, Place
from ortdoctor.facts.snapshot.process import ChildRun, Crash, Frame, LoaderTrace
from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU, Platform, Request, Runtime, TargetFacts
from ortdoctor.output.sections.gpu import gpu_lines

PROVIDER = "/env/libonnxruntime_providers_cuda.so"
DRIVER = "/usr/lib/libcuda.so.1"
CODE_1_22 = GpuCode(("60", "70", "75", "80", "86", "90"), ("90",), "8.2")
CODE_1_32 = GpuCode(("75", "80", "86", "89", "90a", "120a"))
BARE_METAL = GpuHost(pci_gpus=1, kernel_module="550.54.14", device_files=("/dev/nvidia0",))
NO_GPU = DriverCall("finished", "cuInit", path=DRIVER, error=100, cuda_version="13.0")


def driver_with(*capabilities, cuda="13.0"):
    devices = tuple(Device("GPU", capability, 1 << 33) for capability in capabilities)
    return DriverCall("finished", path=DRIVER, cuda_version=cuda, devices=devices)


def failing(said):
    return ProviderRun(CUDA, "fallback", ChildRun("finished", stderr=said), "load")


def crashing(sought):
    trace = LoaderTrace(ends_in_initialiser=True, ends_in_search_for=sought)
    return ProviderRun(
        CUDA, "crash", ChildRun("crashed", crash=Crash("SIGSEGV"), trace=trace), "load"
    )


def scene(run, driver=None, *, host=BARE_METAL, code=CODE_1_32, libraries=(), checks=(), **fields):
    """With CODE_1_22 it is ORT 1.22 on CUDA 12. With no driver, its library is missing."""
    version, cudart = ("1.22.0", 12) if code is CODE_1_22 else ("1.32.0", 13)
    chosen = Place(driver.path, "ld.so.cache") if driver else None
    links = [Link("libcuda.so.1", PROVIDER, "found" if driver else "missing", "late", chosen)]
    links += [Link(x.name, PROVIDER, "found", chosen=Place(x.path, "RPATH")) for x in libraries]
    binary = Binary(PROVIDER, "elf", needed=(f"libcudart.so.{cudart}",))
    snapshot = Snapshot(
        TargetFacts("python", "/env", Platform("linux", "x86-64", 64)),
        runtime=Runtime("/env/ort.so", version=version, package="onnxruntime-gpu", purpose=(CUDA,)),
        python=PythonFacts("/env/bin/python", "3.11.7"),
        closures=(Closure(PROVIDER, "provider", CUDA, tuple(links), {PROVIDER: binary}),),
        copies=tuple(libraries),
        runs=(run, ProviderRun(CPU, "works", ChildRun("finished"))),
        gpu=GpuFacts(host, driver, code={CUDA: code}, checks=checks),
    )
    return replace(snapshot, **fields)


def alarms(snapshot):
    report = diagnose(snapshot)
    assert not [gap for gap in report.not_checked if gap.required]  # no rule has raised
    return [finding for finding in report.findings if finding.severity != "note"]


def the_alarm(snapshot, code):
    (finding,) = alarms(snapshot)
    assert finding.code == code
    return "\n".join([finding.summary, *(f"{f.summary} {f.command}" for f in finding.fixes)])


@pytest.mark.parametrize(
    ("host", "variables", "advice"),
    [
        (GpuHost(pci_gpus=0), {}, "no NVIDIA GPU"),
        (GpuHost(pci_gpus=1, kernel_module=""), {}, "580 or newer"),
        (BARE_METAL, {}, "libraries of driver 550.54.14"),
        (GpuHost(pci_gpus=0, wsl=True), {}, "on Windows"),
        (GpuHost(jetson=True), {}, "JetPack"),
        (replace(BARE_METAL, container="docker"), {}, "--gpus all"),
        (
            replace(BARE_METAL, container="docker"),
            {"NVIDIA_DRIVER_CAPABILITIES": "utility"},
            "utility,compute",
        ),
    ],
)
def test_a_missing_driver_is_explained_for_its_host(host, variables, advice):
    snapshot = scene(failing("CUDA failure 35: "), host=host, environment=variables)
    assert advice in the_alarm(snapshot, "driver-missing")


@pytest.mark.parametrize("wsl", [False, True])
def test_wsl_has_no_kernel_module_to_show_that_its_host_has_a_driver(wsl):
    snapshot = scene(failing("CUDA failure 35: "), host=GpuHost(container="docker", wsl=wsl))
    assert ("host, install" in the_alarm(snapshot, "driver-missing")) != wsl


def test_a_driver_off_the_path_is_not_missing():
    copy = LibraryCopy(
        "libcuda.so.1", "/usr/local/nvidia/lib64/libcuda.so.1", "driver", machine="x86-64"
    )
    snapshot = scene(failing("CUDA failure 35: "), copies=(copy,))
    assert [finding.code for finding in alarms(snapshot)] == ["library-off-path"]
    of_32_bits = replace(snapshot, copies=(replace(copy, machine="x86", bits=32),))
    assert "driver-missing" in [finding.code for finding in alarms(of_32_bits)]


@pytest.mark.parametrize(
    ("run", "verdict"),
    [
        (crashing("libcuda.so.1"), "pass"),
        (crashing(None), "fail"),
        (failing("CUDA failure 35: "), "pass"),
        (failing("something else went wrong"), "fail"),
    ],
)
def test_a_missing_driver_excuses_only_what_it_causes(run, verdict):
    assert diagnose(scene(run, request=Request("no-device"))).verdict == verdict


@pytest.mark.parametrize(
    ("host", "variables", "code", "words"),
    [
        (GpuHost(pci_gpus=0), {"CUDA_VISIBLE_DEVICES": ""}, "no-device", "no NVIDIA GPU"),
        (GpuHost(1, "", nouveau=True), {"CUDA_VISIBLE_DEVICES": "0"}, "no-device", "nouveau"),
        (BARE_METAL, {"CUDA_VISIBLE_DEVICES": "-1"}, "devices-hidden", "scheduler"),
        (GpuHost(wsl=True), {"CUDA_VISIBLE_DEVICES": ""}, "devices-hidden", "unset"),
        (replace(BARE_METAL, denied_files=("/dev/nvidia0",)), {}, "devices-hidden", "scheduler"),
        (replace(BARE_METAL, container="docker", device_files=()), {}, "devices-hidden", "--gpus"),
        (replace(BARE_METAL, container="docker"), {}, "no-device", "nvidia-smi"),
    ],
)
def test_a_hidden_gpu_is_told_from_an_absent_one(host, variables, code, words):
    snapshot = scene(failing("CUDA failure 100: "), NO_GPU, host=host, environment=variables)
    assert words in the_alarm(snapshot, code)


@pytest.mark.parametrize(
    ("capability", "requirement"),
    [
        ("3.7", "CMAKE_CUDA_ARCHITECTURES=37"),
        ("5.2", "onnxruntime-gpu==1.20.2"),
        ("7.0", "nvidia-cudnn-cu12==9.*,<9.11"),
        ("10.0", "onnxruntime-gpu==1.28.0"),
        ("10.3", "onnxruntime-gpu==1.26.0"),
        ("12.1", "onnxruntime-gpu==1.28.0"),
    ],
)
def test_an_unsupported_gpu_gets_the_newest_ort_that_runs_on_it(capability, requirement):
    snapshot = scene(failing("cudaErrorNoKernelImageForDevice"), driver_with(capability))
    assert requirement in the_alarm(snapshot, "gpu-unsupported")


@pytest.mark.parametrize(
    ("system", "version", "capability", "requirement"),
    [
        ("linux", "1.23.0", "12.0", "==1.23.2"),
        ("windows", "1.26.0", "7.0", "==1.20.2"),
        ("windows", "1.26.0", "8.0", "==1.20.2"),
    ],
)
def test_a_release_with_less_code_than_its_neighbours(system, version, capability, requirement):
    driver = driver_with(capability, cuda="12.8")
    snapshot = scene(failing("cudaErrorNoKernelImageForDevice"), driver, code=CODE_1_22)
    snapshot = replace(
        snapshot,
        target=replace(snapshot.target, platform=Platform(system, "x86-64", 64)),
        runtime=replace(snapshot.runtime, version=version),
        gpu=replace(snapshot.gpu, code={CUDA: GpuCode(("61", "75", "86"), ("90a",))}),
    )
    assert requirement in the_alarm(snapshot, "gpu-unsupported")


def with_nvml(snapshot, **facts):
    """NVML tells these of the one GPU."""
    device = Device("GPU", "8.6", address="0000:3b")
    driver = snapshot.gpu.driver
    driver = driver if driver.error else replace(driver, devices=(device,))
    nvml = DriverCall("finished", devices=(replace(device, **facts),))
    return replace(snapshot, gpu=replace(snapshot.gpu, driver=driver, nvml=nvml))


@pytest.mark.parametrize(
    ("said", "facts", "code", "words"),
    [
        ("CUDA failure 46: ", {"compute_mode": "exclusive"}, "gpu-busy", "to itself"),
        ("CUDA failure 46: ", {"compute_mode": "prohibited"}, "gpu-busy", "PROHIBITED"),
        ("CUDA failure 46: ", {}, "gpu-busy", "busy or unavailable"),
        ("?", {"compute_mode": "exclusive"}, "silent-fallback", ""),
        ("CUBLAS failure 1: ", {"free_memory": 1 << 27}, "out-of-memory", "no memory left"),
        ("CUBLAS failure 1: ", {"free_memory": 1 << 33}, "silent-fallback", ""),
        ("CUBLAS failure 1: ", {"free_memory": 0, "mig": True}, "silent-fallback", ""),
        ("CUDA failure 2: ", {"free_memory": 1 << 33, "mig": True}, "out-of-memory", "left"),
        ("CUDA failure 2: ", {"free_memory": 1 << 33}, "silent-fallback", ""),
        ("?", {"free_memory": 0}, "silent-fallback", ""),
    ],
)
def test_a_gpu_that_others_use(said, facts, code, words):
    assert words in the_alarm(with_nvml(scene(failing(said), driver_with()), **facts), code)


def test_a_limit_on_the_address_space_is_not_the_drivers_fault():
    snapshot = scene(failing("CUDA failure 2: "), replace(NO_GPU, error=2))
    assert the_alarm(snapshot, "driver-fails")
    limited = replace(snapshot, target=replace(snapshot.target, memory_limit=1 << 33))
    assert "ulimit -v" in the_alarm(limited, "out-of-memory")


@pytest.mark.parametrize(
    ("value", "error", "mig", "code", "words"),
    [
        ("1", 100, None, "devices-hidden", "hides every GPU"),
        ("GPU-id", 100, None, "devices-hidden", "may hide"),
        ("0,0", 101, None, "devices-hidden", "unset"),
        ("0", 100, None, "no-device", "finds no GPU"),
        ("0", 100, True, "devices-hidden", "MIG"),
        ("0", 3, True, "devices-hidden", "MIG"),
        ("0", 3, None, "driver-fails", ""),
    ],
)
def test_the_variable_is_blamed_only_for_a_value_that_can_hide(value, error, mig, code, words):
    run, variables = failing(f"CUDA failure {error}: "), {"CUDA_VISIBLE_DEVICES": value}
    snapshot = scene(run, replace(NO_GPU, error=error), environment=variables)
    assert words in the_alarm(with_nvml(snapshot, mig=mig), code)


def test_the_gpus_of_other_jobs_are_no_obstacle():
    files = ("/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia0", "/dev/nvidia1")
    host = replace(BARE_METAL, device_files=files, denied_files=("/dev/nvidia1",))
    snapshot = scene(failing("CUDA failure 802: "), replace(NO_GPU, error=802), host=host)
    assert "fabricmanager" in the_alarm(snapshot, "driver-fails")


@pytest.mark.parametrize(("more", "advice"), [((), "modprobe"), (("/dev/nvidia-uvm",), "suspend")])
def test_an_unknown_error_is_put_down_to_uvm(more, advice):
    host = replace(BARE_METAL, device_files=("/dev/nvidiactl", "/dev/nvidia0", *more))
    snapshot = scene(failing("CUDA failure 999: "), replace(NO_GPU, error=999), host=host)
    assert advice in the_alarm(snapshot, "driver-fails")


def test_wsl_is_told_to_use_the_library_of_windows():
    paths = ("/usr/lib/wsl/lib/libcuda.so.1", DRIVER)
    copies = tuple(LibraryCopy("libcuda.so.1", path, "driver") for path in paths)
    snapshot = scene(failing("CUDA failure 100: "), NO_GPU, host=GpuHost(wsl=True), copies=copies)
    advice = the_alarm(snapshot, "no-device")
    assert (advice.count("export"), "=/usr/lib/wsl/lib" in advice) == (1, True)
    assert "install the driver again" not in advice


@pytest.mark.parametrize(
    ("capability", "module", "code", "words"),
    [
        ("12.0", "libcuda.so.1", "still-compiling", "onnxruntime-gpu==1.28.0"),
        ("8.6", "libnvidia-ptxjitcompiler.so.1", "still-compiling", "is still compiling"),
        ("8.6", "libnvinfer.so.10", "still-compiling", "TensorRT"),
        ("8.6", "libcuda.so.1", "hang", ""),
    ],
)
def test_a_compiler_at_work_is_told_from_a_hang(capability, module, code, words):
    run = ProviderRun(CUDA, "hang", ChildRun("timed-out", hung_at=(Frame(module),)), "run")
    assert words in the_alarm(scene(run, driver_with(capability), code=CODE_1_22), code)


def test_only_the_gpu_that_is_asked_for_counts():
    snapshot = scene(failing("CUDA failure 700: "), driver_with("6.1", "8.6"))
    assert [finding.code for finding in alarms(snapshot)] == ["gpu-unsupported"]
    second = replace(snapshot, request=Request(provider_options={"": {"device_id": "1"}}))
    assert "gpu-unsupported" not in [finding.code for finding in alarms(second)]


def test_an_older_minor_is_too_old_only_for_ptx():
    def codes(capability):
        driver = driver_with(capability, cuda="12.0")
        return [
            f.code for f in alarms(scene(failing("CUDA failure 222: "), driver, code=CODE_1_22))
        ]

    assert codes("12.0") == ["driver-too-old"]
    assert "driver-too-old" not in codes("8.6")


def test_a_driver_that_does_not_load_explains_the_crash():
    driver = DriverCall("finished", "loading the library", load_error="file too short", path=DRIVER)
    assert DRIVER in the_alarm(scene(crashing(None), driver, code=CODE_1_22), "driver-fails")


def test_nvml_alone_raises_no_alarm_while_cuda_works():
    snapshot = scene(ProviderRun(CUDA, "works", ChildRun("finished")), driver_with("8.6"))
    nvml = DriverCall("finished", "nvmlInit", error=18)
    assert alarms(replace(snapshot, gpu=replace(snapshot.gpu, nvml=nvml))) == []


def test_a_leftover_part_of_a_newer_cudnn_is_no_fault():
    def codes(part):
        main = LibraryCopy("libcudnn.so.9", "/env/libcudnn.so.9", "pip", version="9.1.0.70")
        other = LibraryCopy(part, f"/env/{part}", "pip", version="9.29.0.40")
        check = LibraryCheck(CUDA, (LibraryLoad(part, other.path, "undefined symbol: f"),))
        snapshot = scene(failing("CUDA failure 35: "), libraries=(main, other), checks=(check,))
        return [f.code for f in alarms(replace(snapshot, request=Request("no-device")))]

    assert codes("libcudnn_ext.so.9") == []
    assert codes("libcudnn_ops.so.9") == ["library-mixed"]


@pytest.mark.parametrize(("said", "severity"), [("", "warning"), ("CUBLAS failure 1: ", "error")])
def test_two_releases_are_an_error_only_where_that_library_fails(said, severity):
    blas = LibraryCopy("libcublas.so.13", "/a/libcublas.so.13", "toolkit", version="13.0.2.14")
    light = LibraryCopy("libcublasLt.so.13", "/b/libcublasLt.so.13", "pip", version="13.1.0.3")
    found = alarms(scene(failing(said), driver_with("8.6"), libraries=(blas, light)))
    assert [f.severity for f in found if f.code == "library-mixed"] == [severity]


def test_the_inventory_has_the_driver_its_gpus_and_the_providers_code():
    text = "\n".join(gpu_lines(scene(failing(""), driver_with("8.6"))))
    for words in ("550.54.14", "CUDA up to 13.0", "capability 8.6, 8 GiB", "9.0a, 12.0a"):
        assert words in text


def on_windows(snapshot):
    return replace(
        snapshot, target=replace(snapshot.target, platform=Platform("windows", "x86-64"))
    )


def test_an_unknown_error_is_not_put_down_to_uvm_where_there_is_none():
    run, driver = failing("CUDA failure 999: "), replace(NO_GPU, error=999)
    in_wsl = the_alarm(scene(run, driver, host=GpuHost(wsl=True)), "driver-fails")
    native = the_alarm(on_windows(scene(run, driver, host=GpuHost())), "driver-fails")
    assert "wsl --shutdown" in in_wsl and "restart Windows" in native
    assert "uvm" not in in_wsl + native


@pytest.mark.parametrize("wsl", [False, True])
def test_wsl_is_told_to_upgrade_the_driver_on_windows(wsl):
    driver = driver_with("8.6", cuda="12.4")
    snapshot = scene(failing("CUDA failure 35: "), driver, host=GpuHost(wsl=wsl))
    assert ("on Windows" in the_alarm(snapshot, "driver-too-old")) == wsl


@pytest.mark.parametrize(
    ("jetson", "cubins", "is_believed"),
    [(True, ("80",), True), (True, ("80", "87"), False), (False, ("80",), False)],
)
def test_a_jetson_that_refuses_desktop_code_is_believed(jetson, cubins, is_believed):
    run, host = failing("cudaErrorNoKernelImageForDevice"), GpuHost(jetson=jetson)
    snapshot = scene(run, driver_with("8.7"), host=host, code=GpuCode(cubins))
    seen = [
        f for f in alarms(snapshot) if (f.code, f.confidence) == ("gpu-unsupported", "observed")
    ]
    assert bool(seen) == is_believed


@pytest.mark.parametrize(
    ("cuda", "code"), [("12.8", "gpu-unsupported"), ("12.0", "driver-too-old")]
)
def test_ptx_that_does_not_compile_is_the_builds_fault_unless_the_driver_is_old(cuda, code):
    run = failing("CUDA error cudaErrorInvalidPtx:a PTX JIT compilation failed")
    assert the_alarm(scene(run, driver_with("12.0", cuda=cuda), code=CODE_1_22), code)


@pytest.mark.parametrize(("capability", "codes"), [("12.0", ["ptx-not-cached"]), ("8.6", [])])
def test_a_cache_matters_only_to_a_gpu_that_needs_ptx(capability, codes):
    run = ProviderRun(CUDA, "works", ChildRun("finished"))
    snapshot = scene(run, driver_with(capability), code=CODE_1_22)
    assert alarms(snapshot) == []
    snapshot = replace(snapshot, gpu=replace(snapshot.gpu, cache_obstacle="/.nv/ComputeCache"))
    assert [finding.code for finding in alarms(snapshot)] == codes
