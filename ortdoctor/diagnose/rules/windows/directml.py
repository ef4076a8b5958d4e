"""What stops the DirectML provider: its DLL, this Windows, or the display adapters."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.queries import closures_that_matter, said, seen_if
from ortdoctor.diagnose.rules.gpu.devices import DEVICES_HIDDEN, NO_DEVICE
from ortdoctor.diagnose.rules.host.platform import WRONG_ARCHITECTURE
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_MISSING
from ortdoctor.diagnose.rules.windows.dlls import WINDOWS_TOO_OLD, this_windows, update_fix
from ortdoctor.diagnose.rules.windows.queries import Choice, adapter_line, choices_of
from ortdoctor.facts.catalog.releases import before, dotted, release
from ortdoctor.facts.catalog.windows_errors import describe_hresult
from ortdoctor.facts.catalog.windows_versions import (
    DIRECTML,
    DML,
    OLDEST_DIRECTML,
    shipped_directml,
)
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.windows import DirectX
from ortdoctor.support.paths import base_name, folder_of

DIRECTML_TOO_OLD = Code(
    "directml-too-old",
    Layer.LIBRARIES,
    "ORT gets an older DirectML.dll than it was built with",
    """
    Windows has a DirectML.dll of its own in System32, and it is often years older than the one
    that ORT comes with. Before 1.8.0, ORT cannot use it at all. A newer one that is still older
    than ORT's own may start, and then fail on some operators, often with 0x887A0004 or 0x80070057.

    Up to 1.20, onnxruntime.dll looks for it beside the program and then in System32, never beside
    itself. Put the DirectML.dll that came with ORT beside the program's .exe, or load it by its
    path before the first session.
    """,
    at_fault="image",
)


@rule()
def directml_too_old(snapshot: Snapshot) -> Iterator[Finding]:
    choice = _old_directml(snapshot)
    if choice is None:
        return
    version, run = choice.dll.file_version, snapshot.run_of(DML)
    shipped, unusable = shipped_directml(snapshot.ort_version), _is_unusable(version)
    # One that is merely older is blamed only for a failure that nothing else accounts for.
    blamed = run is not None and run.failed and not any(_device_findings(snapshot))
    needed = (
        f"needs at least {dotted(OLDEST_DIRECTML)}" if unusable else f"came with {dotted(shipped)}"
    )
    yield DIRECTML_TOO_OLD.finding(
        f"ORT gets DirectML {version}, and {needed}",
        confidence=seen_if(unusable and blamed),
        about=file_and_variable(choice.place),
        severity="error" if unusable or blamed else "warning",
        provider=DML,
        evidence=[choice.reason, *(quoted(run, "(?i)error|fail") if blamed else ())],
        fixes=[_newer_directml(snapshot, choice, dotted(shipped))],
    )


def _old_directml(snapshot: Snapshot) -> Choice | None:
    shipped = shipped_directml(snapshot.ort_version)
    for choice in choices_of(snapshot, DIRECTML):
        if shipped and _is_ort(snapshot, choice.link.needed_by):
            version = choice.dll.file_version
            return choice if _is_unusable(version) or before(version, shipped) else None
    return None


def _is_unusable(version: str | None) -> bool:
    # One that is numbered as Windows 10 is can only be that system's own, which is 1.1 at most.
    return before(version, OLDEST_DIRECTML) or (10, 0) <= release(version) < (10, 0, 22000)


def _is_ort(snapshot: Snapshot, path: str) -> bool:
    is_runtime = snapshot.runtime is not None and snapshot.runtime.binary == path
    return is_runtime or base_name(path).lower().startswith("onnxruntime")


def _newer_directml(snapshot: Snapshot, choice: Choice, version: str) -> Fix:
    unused = snapshot.windows.directml_beside_ort if snapshot.windows else None
    if unused and unused.lower() != choice.dll.path.lower():
        return Fix(
            f"copy {unused} beside the program, or load it by its path before the first session",
            change=Change(preload_libraries=(unused,)),
        )
    place = f"in {folder_of(choice.link.needed_by)}" if snapshot.python else "beside the program"
    return Fix(f"put DirectML.dll {version} or newer, from Microsoft.AI.DirectML on NuGet, {place}")


@rule()
def directml_not_loadable(snapshot: Snapshot) -> Iterator[Finding]:
    """ORT loads without it, and the general rules pass over a delay import."""
    general = list(closures_that_matter(snapshot))
    for closure in snapshot.closures or ():
        for link in closure.links:
            if link.name.lower() != DIRECTML or not _is_ort(snapshot, link.needed_by):
                continue
            run, user = snapshot.run_of(DML), base_name(link.needed_by)
            fix = Fix(f"put DirectML.dll for {snapshot.target.platform.machine} beside {user}")
            if link.skipped and (link.chosen or closure not in general):
                misfit = closure.binaries[link.skipped[0].path]
                instead = [f"{link.chosen.path} is used in its place"] if link.chosen else []
                yield WRONG_ARCHITECTURE.finding(
                    f"DirectML.dll is built for {misfit.machine}, "
                    f"and the process for {snapshot.target.platform.machine}",
                    confidence="observed",
                    about=[misfit.path],
                    severity="warning"
                    if link.chosen and link.chosen.rule != "System32"
                    else "error",
                    provider=DML,
                    evidence=[f"{misfit.path} is passed over", *instead],
                    fixes=[fix],
                )
            elif link.state == "missing" and link.kind == "delay" and not link.skipped:
                yield LIBRARY_MISSING.finding(
                    "the DirectML provider needs DirectML.dll, which is not found",
                    confidence=seen_if(run and run.failed),
                    about=[link.name],
                    provider=DML,
                    evidence=[f"{user} loads it when the first DirectML session is created"],
                    fixes=[Fix("put the DirectML.dll that came with ORT beside the program")],
                )
            return


@rule()
def directml_has_no_device(snapshot: Snapshot) -> Iterator[Finding]:
    run = snapshot.run_of(DML)
    if run and run.failed and run.stage != "import":
        yield from _device_findings(snapshot)


def _device_findings(snapshot: Snapshot) -> Iterator[Finding]:
    directx, run = snapshot.windows.directx if snapshot.windows else None, snapshot.run_of(DML)
    if directx is None:
        return
    adapters = directx.adapters or ()
    usable = [number for number, adapter in enumerate(adapters) if adapter.usable]
    by_number = [
        Fix(
            f"name the adapter, with the provider option device_id={number}",
            change=Change(provider_options={"device_id": str(number)}),
        )
        for number in usable[:1]
    ]
    lacking = [name for name in directx.missing_dlls if name != "dxcore.dll" or said(run, "dxcore")]
    if lacking:
        yield WINDOWS_TOO_OLD.finding(
            f"the DirectML provider needs {lacking[-1]}, which this Windows lacks",
            confidence="observed",
            about=lacking,
            provider=DML,
            evidence=[*this_windows(snapshot), *quoted(run, "dxcore")],
            fixes=[*by_number, update_fix(lacking[-1])],
        )
    asked = snapshot.request.options_of(DML).get("device_id", "")
    lines = [adapter_line(*numbered) for numbered in enumerate(adapters)]
    # An old DirectML refuses every adapter, which says nothing against them.
    refused = any(a.directml_error for a in adapters) and _old_directml(snapshot) is not None
    if directx.adapters is not None and not usable and not refused:
        yield _no_adapter(directx, lines)
    elif usable and asked.isdecimal() and int(asked) not in usable:
        yield DEVICES_HIDDEN.finding(
            f"device_id={asked} is not an adapter that DirectML can use",
            confidence="observed",
            about=["device_id"],
            provider=DML,
            evidence=lines,
            fixes=by_number,
            at_fault="image",
        )


def _no_adapter(directx: DirectX, lines: list[str]) -> Finding:
    summary = "DirectML needs a GPU with Direct3D 12, and "
    if not directx.adapters:
        summary += "Windows lists no display adapter"
    elif all(adapter.software for adapter in directx.adapters):
        summary += "there is only a software adapter"
    elif any(adapter.directml_error for adapter in directx.adapters):
        summary += "it refuses the ones that are here"
    else:
        summary += "no adapter here has it"
    failure = [f"DXGI does not start: {describe_hresult(directx.error)}"] if directx.error else []
    return NO_DEVICE.finding(
        summary,
        confidence="observed",
        provider=DML,
        evidence=[*failure, *lines],
        fixes=[Fix("install the GPU maker's driver; a virtual machine must be given the GPU")],
    )
