"""A machine as `advise` is told it: --driver, --gpu, --python and --platform."""

from __future__ import annotations

import re
from dataclasses import replace

from ortdoctor.diagnose.solver.needs import Machine
from ortdoctor.facts.catalog import gpus
from ortdoctor.facts.catalog.releases import Release, dotted, release
from ortdoctor.support.errors import InputError

_PROCESSORS = {
    "x86-64": r"x86[-_]64|amd64|x64|(?<=[a-z]-)64",
    "aarch64": r"aarch64|arm64(/v8)?|sbsa",
    "x86": r"i686|x86|(?<=win)32",
}
_SYSTEMS = {
    "linux": r"(many|musl)?linux|alpine|musl|glibc|jetson",
    "windows": r"windows|(?<!dar)win",
    "macos": r"macosx?|darwin|osx|mac",
}
_FILLER = r"unknown|gnu|pc|msvc|apple"


def described(
    machine: Machine,
    driver: str | None = None,
    gpu: str | None = None,
    python: str | None = None,
    platform: str | None = None,
) -> Machine:
    """The machine, with each value that is given in place of its own."""
    if platform is not None:
        machine = _on_platform(machine, platform)
    if python is not None:
        machine = replace(machine, python=_python(python))
    if driver is not None:
        machine = replace(machine, driver_cuda=_driver(driver))
    if gpu is not None:
        capability = _capability(gpu)
        is_jetson = capability in gpus.JETSONS and machine.machine != "x86-64"
        machine = replace(machine, capability=capability, jetson=machine.jetson or is_jetson)
    return machine


def _python(text: str) -> str:
    match = re.fullmatch(r"(?:c?python ?|cp)?3\.?(\d{1,2})(?:\.\d{1,3})?(t?)", text.strip().lower())
    if not match:
        raise InputError(f"--python {text}: expected a version such as 3.11, 3.12.4 or 3.13t")
    if int(match[1]) < 8:
        raise InputError(f"--python {text}: 3.8 is the oldest supported")
    return f"3.{int(match[1])}{match[2]}"


def _driver(text: str) -> Release:
    match = re.fullmatch(r"[Rr]?(\d{3})(\.\d{1,3}){0,2}", text.strip())
    cuda = gpus.cuda_of_driver(match[1]) if match else ()
    if match and not cuda:
        return (9, 0)  # older than any that the table has, and than any that would do
    if not cuda:
        raise InputError(
            f"--driver {text}: expected what nvidia-smi prints as Driver Version, such as "
            "535.104.05, 535.104 or 535"
        )
    return cuda


def _capability(text: str) -> Release:
    number = re.fullmatch(r"(?:sm_?)?(\d{1,2}?)\.?(\d)", text.strip().lower())
    capability = (int(number[1]), int(number[2])) if number else gpus.capability_of(text)
    if capability not in gpus.CAPABILITIES:
        known = ", ".join(map(dotted, gpus.CAPABILITIES))
        raise InputError(
            f"--gpu {text}: expected a name such as V100, T4, A100 or 'RTX 4090', or a compute "
            f"capability, which `nvidia-smi --query-gpu=compute_cap --format=csv` prints: {known}"
        )
    return capability


def _on_platform(machine: Machine, text: str) -> Machine:
    """Takes a platform as wheels, uv, conda or Docker spell it."""
    lowered = text.strip().lower().replace("manylinux2014", "manylinux_2_17")
    processor, rest = _take(_PROCESSORS, lowered)
    system, rest = _take(_SYSTEMS, rest)
    version = re.search(r"\d{1,2}([._]\d{1,2})?", rest)
    rest = rest.replace(version[0], "", 1) if version else rest
    if system is None or not re.fullmatch(rf"({_FILLER}|[-_/ ])*", rest):
        raise InputError(
            f"--platform {text}: expected linux, musl, windows, macos or jetson, with -x86_64 or "
            "-aarch64 if need be, or a wheel's tag such as manylinux_2_17_x86_64, "
            "macosx_13_0_arm64 or win_amd64"
        )
    is_jetson = "jetson" in lowered
    libc = "musl" if re.search("musl|alpine", lowered) else "glibc"
    is_known = version and system != "windows" and not re.search("alpine|jetson", lowered)
    return replace(
        machine,
        system=system,
        machine=processor or ("aarch64" if system == "macos" or is_jetson else "x86-64"),
        libc=libc if system == "linux" else None,
        os_version=release(version[0].replace("_", ".")) if version and is_known else (),
        jetson=is_jetson,
    )


def _take(patterns: dict[str, str], text: str) -> tuple[str | None, str]:
    """The name whose pattern is in the text, and the text without it."""
    for name, pattern in patterns.items():
        rest, count = re.subn(pattern, " ", text)
        if count:
            return name, rest
    return None, text
