"""What a requirements file, a pyproject.toml or a lock file asks for."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ortdoctor.collect.log_text import clean
from ortdoctor.support.errors import InputError
from ortdoctor.support.saved_text import decoded, read_saved
from ortdoctor.support.toml import parse_toml, table_at

_LARGEST = 16 << 20
_TOML_TABLE = re.compile(r"(?:^|[\r\n])[ \t]*\[+ *[\w.-]+ *\]")
_INCLUDE = re.compile(r"(?:-([rc])\s*|--([rc])(?:equirement|onstraint)[=\s]+)(.+)")

Applies = Callable[[str], bool]  # whether a marker holds on the machine in question


class Line(NamedTuple):
    requirement: str
    where: str  # its file, and its line if it has one
    installs: bool = True  # a constraint only limits what something else asks for


def read_requirements(path: str, applies: Applies) -> list[Line]:
    """A file that lists nothing is refused, since advice on it would ignore the real pins."""
    text = _text_of(path)
    if _TOML_TABLE.search(text):
        lines = [Line(each, path) for each in _of_toml(parse_toml(text, path), path, applies)]
    else:
        lines = list(_of_requirements(path, text, True, {os.path.realpath(path)}))
    if not lines:
        raise InputError(
            f"{path} lists no requirements that can be read. Give a requirements file, a "
            "pyproject.toml with dependencies in [project], a uv.lock or a poetry.lock"
        )
    return lines


def _text_of(path: str) -> str:
    return decoded(read_saved(path, _LARGEST))


def _of_toml(document: dict[str, Any], path: str, applies: Applies) -> list[str]:
    try:
        if "package" in document:
            return list(_of_lock(document["package"], applies))
        return [str(each) for each in table_at(document, "project").get("dependencies", ())]
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{path} is neither a lock file nor a pyproject.toml") from None


def _of_requirements(path: str, text: str, installs: bool, seen: set[str]) -> Iterator[Line]:
    pending = ""
    for number, physical in enumerate([*clean(text).split("\n"), ""], 1):
        line = pending + re.sub(r"(^|\s)#.*", "", physical).strip()
        pending = line[:-1] if line.endswith("\\") else ""
        if pending or not line:
            continue
        if include := _INCLUDE.fullmatch(line):
            other = os.path.join(os.path.dirname(path), include[3].strip("\"'"))
            if os.path.realpath(other) not in seen:
                seen.add(os.path.realpath(other))
                is_wanted = installs and "r" in include.groups()[:2]
                yield from _of_requirements(other, _text_of(other), is_wanted, seen)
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
