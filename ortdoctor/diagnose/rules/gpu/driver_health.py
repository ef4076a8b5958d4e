"""A driver that is there, and hangs or fails by itself."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.gpu.case import GpuCase, gpu_cases
from ortdoctor.diagnose.rules.gpu.devices import why_no_device
from ortdoctor.diagnose.rules.gpu.driver_version import is_mismatched
from ortdoctor.diagnose.signatures.nvidia import REMEDIES
from ortdoctor.facts.catalog import error_codes as errors
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

DRIVER_HANGS = Code(
    "driver-hangs",
    Layer.DRIVER,
    "the driver does not answer",
    """
    A call into the NVIDIA driver did not return, in a process with neither ORT nor the CUDA
    runtime in it. `nvidia-smi` is likely to hang as well. Look for Xid errors in the kernel's log.

    A machine with many GPUs and no persistence daemon can also be slow to start them. If so, a
    longer `--timeout` passes.
    """,
    at_fault="host",
)
DRIVER_FAILS = Code(
    "driver-fails",
    Layer.DRIVER,
    "the driver fails by itself",
    """
    The NVIDIA driver's library is found, but it does not load, crashes or returns an error, in a
    process with neither ORT nor the CUDA runtime in it. No change to ORT can help.

    Error 999 is common after a suspend. On Linux it ends when the `nvidia_uvm` module is loaded
    again, and on Windows and in WSL with a restart.
    Error 802 comes from a machine with NVSwitch whose fabric manager is not running.
    """,
    at_fault="host",
)
_KERNEL_LOG = "look for NVIDIA's errors in the system's log, and reboot the host"


@rule(supersedes=("hang",))
def driver_hangs(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        call = case.driver.last_call
        if case.driver.ending != "timed-out" or call is None:
            continue
        ort_hangs = case.run is not None and case.run.status == "hang"
        yield case.finding(
            DRIVER_HANGS,
            "the NVIDIA driver does not answer",
            [
                f"without ORT, {call} does not end within {snapshot.request.timeout:g} s",
                "ORT hangs as well" if ort_hangs else None,
                "so does NVML" if ort_hangs and case.nvml.ending == "timed-out" else None,
            ],
            [Fix(_KERNEL_LOG), Fix("if the GPUs are only slow to start, raise --timeout")],
            explains_run=ort_hangs,
        )


@rule()
def driver_fails(snapshot: Snapshot) -> Iterator[Finding]:
    for case in gpu_cases(snapshot):
        driver = case.driver
        if driver.crash and driver.last_call:
            evidence = [f"without ORT, {driver.last_call} dies with {driver.crash.signal}"]
            fix = Fix("install the NVIDIA driver again")
        elif driver.load_error and driver.path:
            evidence = [f"without ORT: {driver.load_error}"]
            fix = Fix(f"install the NVIDIA driver again, or remove {driver.path} if it is a stray")
        elif driver.error and not _has_a_rule_of_its_own(case):
            evidence = case.errors(driver.error)
            fix = Fix(_remedy(case, driver.error))
        else:
            continue
        # An error code comes from the kernel's side, and says nothing against the library.
        about = case.driver_culprits if driver.crash or driver.load_error else []
        # ORT 1.18 to 1.22 crash on a driver that does not load, as on one that is absent.
        crashes_too = driver.error is None and case.run is not None and case.run.status == "crash"
        summary = "the NVIDIA driver fails by itself"
        yield case.finding(
            DRIVER_FAILS, summary, evidence, [fix], about=about, explains_run=crashes_too
        )


def _remedy(case: GpuCase, error: int) -> str:
    files = case.host.device_files or ()
    if error == 999 and case.host.wsl:
        return "run wsl --shutdown on Windows; if it stays, update the driver on Windows"
    if error == 999 and case.system == "windows":
        return "restart Windows; if it stays, install the NVIDIA driver again"
    if error == 999 and "/dev/nvidiactl" in files and "/dev/nvidia-uvm" not in files:
        again = ", then start the container again" if case.host.container else ""
        return f"/dev/nvidia-uvm is missing: run nvidia-modprobe -u -c 0 on the host{again}"
    return REMEDIES.get(error, _KERNEL_LOG)


def _has_a_rule_of_its_own(case: GpuCase) -> bool:
    return (
        case.driver.error == errors.STUB_LIBRARY
        or (case.driver.error == errors.OUT_OF_MEMORY and bool(case.snapshot.target.memory_limit))
        or is_mismatched(case)
        or why_no_device(case) is not None
    )
