"""What would put a package back after the user has removed it: a dependant, or a lock file."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from ortdoctor.collect.python.distributions import metadata_headers, normalised
from ortdoctor.facts.snapshot.python import Distribution
from ortdoctor.system.files import Files

_LARGEST_LOCK = 16 << 20
_REQUIREMENT = re.compile(r"^Requires-Dist: *(onnxruntime[\w.-]*)([^\n]*)", re.MULTILINE | re.I)
_CONDITIONAL = re.compile(r";.*(extra|platform|os_name)")
# By where each tool puts the environment in its project.
_LOCKS = {".venv": ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"), ".pixi": ("pixi.lock",)}


def dependants(files: Files, wanted: Distribution) -> tuple[str, ...]:
    """The packages beside this ORT that require it on any platform, and with no extra."""
    found = []
    for entry in files.listdir(wanted.location):
        if entry.endswith(".dist-info"):
            headers = metadata_headers(files, os.path.join(wanted.location, entry))
            if wanted.name in _required(headers):
                found.append(normalised(entry.partition("-")[0]))
    return tuple(dict.fromkeys(found))


def _required(headers: str) -> Iterator[str]:
    for name, rest in _REQUIREMENT.findall(headers):
        if not _CONDITIONAL.search(rest):
            yield normalised(name)


def lock_file(files: Files, prefix: str, ort: Sequence[Distribution]) -> str | None:
    """The lock file of the project that holds this environment, if it pins an installed ORT."""
    for path in lock_files_of(prefix):
        pinned = files.read_bytes(path, _LARGEST_LOCK) or b""
        if any(each.name.encode() in pinned for each in ort):
            return path
    return None


def lock_files_of(prefix: str) -> list[str]:
    """Where the project that holds this environment would keep one."""
    home = prefix
    if os.path.basename(os.path.dirname(prefix)) == "envs":  # .pixi/envs/NAME
        home = os.path.dirname(os.path.dirname(prefix))
    project, folder = os.path.split(home)
    return [os.path.join(project, name) for name in _LOCKS.get(folder, ())]
