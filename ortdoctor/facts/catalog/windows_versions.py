"""What ORT needs of Windows, of the Visual C++ runtime and of DirectML."""

from __future__ import annotations

from ortdoctor.facts.catalog.releases import Release, release

DML = "DmlExecutionProvider"
CPP_LIBRARY = "msvcp140.dll"
DIRECTML = "directml.dll"

# Visual C++ 14.40 made std::mutex's constructor constexpr, so code no longer has the DLL
# initialise a mutex (microsoft/STL changelog, VS 2022 17.10). Older DLLs then follow a null
# pointer when they lock it. Measured with ORT 1.32: 14.26 does, 14.38 does not.
FIRST_LINKER_WITH_CONSTANT_MUTEX: Release = (14, 40)
FIRST_CPP_LIBRARY_FOR_CONSTANT_MUTEX: Release = (14, 38)
MUTEX_LOCK, MUTEX_INIT = "_Mtx_lock", "_Mtx_init_in_situ"

# Folders under site-packages from which a package loads an msvcp140.dll of its own.
CPP_LIBRARY_FOLDERS = (
    "PyQt5/Qt5/bin",
    "PyQt5/Qt/bin",
    "PyQt6/Qt6/bin",
    "PySide2",
    "PySide6",
    "shiboken2",
    "shiboken6",
    "sklearn/.libs",
    "winrt",
    "wx",
)

# The first with feature level 5.0, which ORT's provider asks for in every release below.
OLDEST_DIRECTML: Release = (1, 8, 0)
# The DirectML.dll in each onnxruntime-directml wheel.
_SHIPPED_DIRECTML: dict[Release, Release] = {
    (1, 15): (1, 12, 0),
    (1, 16): (1, 12, 1),
    (1, 17): (1, 13, 1),
    (1, 18): (1, 14, 1),
    (1, 19): (1, 15, 1),
    (1, 20): (1, 15, 2),
    (1, 22): (1, 15, 4),
}

# The first Windows with each part, from the "Requirements" of its functions at Microsoft Learn.
FIRST_WINDOWS_WITH = {
    "d3d12.dll": "Windows 10",
    "dxcore.dll": "Windows 10 version 2004 (build 19041)",
    "SetThreadDescription": "Windows 10 version 1607 (build 14393)",
}


def shipped_directml(ort_version: str | None) -> Release:
    """The DirectML that this ORT came with, or the newest known before it; else empty."""
    ort = release(ort_version)[:2]
    return max((dml for first, dml in _SHIPPED_DIRECTML.items() if first <= ort), default=())
