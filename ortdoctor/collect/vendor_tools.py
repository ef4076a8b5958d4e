"""Asks the vendors' own tools, as a witness that shares no code with the doctor."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Mapping

from ortdoctor.collect.host import HOST_SYSTEM
from ortdoctor.facts.verification import Question

_SECONDS = 20
_GPUS = "--query-gpu=name,compute_cap,memory.total,pci.bus_id,driver_version"
_NVIDIA: dict[Question, list[str]] = {
    "nvidia gpus": ["nvidia-smi", _GPUS, "--format=csv,noheader,nounits"],
    "nvidia cuda": ["nvidia-smi"],
}
_COMMANDS: dict[str, dict[Question, list[str]]] = {
    "linux": _NVIDIA,
    "windows": {**_NVIDIA, "windows release": ["cmd", "/d", "/c", "ver"]},
    "macos": {
        "mac release": ["/usr/bin/sw_vers", "-productVersion"],
        "mac silicon": ["/usr/sbin/sysctl", "-in", "hw.optional.arm64"],
    },
}


def ask_vendor_tools(environment: Mapping[str, str]) -> dict[str, str]:
    """A tool that is absent, fails or hangs gives no answer."""
    answers: dict[str, str] = {}
    for question, command in _COMMANDS.get(HOST_SYSTEM, {}).items():
        answer = _output(command, environment)
        if question == "nvidia cuda":  # the rest of that page lists other people's processes
            found = re.search(r"CUDA (?:UMD )?Version: *(\d+\.\d+)", answer or "")
            answer = found[1] if found else None
        if answer is not None:
            answers[question] = answer
    return answers


def _output(command: list[str], environment: Mapping[str, str]) -> str | None:
    program = shutil.which(command[0], path=environment.get("PATH"))
    if program is None:
        return None
    try:
        done = subprocess.run(
            [program, *command[1:]],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace")
