"""What can be told of the Mac that a file runs on: this one, or one under a root."""

from __future__ import annotations

import os
import plistlib
import sys
from collections.abc import Mapping

from ortdoctor.facts.snapshot.linking import Binary
from ortdoctor.facts.snapshot.target import Platform
from ortdoctor.system.files import Files

_VERSION_FILE = "/System/Library/CoreServices/SystemVersion.plist"
_ROSETTA = "/Library/Apple/usr/libexec/oah"  # which can be installed only on Apple silicon


def mac_platform(files: Files, binary: Binary) -> Platform:
    version = _plist_text(files, _VERSION_FILE, "ProductVersion")
    if version == "10.16":  # what every later macOS shows to a program built for an old one
        version = None
    machine = process_machine(files, binary)
    code = binary.slice_for(machine)
    return Platform(
        code.platform if code and code.platform else "macos",
        machine,
        binary.bits,
        release=version and f"macOS {version}",
        hardware=_hardware(files),
        promised_release=_promised_release(files, binary.path),
    )


def process_machine(files: Files, binary: Binary) -> str | None:
    """Which slice runs. None for a universal file on a Mac that is not known."""
    if binary.machine:
        return binary.machine
    if sys.platform == "darwin" and not files.root:
        # A child of a translated process is translated too.
        return "aarch64" if os.uname().machine == "arm64" else "x86-64"
    return _hardware(files)


def _hardware(files: Files) -> str | None:
    if sys.platform == "darwin" and not files.root:
        # Rosetta changes the machine that uname gives, but not the kernel's own name.
        return "aarch64" if "ARM64" in os.uname().version else "x86-64"
    return "aarch64" if files.is_dir(_ROSETTA) else None


def _promised_release(files: Files, path: str) -> str | None:
    """The oldest macOS that the application around this file says that it runs on."""
    bundle, inside, _ = path.replace(os.sep, "/").partition(".app/Contents/")
    if not inside:
        return None
    return _plist_text(files, f"{bundle}{inside}Info.plist", "LSMinimumSystemVersion")


def _plist_text(files: Files, path: str, key: str) -> str | None:
    try:
        values = plistlib.loads(files.read_bytes(path, 1 << 20) or b"")
    except Exception:  # plistlib passes on whatever its parsers raise
        return None
    value = values.get(key) if isinstance(values, Mapping) else None
    return value if isinstance(value, str) else None
