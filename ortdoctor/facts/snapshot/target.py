"""What is being diagnosed, and what the user asked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import Literal

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.support.record import record

CPU = "CPUExecutionProvider"
OWN_PYTHON = "ortdoctor's own Python"  # as `chosen_because` has it

TargetKind = Literal["python", "program", "library", "folder", "archive", "log"]
Scope = Literal["full", "no-device", "static"]


@record
class Request:
    """The options that change a diagnosis. Providers go by ORT's full names."""

    scope: Scope = "full"
    no_device: bool = False  # it can hold under the static scope too
    require: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    preload: tuple[str, ...] = ()
    options: Mapping[str, str] = field(default_factory=dict)
    # By provider; those under "" go to every provider but the CPU.
    provider_options: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    trials: bool = True
    timeout: float = 120.0
    known_bugs: bool = True  # whether the list of releases' bugs is used

    @property
    def ignores_host(self) -> bool:
        return self.no_device or self.scope == "no-device"

    def options_of(self, provider: str) -> dict[str, str]:
        shared = {} if provider == CPU else self.provider_options.get("", {})
        return {**shared, **self.provider_options.get(provider, {})}


@record
class Platform:
    """The target's platform, which need not be the host's."""

    system: str  # "linux", "windows", "macos", ...
    machine: str | None = None  # spelt as in Binary.machine
    bits: int | None = None
    libc: str | None = None  # "glibc" or "musl"
    libc_version: str | None = None
    release: str | None = None
    hardware: str | None = None  # of a Mac, which may be translating `machine`
    promised_release: str | None = None  # the oldest macOS that the application claims to run on


@record
class TargetFacts:
    kind: TargetKind
    path: str
    platform: Platform
    chosen_because: str | None = None  # set when the user named no target
    root: str | None = None
    working_folder: str | None = None
    has_shell: bool | None = None
    has_machine_id: bool | None = None
    memory_limit: int | None = None  # on the address space (ulimit -v), in bytes
    cores: int | None = None  # that the system lists
    usable_cores: int | None = None  # that this process may run on
    other_kernel: str | None = None  # the Python of the notebook that asked, if it is not this one
    cpu_quota: float | None = None  # the CPUs' worth of time that its control group allows

    @property
    def cpu_allowance(self) -> float | None:
        return min(filter(None, (self.cores, self.usable_cores, self.cpu_quota)), default=None)


@record
class Plugin:
    library: str
    providers: tuple[str, ...] = ()  # empty until it is known what the library registers
    distribution: str | None = None
    preloads: tuple[str, ...] = ()  # what importing its Python module would load first


@record
class Runtime:
    """The ORT that the target gets, as its files tell."""

    binary: str  # libonnxruntime, onnxruntime.dll or the Python extension
    headers: Binary | None = None
    version: str | None = None
    package: str | None = None  # the distribution whose files these are
    provider_libraries: Mapping[str, str] = field(default_factory=dict)  # provider to path
    plugins: tuple[Plugin, ...] = ()
    cuda_version: str | None = None  # the toolkit that it was built with
    # The providers that this install exists for, besides the CPU: required by default.
    purpose: tuple[str, ...] = ()


@record
class Gap:
    """Something that was not checked. A required gap keeps the verdict from being a pass."""

    what: str
    why: str
    required: bool = False
    provider: str | None = None


def library_path_variable(system: str) -> tuple[str, str]:
    """The variable that adds library folders on this system, and its separator."""
    others = {"windows": ("PATH", ";"), "macos": ("DYLD_LIBRARY_PATH", ":")}
    return others.get(system, ("LD_LIBRARY_PATH", ":"))
