"""The folders of an environment that an installer writes to."""

from __future__ import annotations

import glob
import os
import site
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ortdoctor.facts.snapshot.python import PythonFacts
from ortdoctor.system.packages.installer import StepFailed
from ortdoctor.system.packages.trees import is_inside

_IN_VENV = ("pyvenv.cfg", ".lock", "etc", "bin", "scripts", "lib", "lib64", "include", "share")
_NOT_IN_CONDA_ENVIRONMENT = ("pkgs", "envs")  # the base environment holds all the others


class Place(NamedTuple):
    root: str  # the environment's prefix, or the base of the user's own packages
    parts: tuple[str, ...]  # the files and folders within it that make the environment


def places_of(python: PythonFacts, variables: Mapping[str, str]) -> list[Place]:
    """The prefix comes first."""
    prefix = python.prefix
    if prefix is None or not is_inside(python.executable, prefix):
        raise StepFailed(f"{python.executable} only starts a Python; give that one as the target")
    places = [Place(prefix, tuple(_parts(python, prefix)))]
    if python.kind == "venv":  # where no installer touches what lies outside
        return places
    user = variables.get("PYTHONUSERBASE") or site.getuserbase()
    own = [path for path in python.search_path if is_inside(path, user) and os.path.isdir(path)]
    places.append(Place(user, () if is_inside(prefix, user) else _outermost(own)))
    known = [part for place in places for part in place.parts]
    known += variables.get("PYTHONPATH", "").split(os.pathsep)
    for folder in python.search_path:
        has_packages = glob.glob(os.path.join(glob.escape(folder), "*.dist-info"))
        if has_packages and not any(part and is_inside(folder, part) for part in known):
            raise StepFailed(f"this Python also has packages in {folder}, which cannot be copied")
    return places


def _parts(python: PythonFacts, prefix: str) -> Iterator[str]:
    names = sorted(os.listdir(prefix))
    if python.kind == "venv":
        # Those that are not there count too, since an installer may make them.
        spelt = {name.lower(): name for name in names}
        yield from (os.path.join(prefix, spelt.get(name, name)) for name in _IN_VENV)
    elif python.kind == "conda" or os.name == "nt":
        own = (name for name in names if name not in _NOT_IN_CONDA_ENVIRONMENT)
        yield from (os.path.join(prefix, name) for name in own if not name.startswith("."))
    else:  # a prefix such as /usr/local holds much else
        folders = [path for path in python.search_path if is_inside(path, prefix)]
        yield from _outermost([path for path in folders if os.path.exists(path)])
        yield from glob.glob(os.path.join(glob.escape(prefix), "lib", "libpython3*"))
        yield python.executable
        real = os.path.realpath(python.executable)
        if real != python.executable and is_inside(real, prefix):
            yield real


def _outermost(paths: list[str]) -> tuple[str, ...]:
    inner = {path for path in paths for other in paths if path != other and is_inside(path, other)}
    return tuple(path for path in dict.fromkeys(paths) if path not in inner)
