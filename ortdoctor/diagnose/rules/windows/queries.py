"""What the Windows rules share."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ortdoctor.diagnose.rules.common.windows_paths import as_on_windows
from ortdoctor.facts.catalog.windows_dlls import store_python_family
from ortdoctor.facts.catalog.windows_errors import describe_hresult
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.windows import Adapter
from ortdoctor.support.paths import base_name, folder_of

_REDISTRIBUTABLES = {"x86": "x86", "x86-64": "x64", "aarch64": "arm64"}
_HOW_FOUND = {
    "program's folder": "it is beside the program",
    "DLL's folder": "it is beside the DLL that needs it",
    "System32": "it is in System32, which comes before PATH",
    "already loaded": "it was loaded earlier, and a process takes one DLL of each name",
    "observed": "the process was seen to load it",
    "path": "it is asked for by its path",
}


class Choice(NamedTuple):
    """A DLL that a load picks."""

    closure: Closure
    link: Link
    place: Place
    dll: Binary

    @property
    def reason(self) -> str:
        how = _HOW_FOUND.get(self.place.rule, f"it is found through: {self.place.rule}")
        return f"{self.dll.path} is picked because {how}"

    @property
    def rivals(self) -> list[Binary]:
        return [self.closure.binaries[place.path] for place in self.link.shadowed]


def choices_of(snapshot: Snapshot, name: str | None = None) -> Iterator[Choice]:
    """`name` is in lower case."""
    closures = snapshot.closures or ()
    # A trial's preload stands in for what a program's start would have picked.
    replaced = {base_name(c.root).lower(): c.root for c in closures if c.role == "preload"}
    for closure in closures:
        for link in closure.links:
            own = base_name(link.chosen.path).lower() if link.chosen else ""
            if not link.chosen or replaced.get(own, link.chosen.path) != link.chosen.path:
                continue
            if name in (None, own):
                dll = closure.binaries.get(link.chosen.path)
                if dll and dll.format == "pe":
                    yield Choice(closure, link, link.chosen, dll)


def in_system32(snapshot: Snapshot, path: str) -> bool:
    folder = snapshot.windows.system_folder if snapshot.windows else None
    return folder is not None and folder_of(path).lower() == folder.lower()


def redistributable_fix(snapshot: Snapshot, first: str = "") -> Fix:
    machine = _REDISTRIBUTABLES.get(snapshot.target.platform.machine or "", "x64")
    return Fix(
        f"{first}install the latest Visual C++ Redistributable: "
        f"https://aka.ms/vs/17/release/vc_redist.{machine}.exe"
    )


def store_python_fixes(snapshot: Snapshot, folders: Sequence[str]) -> list[Fix]:
    """What takes the place of PATH, if the process is the Microsoft Store's Python."""
    programs = (c.root for c in snapshot.closures or () if c.role == "program")
    if not any(map(store_python_family, programs)):
        return []
    calls = (f"os.add_dll_directory({as_on_windows(snapshot, f) or f!r})" for f in folders)
    return [
        Fix(
            "the Microsoft Store's Python does not search PATH, so name the folders in your code",
            code="\n".join(("import os", *calls)),
        ),
        Fix("use python.org's Python, with the folders on PATH"),
    ]


def adapter_line(number: int, adapter: Adapter) -> str:
    state = "Direct3D 12 not tried" if adapter.direct3d_error is None else "has Direct3D 12"
    if adapter.direct3d_error:
        state = f"no Direct3D 12: {describe_hresult(adapter.direct3d_error)}"
    elif adapter.directml_error:
        state = f"DirectML refuses it: {describe_hresult(adapter.directml_error)}"
    kind = "software" if adapter.software else f"{adapter.video_memory >> 20} MiB"
    driver = f"driver {adapter.driver_version or 'unknown'}"
    return f"adapter {number}: {adapter.name} ({kind}, {driver}), {state}"
