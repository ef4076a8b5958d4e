"""Facts that only a Windows target has."""

from __future__ import annotations

from ortdoctor.support.record import record


@record
class Adapter:
    name: str
    vendor_id: int
    device_id: int
    video_memory: int = 0
    software: bool = False
    driver_version: str | None = None
    # The HRESULT of creating each kind of device: 0 for success, None if it was not tried.
    direct3d_error: int | None = None
    directml_error: int | None = None

    @property
    def usable(self) -> bool:
        return not (self.software or self.direct3d_error or self.directml_error)


@record
class DirectX:
    missing_dlls: tuple[str, ...] = ()  # of dxgi.dll, d3d12.dll and dxcore.dll
    adapters: tuple[Adapter, ...] | None = None  # in the order that device_id counts them
    error: int = 0  # the HRESULT, if DXGI did not start


@record
class CppLibrary:
    """A copy of msvcp140.dll."""

    path: str
    version: str | None = None
    package: str | None = None  # the Python package whose folder holds it


@record
class MissingImports:
    """Functions that one file imports and the DLL chosen for it does not export."""

    importer: str
    library: str
    symbols: tuple[str, ...]  # an ordinal is spelt "#2"
    complete_copy: str | None = None  # a shadowed copy that has them all


@record
class WindowsFacts:
    system_folder: str | None = None  # None: there was no Windows to look at
    build: int | None = None
    cpp_libraries: tuple[CppLibrary, ...] = ()  # System32's, and those of Python packages
    # ORT's files whose mutexes an old msvcp140.dll cannot lock. Read only if one is about.
    need_new_cpp_library: tuple[str, ...] | None = None
    missing_imports: tuple[MissingImports, ...] | None = None  # of loads not seen to succeed
    directml_beside_ort: str | None = None  # it need not be the one that is loaded
    directx: DirectX | None = None
