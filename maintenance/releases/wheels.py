"""A row for each release and platform of a package on PyPI."""

import email
import re

from packaging.utils import parse_wheel_filename

from maintenance.releases.index import wheels_of

_MACHINES = {"x86_64": "x86-64", "amd64": "x86-64", "aarch64": "aarch64", "arm64": "aarch64"}
_OLD_MANYLINUX = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17"}


def rows_of(package, oldest=(0,)):
    """Yields each row with the index's entry for one of its wheels."""
    groups = {}
    for file in wheels_of(package):
        _, version, _, tags = parse_wheel_filename(file["filename"])
        python = _python(next(iter(tags)))
        if version.is_prerelease or version.release < oldest or python is None:
            continue
        for platform in _platforms(tags):
            groups.setdefault((str(version), *platform), {})[python] = file
    for (version, system, machine, libc, least), files in groups.items():
        pythons = sorted(files, key=lambda python: (len(python.rstrip("t")), python))
        file = files[pythons[0]]
        row = {"package": package, "version": version, "system": system, "machine": machine}
        row |= {"libc": libc, "least": least, "size": file["size"]}
        if "any" in files:
            row["requires_python"] = file.get("requires-python")
        else:
            row["pythons"] = " ".join(pythons)
        yield row, file


def _python(tag):
    if tag.interpreter.startswith("py"):
        return "any"
    match = re.fullmatch(r"cp3(\d+)(t?)m?", tag.abi)
    return f"3.{match[1]}{match[2]}" if match and int(match[1]) >= 8 else None


def _platforms(tags):
    """A wheel with two tags for one platform installs wherever the lower one does."""
    found = {}
    for tag in tags:
        for *platform, least in _platform(tag.platform):
            found.setdefault(tuple(platform), []).append(least)
    return [(*platform, min(least, key=_numbers)) for platform, least in found.items()]


def _numbers(version):
    return [int(part) for part in re.findall(r"\d+", version or "")]


def _platform(tag):
    if tag == "win32":
        return [("windows", "x86", None, None)]
    match = re.fullmatch(r"([a-z]+\d*)(?:_(\d+)_(\d+))?_(.+)", tag)
    if not match:
        return []
    family, least = match[1], _OLD_MANYLINUX.get(match[1]) or f"{match[2]}.{match[3]}"
    machines = ["x86_64", "arm64"] if match[4] == "universal2" else [match[4]]
    machines = [_MACHINES[machine] for machine in machines if machine in _MACHINES]
    if family == "win":
        return [("windows", machine, None, None) for machine in machines]
    if family == "macosx":
        return [("macos", machine, None, least) for machine in machines]
    libc = "musl" if family == "musllinux" else "glibc"
    return [("linux", machine, libc, least) for machine in machines if family != "linux"]


def requirements(wheel, pattern):
    """Its requirements whose names start with the pattern, but for those of its extras."""
    name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
    lines = email.message_from_bytes(wheel.read(name)).get_all("Requires-Dist") or ()
    return [line for line in lines if re.match(pattern, line) and "extra ==" not in line]
