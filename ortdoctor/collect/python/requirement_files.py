"""What a requirements file, a pyproject.toml or a lock file asks for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ortdoctor.collect.log_text import whole_text
from ortdoctor.support.errors import InputError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LARGEST = 16 << 20
_INCLUDE = re.compile(r"(?:-([rc])\s*|--([rc])(?:equirement|onstraint)[=\s]+)(.+)")

Applies = Callable[[str], bool]  # whether a marker holds on the machine in question


class Line(NamedTuple):
    requirement: str
    where: str  # its file, and its line if it has one
    installs: bool = True  # a constraint only limits what something else asks for


def read_requirements(path: str, applies: Applies) -> list[Line]:
    text = whole_text(path, _LARGEST)
    if not re.search(r"^\s*\[(\[package\]|project|tool\.)", text, re.MULTILINE):
        return list(_of_requirements(path, text, True, {os.path.realpath(path)}))
    try:
        document = tomllib.loads(text)
        if "package" in document:
            texts = list(_of_lock(document["package"], applies))
        else:
            texts = [str(each) for each in document.get("project", {}).get("dependencies", ())]
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is neither a lock file nor a pyproject.toml") from None
    return [Line(each, path) for each in texts]


def _of_requirements(path: str, text: str, installs: bool, seen: set[str]) -> Iterator[Line]:
    pending = ""
    for number, physical in enumerate([*text.split("\n"), ""], 1):
        line = pending + re.sub(r"(^|\s)#.*", "", physical).strip()
        pending = line[:-1] if line.endswith("\\") else ""
        if pending or not line:
            continue
        if include := _INCLUDE.fullmatch(line):
            other = os.path.join(os.path.dirname(path), include[3].strip("\"'"))
            if os.path.realpath(other) not in seen:
                seen.add(os.path.realpath(other))
                is_wanted = installs and "r" in include.groups()[:2]
                yield from _of_requirements(other, whole_text(other, _LARGEST), is_wanted, seen)
        elif not re.match(r"[-./\\]|[\w+]+:[/\\]|\S+\.whl$", line):  # an option, a path or a URL
            yield Line(line.partition(" --")[0].strip(), f"{path}, line {number}", installs)


def _of_lock(packages: list[dict[str, Any]], applies: Applies) -> Iterator[str]:
    """uv's lists the packages of every platform, so only those that the project reaches count."""
    roots = [each for each in packages if {"editable", "virtual"} & set(each.get("source", ()))]
    reached = roots or packages
    edges = [edge for root in roots for edge in _edges(root, ("dev",))]
    followed = set()
    while edges:
        edge = edges.pop()
        if "marker" in edge and not applies(edge["marker"]):
            continue
        for package in packages:
            key = (package["name"], package.get("version"), *edge.get("extra", ()))
            is_meant = key[0] == edge["name"] and edge.get("version", key[1]) == key[1]
            if is_meant and key not in followed:
                followed.add(key)
                reached = [*reached, package]
                edges += _edges(package, edge.get("extra", ()))
    yield from (f"{each['name']}=={each['version']}" for each in reached if "version" in each)


def _edges(package: dict[str, Any], groups: tuple[str, ...]) -> list[dict[str, Any]]:
    optional = {**package.get("optional-dependencies", {}), **package.get("dev-dependencies", {})}
    more = (edge for group in groups for edge in optional.get(group, ()))
    return [*package.get("dependencies", ()), *more]
