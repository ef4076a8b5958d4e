"""What the solver is asked, and what it answers. An empty value means that it is not known."""

from __future__ import annotations

from ortdoctor.facts.catalog.builds import Build
from ortdoctor.facts.catalog.releases import Release, dotted
from ortdoctor.facts.snapshot.python import Pin
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.record import record

_SYSTEMS = {"linux": "Linux", "windows": "Windows", "macos": "macOS"}


@record
class Machine:
    system: str | None = None
    machine: str | None = None
    libc: str | None = None
    os_version: Release = ()  # of glibc, musl or macOS
    python: str | None = None  # such as "3.11", or "3.13t" for a free-threaded one
    driver_cuda: Release = ()  # the newest CUDA that the driver runs
    capability: Release = ()
    jetson: bool = False

    @property
    def platform(self) -> str:
        system = _SYSTEMS.get(self.system or "", self.system)
        name = " ".join(filter(None, (system, self.machine))) or "this platform"
        return f"{name} with musl" if self.libc == "musl" else name

    @property
    def gpu(self) -> str:
        return f"a GPU of compute capability {dotted(self.capability)}"

    def is_platform_of(self, build: Build) -> bool:
        libc = self.libc or ("glibc" if build.system == "linux" else None)
        is_same = self.system in (None, build.system) and self.machine in (None, build.machine)
        return is_same and libc == build.libc

    def is_new_enough_for(self, build: Build) -> bool:
        return not self.os_version or build.least <= (*self.os_version, 0)

    def has_python_of(self, build: Build) -> bool:
        return not (self.python and build.pythons) or self.python in build.pythons

    def installs(self, build: Build) -> bool:
        fits = self.is_platform_of(build) and self.is_new_enough_for(build)
        return fits and self.has_python_of(build)


@record
class Needs:
    machine: Machine
    provider: str = CPU
    package: str | None = None  # by default, the one that exists for the provider
    installed: tuple[tuple[str, str], ...] = ()  # names and versions, of which few should change
    pins: tuple[Pin, ...] = ()  # they bind only the packages that the set needs anyway
    torch: str | None = None  # a requirement of a torch that is yet to be installed
    cuda: int | None = None  # the major that it has to use, and likewise cuDNN's
    cudnn: int | None = None
    stack_owner: str = "the CUDA that is installed"  # what fixes those two
    machine_code: bool = False  # PTX, which the driver compiles at the first run, will not do
    ir: int | None = None  # of a model that it has to read, and likewise its opset
    opset: int | None = None
    known_bugs: bool = True  # whether releases with one are avoided

    def version_of(self, name: str) -> str | None:
        return dict(self.installed).get(name)


@record
class Solution:
    """A working set. With no `build` there is none, and `reasons` say why and what would help."""

    build: Build | None = None
    requirements: tuple[str, ...] = ()  # complete, in pip's syntax
    reasons: tuple[str, ...] = ()
