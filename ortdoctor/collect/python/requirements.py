"""What the other packages and the project require, which limits the versions that a fix names."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ortdoctor.collect.python.distributions import normalised
from ortdoctor.collect.python.lock_files import lock_files_of
from ortdoctor.facts.snapshot.python import Pin, Project, PythonFacts
from ortdoctor.system.files import Files

_LONGEST_HEADERS = 1 << 17
_CHOSEN = r"(?:onnxruntime[\w-]*|numpy|nvidia[-_][\w-]+)(?![\w.-])"
# A requirement by URL is left out: it has no version, and may hold a password.
_REQUIREMENT = re.compile(rf"^Requires-Dist: *({_CHOSEN}[^\n@]*)$", re.MULTILINE | re.IGNORECASE)


def with_requirements(files: Files, python: PythonFacts) -> PythonFacts:
    """It reads a file of every package, so a healthy install is spared it."""
    pins = (pin for folder in python.search_path for pin in _pins_in(files, folder))
    beside = files.listdir(os.path.dirname(python.executable))
    return replace(
        python,
        is_embedded=any(name.endswith("._pth") for name in beside),
        pins=tuple(dict.fromkeys(pins)),
        project=_project(files, python),
    )


def _pins_in(files: Files, folder: str) -> Iterator[Pin]:
    for entry in files.listdir(folder):
        name, _, version = entry.removesuffix(".dist-info").partition("-")
        name = normalised(name)
        # What ORT and NVIDIA's wheels ask of others changes with them.
        if not entry.endswith(".dist-info") or re.match(r"onnxruntime(-gpu)?$|nvidia-", name):
            continue
        text = files.read_text(os.path.join(folder, entry, "METADATA"), _LONGEST_HEADERS)
        for requirement in _REQUIREMENT.findall(text.replace("\r", "").partition("\n\n")[0]):
            if not re.search(r"\bextra *==", requirement):
                yield Pin(requirement, f"{name} {version}")


def _project(files: Files, python: PythonFacts) -> Project | None:
    lock = next(filter(files.is_file, lock_files_of(python.prefix or "")), None)
    if lock is None:
        return None
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        text = files.read_text(os.path.join(os.path.dirname(lock), "pyproject.toml"))
        document = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError):
        return Project(lock)
    project, poetry = _table(document, "project"), _table(document, "tool", "poetry")
    texts = project.get("dependencies")
    listed = [*(texts if isinstance(texts, list) else ()), *_table(poetry, "dependencies")]
    direct = (re.sub(r"^[\w.-]+", _normal_name, str(text).strip()) for text in listed)
    python_range = project.get("requires-python") or _table(poetry, "dependencies").get("python")
    return Project(
        lock,
        name=normalised(str(project.get("name") or poetry.get("name") or "")) or None,
        direct=tuple(text.partition("@")[0] for text in direct if re.match(_CHOSEN, text)),
        requires_python=python_range if isinstance(python_range, str) else None,
    )


def _normal_name(match: re.Match[str]) -> str:
    return normalised(match[0])


def _table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        value = document.get(key)
        document = value if isinstance(value, dict) else {}
    return document
