"""Rows for conda-forge's and npm's packages."""

import json
import re
import subprocess
import tarfile

from maintenance.releases.index import get, npm_versions

_SUBDIRS = {
    "linux-64": ("linux", "x86-64"),
    "linux-aarch64": ("linux", "aarch64"),
    "win-64": ("windows", "x86-64"),
    "osx-64": ("macos", "x86-64"),
    "osx-arm64": ("macos", "aarch64"),
}
_NODE_NAMES = {"darwin": "macos", "win32": "windows", "x64": "x86-64", "arm64": "aarch64"}


def conda_rows():
    groups = {}
    for subdir, (system, machine) in _SUBDIRS.items():
        search = ["micromamba", "search", "--json", "--override-channels", "-c", "conda-forge"]
        answer = subprocess.run([*search, "--platform", subdir, "onnxruntime"], capture_output=True)
        if answer.returncode:
            print(f"conda-forge's {subdir} could not be read, so its rows stay as they are")
            continue
        for package in json.loads(answer.stdout)["result"]["pkgs"]:
            needs = "\n".join(package["depends"])
            python = _number(r"python_abi (3\.\d+)", needs)
            cuda = _number(r"(?:cuda-version|cudatoolkit) >=(\d+)", needs)
            cudnn = _number(r"(?:lib)?cudnn >=(\d+)", needs)
            least = _number(r"__(?:glibc|osx) >=(\d+\.\d+)", needs)
            if python and int(python[2:]) >= 8:
                python += "t" if re.search(r"_cp3\d+t$", needs, re.MULTILINE) else ""
                key = (package["version"], system, machine, least, cuda, cudnn)
                groups.setdefault(key, set()).add(python)
    for (version, system, machine, least, cuda, cudnn), pythons in groups.items():
        yield {
            "package": "onnxruntime",
            "version": version,
            "system": system,
            "machine": machine,
            "libc": "glibc" if system == "linux" else None,
            "least": least,
            "pythons": " ".join(sorted(pythons, key=lambda each: (len(each.rstrip("t")), each))),
            "cuda": cuda and int(cuda),
            "cudnn": cudnn and int(cudnn),
        }


def _number(pattern, text):
    match = re.search(f"^{pattern}", text, re.MULTILINE)
    return match[1] if match else None


def npm_rows(known_versions):
    """onnxruntime-node holds a binding for each platform, which only its archive lists."""
    for version, entry in npm_versions("onnxruntime-node").items():
        if "-" in version or version in known_versions:
            continue
        for (system, machine), least in _node_platforms(entry["dist"]["tarball"]).items():
            row = {"package": "onnxruntime-node", "version": version, "system": system}
            libc = "glibc" if system == "linux" else None
            yield row | {"machine": machine, "libc": libc, "least": least}


def _node_platforms(url):
    minors = {}
    with get(url) as body, tarfile.open(fileobj=body, mode="r|gz", bufsize=1 << 16) as archive:
        for member in archive:
            match = re.fullmatch(r"package/bin/napi-v\d+/(\w+)/(x64|arm64)/.+", member.name)
            if not match or not member.isfile():
                continue
            platform = tuple(_NODE_NAMES.get(name, name) for name in match.groups())
            needed = minors.setdefault(platform, [])
            if platform[0] == "linux":
                # The names of symbol versions lie near the start of a library.
                start = archive.extractfile(member).read(1 << 22)
                needed += map(int, re.findall(rb"\0GLIBC_2\.(\d+)", start))
    return {platform: f"2.{max(found)}" if found else None for platform, found in minors.items()}
