"""Questions about a snapshot that both collectors and rules ask."""

from __future__ import annotations

from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS, driver_library
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link
from ortdoctor.facts.snapshot.model import ModelFacts, ModelRun
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.root import Snapshot

_ONE_KERNEL = 16 << 10  # bytes of code; it may fault at any of several instructions
_OWN_FAULTS = ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS")
_SYSTEMS = {"elf": "linux", "pe": "windows", "macho": "macos"}


def system_of(binary: Binary) -> str | None:
    """The operating system that a file is built for, if its first bytes tell."""
    return "macos" if binary.format == "macho" else _SYSTEMS.get(binary.format)


def is_for_another_system(snapshot: Snapshot, binary: Binary) -> bool:
    """A loader calls such a file invalid, but nothing has damaged it."""
    system = snapshot.target.platform.system
    return system in _SYSTEMS.values() and system_of(binary) not in (None, system)


def is_fault(crash: Crash | None) -> bool:
    """As against a process that was told to end, or killed."""
    if crash is None or crash.sent or crash.signal == "STATUS_CONTROL_C_EXIT":
        return False
    return crash.signal in _OWN_FAULTS or not crash.signal.lower().startswith("sig")


def is_same_code(one: Crash | None, other: Crash | None) -> bool:
    """True also where either has no stack."""
    first, second = _place(one), _place(other)
    return first is None or second is None or abs(first - second) <= _ONE_KERNEL


def _place(crash: Crash | None) -> int | None:
    frames = [each for each in crash.frames if each.module == crash.module] if crash else []
    return frames[0].offset if frames else None


def has_failed(run: ModelRun) -> bool:
    return run.outcome.status in ("crash", "hang", "error")


def has_passed(run: ModelRun) -> bool:
    return run.outcome.status == "works"


def can_be_stepped(model: ModelFacts) -> bool:
    """A run of one node at a time holds the weights twice, and sends an event for each node."""
    size = model.size + sum(each.needed for each in model.external)
    is_small = size <= 1 << 30 and (model.node_count or 0) <= 10_000
    return model.format == "onnx" and is_small and not model.unfed


def nvidia_closures(snapshot: Snapshot) -> list[Closure]:
    closures = snapshot.closures or ()
    return [c for c in closures if c.role == "provider" and c.provider in NVIDIA_PROVIDERS]


def driver_link(snapshot: Snapshot) -> Link | None:
    """How the request for the driver's library ends; None where that was not worked out."""
    name = driver_library(snapshot.target.platform.system)
    links = [x for c in nvidia_closures(snapshot) for x in c.links if x.name.lower() == name]
    return next((link for link in links if link.chosen), links[0] if links else None)
