"""The driver loads, and offers no GPU."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.queries import seen_if
from ortdoctor.diagnose.rules.common.shell import variable_fix
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_cases
from ortdoctor.diagnose.rules.gpu.driver_version import is_mismatched
from ortdoctor.diagnose.rules.gpu.fixes import ELSEWHERE, GIVE_CONTAINER_A_GPU, other_drivers
from ortdoctor.diagnose.rules.gpu.queries import has_gpu_file, has_nvidia_gpu, is_compat
from ortdoctor.diagnose.signatures.runtime import BAD_DEVICE_ID
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot

NO_DEVICE = Code(
    "no-device",
    Layer.DEVICE,
    "no usable GPU or accelerator was found",
    """
    The provider's libraries load, and find no device to run on.

    For CUDA this is error 100, with no setting in sight that hides a GPU. Either there is no
    NVIDIA GPU, or its kernel module is not loaded: Secure Boot refuses an unsigned one, a kernel
    upgrade can leave it unbuilt, and nouveau can hold the card. In WSL, a driver package for Linux
    hides the library that Windows supplies in /usr/lib/wsl/lib.
    """,
    at_fault="host",
)
DEVICES_HIDDEN = Code(
    "devices-hidden",
    Layer.DEVICE,
    "a GPU is there, but this process may not use it",
    """
    `CUDA_VISIBLE_DEVICES` hides every GPU when it is empty, or starts with a number that no GPU
    has. A container sees only the GPUs that it was started with. The user needs to read and write
    `/dev/nvidia*`. And `device_id` counts among the visible GPUs, from 0. A GPU in MIG mode
    shows only its instances.

    A scheduler such as Slurm or Kubernetes hides the GPUs that belong to other jobs. There, ask
    it for one, and leave the variable alone.
    """,
    at_fault="host",
)
_VISIBLE = "CUDA_VISIBLE_DEVICES"
_ON_PURPOSE = "unless a scheduler has hidden it on purpose"


@rule()
def devices(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        if is_mismatched(case) or case.driver.error == errors.STUB_LIBRARY:
            continue
        if finding := why_no_device(case) or _wrong_number(case):
            yield finding


def why_no_device(case: GpuCase) -> Finding | None:
    if case.driver.error and case.is_denied:
        return _denied(case, case.driver.error)
    if case.errors(errors.NO_DEVICE) or case.driver.devices == ():
        hidden = _hidden_by_variable(case) or _hidden_by_container(case)
        return hidden or _no_mig_instance(case) or _absent(case)
    if case.driver.error == errors.INVALID_DEVICE:  # as for a GPU that is listed twice
        return _hidden_by_variable(case)
    return _no_mig_instance(case) if case.driver.error == errors.NOT_INITIALISED else None


def _denied(case: GpuCase, error: int) -> Finding:
    fixes = [Fix(f"add the user to the group that owns them, often video, {_ON_PURPOSE}")]
    if case.host.container:
        fixes.append(Fix("if it worked before, restart the container: a systemd reload does this"))
    return case.finding(
        DEVICES_HIDDEN,
        "this user may not open the GPU's device files",
        [f"no access to {', '.join(case.host.denied_files)}", *case.errors(error)],
        fixes,
        about=case.host.denied_files,
    )


def _hidden_by_variable(case: GpuCase) -> Finding | None:
    value, gpus = case.variable(_VISIBLE), case.nvml.devices or ()
    if value is None or has_nvidia_gpu(case.snapshot) is False or _lacks_module(case):
        return None
    entries = [entry.strip() for entry in value.split(",")]
    shows_one = entries[0] in map(str, range(len(gpus) or 1))
    fix = variable_fix(case.snapshot, f"unset {_VISIBLE}, {_ON_PURPOSE}", _VISIBLE, None)
    if (shows_one and len(set(entries)) == len(entries)) or _fails_without_it_too(case):
        return None
    names = [device.name or "a GPU" for device in gpus]
    # No UUID is read, so only the trial can tell whether one is stale.
    is_sure = names and not entries[0].startswith(("GPU-", "MIG-"))
    return case.finding(
        DEVICES_HIDDEN,
        f"{_VISIBLE}={value!r} {'hides' if is_sure else 'may hide'} every GPU",
        [
            f"NVML sees {', '.join(names)}" if names else None,
            *case.errors(errors.NO_DEVICE, errors.INVALID_DEVICE),
        ],
        [fix],
        confidence=seen_if(is_sure),
        about=[_VISIBLE],
    )


def _lacks_module(case: GpuCase) -> bool:
    return bool(case.host.pci_gpus) and case.host.kernel_module == ""


def _fails_without_it_too(case: GpuCase) -> bool:
    unset = (t for t in case.snapshot.trials if t.change.environment == {_VISIBLE: None})
    drivers = (trial.gpu.driver for trial in unset if trial.gpu)
    return any(driver and driver.error == case.driver.error is not None for driver in drivers)


def _no_mig_instance(case: GpuCase) -> Finding | None:
    if not (case.nvml.devices and all(device.mig for device in case.nvml.devices)):
        return None
    return case.finding(
        DEVICES_HIDDEN,
        "the GPU is in MIG mode, and this process has no instance of it",
        case.errors(errors.NO_DEVICE, errors.NOT_INITIALISED),
        [Fix("ask for one that nvidia-smi -L lists; if there is none, create one or turn MIG off")],
    )


def _hidden_by_container(case: GpuCase) -> Finding | None:
    host = case.host
    if (
        not host.container
        or not host.kernel_module
        or host.device_files is None
        or has_gpu_file(host)
    ):
        return None
    setting = case.variable("NVIDIA_VISIBLE_DEVICES")
    return case.finding(
        DEVICES_HIDDEN,
        "the host has an NVIDIA driver, but this container was given no GPU",
        [
            None if setting is None else f"NVIDIA_VISIBLE_DEVICES={setting!r}",
            "there is no /dev/nvidia0 or the like",
            *case.errors(errors.NO_DEVICE),
        ],
        [Fix(f"{GIVE_CONTAINER_A_GPU.summary}, {_ON_PURPOSE}")],
        about=[] if setting is None else ["NVIDIA_VISIBLE_DEVICES"],
    )


def _absent(case: GpuCase) -> Finding:
    host, value = case.host, case.variable(_VISIBLE)
    evidence = case.errors(errors.NO_DEVICE)
    if is_compat(case.driver_path or ""):
        evidence.append(f"{case.driver_path} is the cuda-compat library, which is no whole driver")
    if value is not None:
        evidence.append(f"{_VISIBLE}={value!r}")
    if has_nvidia_gpu(case.snapshot) is False:
        return case.finding(NO_DEVICE, "this machine has no NVIDIA GPU", evidence, [ELSEWHERE])
    summary = "the NVIDIA driver finds no GPU"
    fix = Fix("see whether nvidia-smi lists one; if not, install the driver again and reboot")
    if host.wsl:
        fix = Fix("update the driver on Windows, and remove any NVIDIA driver package from WSL")
    elif _lacks_module(case):
        summary = "there is an NVIDIA GPU, but NVIDIA's kernel module is not loaded"
        obstacle = "nouveau is blacklisted" if host.nouveau else "Secure Boot accepts it"
        fix = Fix(f"on the host, see that it is built for this kernel and {obstacle}; then reboot")
    others = other_drivers(case)
    about = case.driver_culprits if any(_works_with(case, other) for other in others) else []
    return case.finding(NO_DEVICE, summary, evidence, [*others, fix], about=about)


def _works_with(case: GpuCase, fix: Fix) -> bool:
    trial = case.snapshot.trial_of(case.provider, fix.change) if fix.change else None
    return trial is not None and trial.run is not None and trial.run.status == "works"


def _wrong_number(case: GpuCase) -> Finding | None:
    refusal = re.search(BAD_DEVICE_ID.pattern, case.said)
    evidence = [f"ORT reports {refusal[0]}"] if refusal else case.errors(errors.INVALID_DEVICE)
    if not evidence or not case.driver.devices:
        return None
    count, value = len(case.driver.devices), case.variable(_VISIBLE)
    if value is not None:
        evidence.append(f"device_id counts from 0 among those in {_VISIBLE}={value!r}")
    return case.finding(
        DEVICES_HIDDEN,
        f"device_id names no GPU: {'only 0 is' if count == 1 else f'0 to {count - 1} are'} visible",
        evidence,
        [Fix("use device_id=0", change=Change(provider_options={"device_id": "0"}))],
        about=["device_id"],
        explains_run=True,
    )
