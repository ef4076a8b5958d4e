"""Holds the doctor's facts against what the vendors' tools and the real loader said."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ortdoctor.facts.catalog.releases import dotted, release
from ortdoctor.facts.snapshot.gpu import Device, DriverCall, GpuFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.verification import Comparison
from ortdoctor.support.words import listed

_NOT_ASKED = DriverCall("not-started")
_MEMORY_SLACK = 0.1  # CUDA leaves out what the driver keeps for itself


def against_vendors(snapshot: Snapshot, answers: Mapping[str, str]) -> Iterator[Comparison]:
    platform = snapshot.target.platform
    if platform.system != "macos":
        yield from _nvidia(snapshot, answers)
    if "mac release" in answers and platform.release:
        ours = (platform.release or "").removeprefix("macOS ")
        yield _compared("the release of macOS", ours, answers["mac release"].strip(), "sw_vers")
    if "mac silicon" in answers:
        theirs = "aarch64" if answers["mac silicon"].strip() == "1" else "x86-64"
        yield _compared("the Mac's processor", platform.hardware, theirs, "sysctl")
    if found := re.search(r"\d+\.\d+\.\d+", answers.get("windows release", "")):
        ours = (platform.release or "").removeprefix("Windows ")
        yield _compared("the release of Windows", ours, found[0], "ver")
    yield _library_search(snapshot)


def _compared(what: str, ours: object, theirs: object, tool: str) -> Comparison:
    if ours == theirs:
        return Comparison(what, "agrees", f"{ours}")
    return Comparison(what, "differs", f"{ours or 'nothing'}, and {tool} says {theirs}")


def _nvidia(snapshot: Snapshot, answers: Mapping[str, str]) -> Iterator[Comparison]:
    gpu = snapshot.gpu or GpuFacts()
    driver, nvml = gpu.driver or _NOT_ASKED, gpu.nvml or _NOT_ASKED
    lines = answers.get("nvidia gpus", "").splitlines()
    rows = [row for line in lines if len(row := [x.strip() for x in line.rsplit(",", 4)]) == 5]
    if not rows:
        yield Comparison("NVIDIA's GPUs", "skipped", "nvidia-smi is absent, or lists none")
        return
    theirs = [_device(row) for row in rows]
    yield _compared("the driver's release", nvml.driver_version, rows[0][4], "nvidia-smi")
    if gpu.host and gpu.host.kernel_module:
        yield _compared("the kernel module", gpu.host.kernel_module, rows[0][4], "nvidia-smi")
    if "nvidia cuda" in answers:
        what = "the newest CUDA that the driver runs"
        yield _compared(what, driver.cuda_version, answers["nvidia cuda"], "nvidia-smi")
    yield _same_devices("the GPUs that NVML lists", nvml.devices or (), theirs, every=True)
    what, is_split = "the GPUs that CUDA lists", any(each.mig for each in nvml.devices or ())
    if is_split:
        yield Comparison(what, "skipped", "under MIG, CUDA lists instances")
    else:
        is_limited = "CUDA_VISIBLE_DEVICES" in (snapshot.environment or {})
        yield _same_devices(what, driver.devices or (), theirs, every=not is_limited)


def _device(row: list[str]) -> Device:
    """Jetson and WSL answer some of the questions with "[N/A]"."""
    name, capability, memory, bus, _ = row
    place = re.fullmatch(r"[0-9a-f]*([0-9a-f]{4}:[0-9a-f]{2}):.*", bus.lower())
    return Device(
        name,
        dotted(release(capability)) or None,
        int(memory) << 20 if memory.isdecimal() else None,
        place[1] if place else None,
    )


def _same_devices(
    what: str, ours: tuple[Device, ...], theirs: list[Device], *, every: bool
) -> Comparison:
    are_known = all(any(_is_same(one, other) for other in theirs) for one in ours)
    if are_known and (len(ours) == len(theirs) or not every):
        return Comparison(what, "agrees", _described(ours))
    return Comparison(what, "differs", f"{_described(ours)}; nvidia-smi has {_described(theirs)}")


def _is_same(ours: Device, theirs: Device) -> bool:
    if theirs.memory and abs((ours.memory or 0) / theirs.memory - 1) > _MEMORY_SLACK:
        return False
    pairs = (ours.capability, theirs.capability), (ours.address, theirs.address)
    return ours.name == theirs.name and all(other in (None, one) for one, other in pairs)


def _described(devices: tuple[Device, ...] | list[Device]) -> str:
    texts = [f"{x.name} ({x.capability}, {(x.memory or 0) >> 20} MiB)" for x in devices]
    return listed(texts, most=4) if texts else "none"


def _library_search(snapshot: Snapshot) -> Comparison:
    what = "the libraries that ORT loads"
    if snapshot.python is None or not any(run.child.trace for run in snapshot.runs):
        return Comparison(what, "skipped", "the loader left no trace to hold the model against")
    if set(snapshot.request.preload) - {"ort"}:
        return Comparison(what, "skipped", "what --preload loads cannot be predicted")
    links = [link for closure in snapshot.closures or () for link in closure.links]
    wrong = [f"{link.name} is not {link.predicted}" for link in links if link.predicted]
    if wrong:
        return Comparison(what, "differs", listed(dict.fromkeys(wrong), most=3))
    return Comparison(what, "agrees", "the loader's trace contradicts no prediction")
