"""Which ORT a log comes from: one that it names, or the one whose source lines its errors have."""

from __future__ import annotations

import functools
import json
import pkgutil
import re
from typing import NamedTuple

from ortdoctor.diagnose.logs.source_sites import SITES
from ortdoctor.diagnose.signatures.scan import Hit, Hits
from ortdoctor.facts.catalog.releases import dotted, release

_VERSION = r"1\.\d{1,2}(?:\.\d)?"
_BUILD = "(?:gpu|directml|openvino|silicon|rocm|migraphx|training)"
CLUES = {
    **SITES,
    "release, as it ran": rf"Current ORT Version is: {_VERSION}|\.x', but got '{_VERSION}",
    # As pip, uv, Poetry and conda list a package, and as a wheel or its folder is named.
    "package": rf"onnxruntime-(?:{_BUILD}(?:-|==|\(|:)?)?{_VERSION}"
    rf"|onnxruntime_gpu(?:-|==)?{_VERSION}"
    rf"|onnxruntime=={_VERSION}|onnxruntime\({_VERSION}|onnxruntime1\.\d{{1,2}}\.\d",
    "release": rf"libonnxruntime\.(?:so\.)?{_VERSION}|onnxruntime-(?:node|web)@{_VERSION}"
    rf"|onnxruntime-(?:linux|win|osx)-[\w-]{{3,24}}?-{_VERSION}"
    rf"|ML\.OnnxRuntime[a-z.]{{0,14}}[\\/]?{_VERSION}"
    rf"|onnxruntime:onnxruntime[\w-]{{0,8}}:{_VERSION}"
    rf"|ONNX Runtime version(?: or Commit ID)?:? v?{_VERSION}|ORT version:? {_VERSION}",
}
# What stands before a package that is on its way out, or is only being looked for.
_NOT_INSTALLED = re.compile(
    r"(?:uninstalling|uninstalled|existinginstallation:|requirement|foundfor|requires|dependson)$",
    re.IGNORECASE,
)


class OrtRelease(NamedTuple):
    versions: tuple[str, ...] = ()  # those that fit, oldest first; "1.16" where no patch is known
    source: str = ""


def packages_in(hits: Hits) -> dict[str, str]:
    """ORT's Python packages, with the last version that is given for each."""
    found = {}
    for hit in hits["package"]:
        name = re.match(rf"onnxruntime(?:[-_]{_BUILD})?", hit.text.lower())
        if name and not _NOT_INSTALLED.search(hit.before):
            found[name[0].replace("_", "-")] = _version_of(hit)
    return found


def release_in(hits: Hits) -> OrtRelease:
    if ran := hits["release, as it ran"]:
        return OrtRelease((_version_of(ran[-1]),), "ORT says so")
    named = [*packages_in(hits).values(), *map(_version_of, hits["release"])]
    by_lines, sites = _minors_by_lines(hits)
    for version in reversed(named):
        if _minor(version) in by_lines:
            return OrtRelease((version,), "the log names it, and its errors' source lines agree")
    # One line number may match by chance, in a build that the table lacks.
    if by_lines and (sites > 1 or not named):
        return OrtRelease(by_lines, "by the source lines in its errors")
    return OrtRelease(tuple(sorted(set(named), key=release)), "the log names it" if named else "")


def _version_of(hit: Hit) -> str:
    versions: list[str] = re.findall(_VERSION, hit.text)
    return versions[-1]


def _minor(version: str) -> str:
    return dotted(release(version)[:2])


def _minors_by_lines(hits: Hits) -> tuple[tuple[str, ...], int]:
    """The minor versions that most of the statements point to, and how many do."""
    votes: dict[str, set[str]] = {}
    for version, lines in _table().items():
        for site, numbers in lines.items():
            if any(int(hit.groups[0]) in numbers for hit in hits[site]):
                votes.setdefault(_minor(version), set()).add(site)
    most = max(map(len, votes.values()), default=0)
    return tuple(minor for minor, sites in votes.items() if len(sites) == most), most


@functools.cache
def _table() -> dict[str, dict[str, list[int]]]:
    data = pkgutil.get_data("ortdoctor.facts.catalog", "data/source_lines.json")
    assert data is not None
    table: dict[str, dict[str, list[int]]] = json.loads(data)
    return table
