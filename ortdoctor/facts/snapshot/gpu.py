"""The NVIDIA driver, its devices, and what a provider has code for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from ortdoctor.facts.snapshot.process import Crash, Ending
from ortdoctor.support.record import record


@record
class Device:
    name: str | None = None
    capability: str | None = None  # such as "8.6"
    memory: int | None = None  # bytes
    address: str | None = None  # its PCI domain and bus, since CUDA and NVML number GPUs apart
    # Only NVML tells these.
    free_memory: int | None = None
    compute_mode: str | None = None  # "default", "exclusive" or "prohibited"
    mig: bool | None = None  # whether it is split into instances


@record
class DriverCall:
    """What one child learnt from the CUDA driver API, or from NVML."""

    ending: Ending
    last_call: str | None = None  # the one that failed, hung or crashed, if any did
    crash: Crash | None = None
    load_error: str | None = None
    path: str | None = None  # the library that answered
    error: int | None = None  # in that API's own numbers
    cuda_version: str | None = None  # the newest CUDA that the driver runs, such as "12.4"
    driver_version: str | None = None  # such as "550.54.14"
    devices: tuple[Device, ...] | None = None


@record
class GpuHost:
    """What the operating system shows, without asking the driver."""

    pci_gpus: int | None = None  # NVIDIA's display and 3D controllers
    kernel_module: str | None = None  # the version of NVIDIA's; "" where none is loaded
    nouveau: bool = False
    device_files: tuple[str, ...] | None = None
    denied_files: tuple[str, ...] = ()  # those that this user may not read and write
    container: str | None = None  # "docker", "podman", "kubernetes", ...
    wsl: bool = False
    jetson: bool = False


@record
class GpuCode:
    """The architectures in a provider library, such as "86", "90a" or "100f"."""

    cubins: tuple[str, ...] = ()
    ptx: tuple[str, ...] = ()
    ptx_version: str | None = None  # the newest PTX ISA, such as "8.7"


@record
class LibraryLoad:
    """One NVIDIA library, loaded with every symbol bound and no device."""

    name: str
    path: str
    error: str | None = None


@record
class MissingSymbol:
    symbol: str
    library: str  # the path of the file that should define it


@record
class LibraryCheck:
    """A provider's NVIDIA libraries, tried without ORT."""

    provider: str
    loads: tuple[LibraryLoad, ...] | None = None
    # What cuDNN says when it holds its parts' releases against each other; 0 if they agree.
    cudnn_status: int | None = None
    missing_symbols: tuple[MissingSymbol, ...] | None = None
    cudnn_cuda: int | None = None  # the CUDA that cuDNN was built with: 12010 for 12.1


@record
class GpuFacts:
    host: GpuHost | None = None
    driver: DriverCall | None = None
    nvml: DriverCall | None = None
    code: Mapping[str, GpuCode] = field(default_factory=dict)  # by provider
    checks: tuple[LibraryCheck, ...] = ()
    # The variable or folder that keeps the driver from saving what it compiles from PTX.
    cache_obstacle: str | None = None
