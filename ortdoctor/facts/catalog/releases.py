"""The ORT releases at which its behaviour changes, as measured on the PyPI wheels."""

from __future__ import annotations

import re

Release = tuple[int, ...]

FIRST_WITHOUT_EXECUTABLE_STACK: Release = (1, 17)
FIRST_FOR_NUMPY_2: Release = (1, 19)
FIRST_WITH_PRELOAD_DLLS: Release = (1, 21)
FIRST_WITH_PYTHON_PLUGINS: Release = (1, 23)
ORT_FOR_PLUGINS: Release = (1, 24, 4)  # each plugin on PyPI asks for this or an earlier one
# Before it, Linux builds ask the loader for a bare file name; since, they open their own folder.
FIRST_TO_OPEN_PROVIDERS_BY_PATH: Release = (1, 24)
# microsoft/onnxruntime issues 32173 and 32501.
TELEMETRY_NEEDS_SHELL: Release = (1, 29, 0)


def release(version: str | None) -> Release:
    """(1, 22, 2) for "1.22.2.post3"; empty if it does not start with a number."""
    match = re.match(r"\d{1,9}(\.\d{1,9})*", version or "")
    return tuple(map(int, match[0].split("."))) if match else ()


def before(version: str | None, limit: Release) -> bool:
    """False for an unknown version."""
    return () < release(version) < limit


def dotted(number: Release) -> str:
    return ".".join(map(str, number))
