"""The Windows part of the inventory."""

from __future__ import annotations

from ortdoctor.diagnose.rules.windows.queries import adapter_line
from ortdoctor.facts.catalog.windows_errors import describe_hresult
from ortdoctor.facts.catalog.windows_versions import CPP_LIBRARY, DIRECTML
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.windows import DirectX

_TELLING_DLLS = ("onnxruntime.dll", DIRECTML, CPP_LIBRARY)


def windows_lines(snapshot: Snapshot) -> list[str]:
    facts = snapshot.windows
    if facts is None:
        return []
    system = f"Windows build {facts.build or 'unknown'}, {facts.system_folder}"
    lines = [system if facts.system_folder else "no Windows drive: system DLLs were not checked"]
    for closure in snapshot.closures or ():
        for link in closure.links:
            if link.name.lower() in _TELLING_DLLS and link.chosen:
                dll = closure.binaries[link.chosen.path]
                lines.append(f"{dll.path}: {dll.file_version or 'no version'}, {dll.machine}")
    return list(dict.fromkeys(lines)) + (_directx_lines(facts.directx) if facts.directx else [])


def _directx_lines(directx: DirectX) -> list[str]:
    lines = [f"{name} is missing" for name in directx.missing_dlls]
    if directx.error:
        lines.append(f"DXGI does not start: {describe_hresult(directx.error)}")
    elif directx.adapters == ():
        lines.append("no display adapter")
    return lines + [adapter_line(*numbered) for numbered in enumerate(directx.adapters or ())]
