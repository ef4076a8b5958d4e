import pytest

from ortdoctor.collect.gpu.host import linux_host
from ortdoctor.diagnose.rules.gpu.queries import has_nvidia_gpu
from ortdoctor.facts.snapshot.gpu import GpuFacts, GpuHost
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from ortdoctor.system.files import Files


def pci(slot, vendor, kind):
    folder = f"sys/bus/pci/devices/0000:{slot}"
    return {f"{folder}/vendor": f"{vendor}\n", f"{folder}/class": f"{kind}\n"}


def host_with(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return linux_host(Files(str(root)))


INTEL_GRAPHICS = pci("00:02.0", "0x8086", "0x030000")
NVIDIA_AUDIO = pci("01:00.1", "0x10de", "0x040300")
NVIDIA_3D = pci("01:00.0", "0x10de", "0x030200")


def test_a_container_that_was_given_a_gpu(tmp_path):
    banner = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.14  Thu Feb 22 2024\n"
    files = {"proc/driver/nvidia/version": banner, ".dockerenv": "", "dev/null": ""}
    files |= {"dev/nvidiactl": "", "dev/nvidia0": "", **NVIDIA_3D, **NVIDIA_AUDIO}
    assert host_with(tmp_path, files) == GpuHost(
        pci_gpus=1,
        kernel_module="550.54.14",
        device_files=("/dev/nvidia0", "/dev/nvidiactl"),
        container="docker",
    )


def test_nouveau_in_place_of_nvidias_module(tmp_path):
    host = host_with(tmp_path, {"sys/module/nouveau/refcnt": "1", **NVIDIA_3D})
    assert (host.kernel_module, host.nouveau) == ("", True)


def test_without_sys_and_proc_nothing_is_known(tmp_path):
    assert host_with(tmp_path, {}) == GpuHost()


@pytest.mark.parametrize(
    ("files", "answer"),
    [
        (NVIDIA_3D, True),
        (INTEL_GRAPHICS | NVIDIA_AUDIO, False),
        (INTEL_GRAPHICS | {"proc/sys/kernel/osrelease": "5.15.1-microsoft-standard-WSL2"}, None),
        ({"proc/device-tree/compatible": "nvidia,p3737\0nvidia,tegra234\0"}, True),
        (INTEL_GRAPHICS | {"dev/nvidiactl": ""}, False),
        (INTEL_GRAPHICS | {"dev/nvidia0": ""}, None),
        ({"sys/module/virtio/refcnt": "1"}, False),
        ({}, None),
    ],
)
def test_whether_there_is_a_gpu(tmp_path, files, answer):
    gpu = GpuFacts(host_with(tmp_path, files))
    assert (
        has_nvidia_gpu(Snapshot(TargetFacts("python", "/", Platform("linux")), gpu=gpu)) is answer
    )
