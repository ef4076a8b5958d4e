"""One NVIDIA provider that was not seen to work, with what the driver rules ask about it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.base import Code
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.gpu.queries import CONTROL_FILES, has_gpu_file
from ortdoctor.facts.catalog import error_codes
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS, driver_library
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.catalog.releases import Release, release
from ortdoctor.facts.queries import driver_link, nvidia_closures
from ortdoctor.facts.report import Confidence, Culprit, Finding, Fix
from ortdoctor.facts.snapshot.gpu import Device, DriverCall, GpuCode, GpuFacts, GpuHost
from ortdoctor.facts.snapshot.linking import Link
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.record import record

_NOT_ASKED = DriverCall("not-started")


@record
class GpuCase:
    snapshot: Snapshot
    provider: str
    run: ProviderRun | None
    links: tuple[Link, ...]
    host: GpuHost
    driver: DriverCall
    nvml: DriverCall

    @property
    def system(self) -> str:
        return self.snapshot.target.platform.system

    @property
    def library(self) -> str:
        return driver_library(self.system)

    @property
    def driver_path(self) -> str | None:
        link = driver_link(self.snapshot)
        return link.chosen.path if link and link.chosen else None

    @property
    def driver_culprits(self) -> list[str]:
        """The driver's library that is picked, and the variable that leads the loader to it."""
        link = driver_link(self.snapshot)
        return file_and_variable(link.chosen) if link and link.chosen else []

    @property
    def said(self) -> str:
        return self.run.said if self.run else ""

    @property
    def lacks_libraries(self) -> bool:
        """Others than the driver's."""
        return any(x.state == "missing" and x.name.lower() != self.library for x in self.links)

    @property
    def device_id(self) -> int:
        options = self.snapshot.request.provider_options
        merged = {**options.get("", {}), **options.get(self.provider, {})}
        return sum(release(merged.get("device_id"))[:1])

    @property
    def devices(self) -> list[Device]:
        """The GPUs that CUDA shows, in its order, with what NVML adds."""
        told = {each.address: each for each in self.nvml.devices or () if each.address}
        return [
            replace(device, free_memory=more.free_memory, compute_mode=more.compute_mode)
            # Under MIG, NVML's figures are those of the whole GPU.
            if (more := told.get(device.address or "")) and not more.mig
            else device
            for device in self.driver.devices or ()
        ]

    @property
    def device(self) -> Device | None:
        """The GPU that a session gets."""
        return next(iter(self.devices[self.device_id :]), None)

    @property
    def code(self) -> GpuCode | None:
        return self.snapshot.gpu.code.get(self.provider) if self.snapshot.gpu else None

    @property
    def is_denied(self) -> bool:
        """A scheduler denies each job the GPUs of the others, which is no obstacle."""
        files = self.host.device_files or ()
        usable = replace(self.host, device_files=tuple({*files} - {*self.host.denied_files}))
        no_gpu_left = has_gpu_file(self.host) and not has_gpu_file(usable)
        return no_gpu_left or any(path in CONTROL_FILES for path in self.host.denied_files)

    @property
    def capability(self) -> Release:
        return release(self.device.capability if self.device else None)

    @property
    def dies_looking_for_driver(self) -> bool:
        child = self.run.child if self.run else None
        return bool(
            child and child.crash and child.trace and child.trace.ends_in_search_for == self.library
        )

    def variable(self, name: str) -> str | None:
        return (self.snapshot.environment or {}).get(name)

    def errors(self, *numbers: int) -> list[str]:
        """Evidence, if the driver or ORT reports one of these CUDA errors."""
        lines = [
            f"ORT reports {error_codes.describe('CUDA', number)}"
            for number in sorted(error_codes.failures_in(self.said) & set(numbers))
        ]
        if self.driver.error in numbers:
            answer = error_codes.describe("CUDA", self.driver.error)
            lines.append(f"without ORT, {self.driver.last_call} gives {answer}")
        return lines

    def finding(
        self,
        code: Code,
        summary: str,
        evidence: Iterable[str | None],
        fixes: Iterable[Fix | None],
        *,
        about: Iterable[str] = (),
        confidence: Confidence = "observed",
        at_fault: Culprit | None = None,
        explains_run: bool = False,
    ) -> Finding:
        """Where ORT failed in some other way it is only a note. As an error it would pass for
        the cause, and under --no-device it would excuse the failure."""
        is_cause = explains_run or self._stopped_by_the_stack()
        return code.finding(
            summary,
            severity="error" if is_cause else "note",
            confidence=confidence,
            about=about,
            provider=self.provider,
            evidence=filter(None, evidence),
            fixes=filter(None, fixes),
            at_fault=at_fault,
        )

    def _stopped_by_the_stack(self) -> bool:
        # With a library missing ORT never reaches the driver, whose fault is then the next one.
        if self.run is None or not self.run.failed or self.lacks_libraries:
            return True
        if self.run.status in ("crash", "hang"):
            return self.dies_looking_for_driver
        return bool(error_codes.failures_in(self.said)) or self.library in self.said


def gpu_case(snapshot: Snapshot, provider: str) -> GpuCase:
    gpu = snapshot.gpu or GpuFacts()
    links = {closure.provider: closure.links for closure in nvidia_closures(snapshot)}
    host, driver, nvml = gpu.host or GpuHost(), gpu.driver or _NOT_ASKED, gpu.nvml or _NOT_ASKED
    run = snapshot.run_of(provider)
    return GpuCase(snapshot, provider, run, links.get(provider, ()), host, driver, nvml)


def gpu_cases(snapshot: Snapshot) -> Iterator[GpuCase]:
    linked = {closure.provider for closure in nvidia_closures(snapshot)}
    for provider in NVIDIA_PROVIDERS:
        run = snapshot.run_of(provider)
        if run is None and provider not in linked:
            continue
        if run and run.status in ("works", "unavailable"):
            continue
        case = gpu_case(snapshot, provider)
        # Someone who never installed TensorRT need not hear of the driver twice.
        if provider in (CUDA, *snapshot.required) or not case.lacks_libraries:
            yield case
