"""The NVIDIA part of the inventory."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.facts.catalog import error_codes, providers
from ortdoctor.facts.catalog.cuda_versions import capabilities
from ortdoctor.facts.snapshot.gpu import Device, DriverCall, GpuHost, LibraryCheck
from ortdoctor.facts.snapshot.root import Snapshot


def gpu_lines(snapshot: Snapshot) -> list[str]:
    """Plain text that holds words from the target, so the caller makes it safe for its format."""
    gpu = snapshot.gpu
    if gpu is None:
        return []
    lines = [f"host: {', '.join(_host(gpu.host)) or 'nothing is known'}"] if gpu.host else []
    for label, api, call in (("driver", "CUDA", gpu.driver), ("NVML", "NVML", gpu.nvml)):
        if call:
            lines.append(f"{label}: {', '.join(_answers(api, call))}")
            lines += (
                f"  GPU {i}: {_device(device)}" for i, device in enumerate(call.devices or ())
            )
    for provider, code in gpu.code.items():
        lines.append(
            f"{providers.title(provider)} provider: machine code for {capabilities(code.cubins)}; "
            f"PTX for {capabilities(code.ptx)}"
        )
    return lines + [line for check in gpu.checks for line in _check(check)]


def _host(host: GpuHost) -> Iterator[str]:
    if host.pci_gpus is not None:
        yield f"NVIDIA GPUs on the PCI bus: {host.pci_gpus}"
    if host.kernel_module is not None:
        yield f"kernel module {host.kernel_module or 'not loaded'}"
    yield from (
        f"{path} (no access)" if path in host.denied_files else path
        for path in host.device_files or ()
    )
    marks = {"nouveau": host.nouveau, "WSL": host.wsl, "Jetson": host.jetson}
    yield from (name for name, present in marks.items() if present)
    if host.container:
        yield f"in a {host.container} container"


def _answers(api: str, call: DriverCall) -> Iterator[str]:
    yield from filter(None, (call.path, call.driver_version, call.load_error))
    if call.cuda_version:
        yield f"runs CUDA up to {call.cuda_version}"
    if call.error is not None:
        yield f"{call.last_call} gives {error_codes.describe(api, call.error)}"
    elif call.ending != "finished":
        yield f"{call.ending.replace('-', ' ')}" + (
            f" in {call.last_call}" if call.last_call else ""
        )


def _device(device: Device) -> str:
    capability = device.capability and f"compute capability {device.capability}"
    memory = f"{device.memory / 2**30:.0f} GiB" if device.memory else None
    free = None if device.free_memory is None else f"{device.free_memory / 2**30:.1f} GiB free"
    mode = device.compute_mode not in (None, "default") and f"{device.compute_mode} compute mode"
    parts = (device.name or "unnamed", capability, memory, free, mode, device.mig and "MIG")
    return ", ".join(part for part in parts if isinstance(part, str))


def _check(check: LibraryCheck) -> Iterator[str]:
    title = providers.title(check.provider)
    if check.loads:
        loaded = sum(load.error is None for load in check.loads)
        yield f"{title} without a device: {loaded} of {len(check.loads)} NVIDIA libraries load"
    if check.missing_symbols is not None:
        yield f"{title} imports that the libraries found lack: {len(check.missing_symbols)}"
