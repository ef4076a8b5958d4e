"""Bugs of single ORT releases. Each source is an issue of github.com/microsoft/onnxruntime."""

from __future__ import annotations

import re
from typing import NamedTuple

from ortdoctor.facts.catalog.releases import Release, release


class KnownBug(NamedTuple):
    first: Release
    mended: Release  # the first release that is known to be free of it
    what: str  # it follows "ORT 1.20.0 "
    source: str
    pattern: str | None = None  # for the failure's text and signal; None where it shows no sign
    system: str | None = None
    machine: str | None = None
    package: str | None = None

    def affects(
        self, version: str | None, system: str | None, machine: str | None, package: str | None
    ) -> bool:
        """What is not known of the platform or the package rules nothing out."""
        pairs = ((self.system, system), (self.machine, machine), (self.package, package))
        is_here = all(None in pair or pair[0] == pair[1] for pair in pairs)
        return is_here and self.first <= (*release(version), 0)[:3] < self.mended

    def shows_in(self, text: str) -> bool:
        return self.pattern is not None and re.search(self.pattern, text) is not None


def _issue(number: int) -> str:
    return f"https://github.com/microsoft/onnxruntime/issues/{number}"


_ILLEGAL_INSTRUCTION = r"SIGILL|(?i:illegal (hardware )?instruction)"

KNOWN_BUGS = (
    KnownBug(
        (1, 20, 0),
        (1, 20, 1),
        "loses the float16 weights of SkipLayerNormalization",
        _issue(22704),
        r"running Skip(Simplified)?LayerNormalization node[^\n]*Missing Input",
    ),
    KnownBug(
        (1, 21, 0),
        (1, 22, 0),
        "uses instructions that older Arm processors lack, such as a Raspberry Pi 4's",
        _issue(23957),
        _ILLEGAL_INSTRUCTION,
        system="linux",
        machine="aarch64",
    ),
    KnownBug(
        (1, 21, 0),
        (1, 23, 2),
        "aborts as the process exits on macOS",
        _issue(24579),
        r"system_error: mutex lock failed: Invalid argument",
        system="macos",
    ),
    KnownBug(
        (1, 23, 0),
        (1, 24, 4),
        "uses SME2 instructions on Arm processors that have only SME",
        _issue(26377),
        _ILLEGAL_INSTRUCTION,
        system="linux",
        machine="aarch64",
    ),
    KnownBug(
        (1, 24, 1),
        (1, 24, 2),
        "refuses external data that is a symbolic link, as in Hugging Face's cache",
        _issue(27353),
        r"External data path[^\n]* escapes model directory",
    ),
    KnownBug(
        (1, 27, 0),
        (1, 28, 0),
        "looks for CUDA 13's wheels in the wrong folder, and cannot be imported without them",
        "the wheel's own preload_dlls() and extension module",
        package="onnxruntime-gpu",
    ),
)


def bugs_of(
    version: str | None,
    system: str | None = None,
    machine: str | None = None,
    package: str | None = None,
) -> list[KnownBug]:
    return [bug for bug in KNOWN_BUGS if bug.affects(version, system, machine, package)]
