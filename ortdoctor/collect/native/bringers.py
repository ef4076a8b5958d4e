"""Which package a copy of ORT lies in, and which others asked for that package."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from ortdoctor.facts.snapshot.shared_process import THE_PROJECT
from ortdoctor.system.files import Files

_NPM_PACKAGE = re.compile(r"(.*)[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)(?=[\\/])")
_PYTHON_PACKAGE = re.compile(r"[\\/](?:site|dist)-packages[\\/]([^\\/.]+)")
_MOST_MANIFESTS = 3000
_LISTS = ("dependencies", "optionalDependencies", "devDependencies")


def package_and_dependents(files: Files, path: str) -> tuple[str | None, tuple[str, ...]]:
    if npm := _NPM_PACKAGE.match(path):
        name = npm[2].replace("\\", "/")
        return name, tuple(dict.fromkeys(_dependents(files, npm[0], name)))
    python = _PYTHON_PACKAGE.search(path)
    return (python[1] if python else None), ()


def _dependents(files: Files, package: str, name: str) -> Iterator[str]:
    """The packages that depend on this one, and for which Node's search ends at this copy."""
    project = re.split(r"[\\/]node_modules[\\/]", package)[0]
    parent = package.rpartition(f"{os.sep}node_modules{os.sep}")[0]
    folders = [project, parent, *_packages_in(files, project)]
    for folder in islice(dict.fromkeys(map(files.realpath, folders)), _MOST_MANIFESTS):
        text = files.read_text(os.path.join(folder, "package.json"))
        if f'"{name}"' not in text or _resolve(files, folder, name) != files.realpath(package):
            continue
        with suppress(ValueError, AttributeError, TypeError, RecursionError):
            manifest = json.loads(text)
            if any(name in manifest.get(key, ()) for key in _LISTS):
                is_project = folder == files.realpath(project)
                yield THE_PROJECT if is_project else str(manifest.get("name", folder))


def _packages_in(files: Files, project: str) -> Iterator[str]:
    """As npm lays them out, and as pnpm does."""
    for top in "node_modules", "node_modules/.pnpm/*/node_modules":
        for pattern in "*", "@*/*":
            yield from files.expand(os.path.join(project, *f"{top}/{pattern}".split("/")))


def _resolve(files: Files, folder: str, name: str) -> str | None:
    while True:
        candidate = os.path.join(folder, "node_modules", *name.split("/"))
        if files.is_dir(candidate):
            return files.realpath(candidate)
        if os.path.dirname(folder) == folder:
            return None
        folder = os.path.dirname(folder)
