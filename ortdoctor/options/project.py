"""Settings from `[tool.ortdoctor]`. A file that does not name us is not even parsed."""

from __future__ import annotations

import os
import sys
from collections.abc import Container, Mapping
from typing import Any

from ortdoctor.facts.settings import Settings
from ortdoctor.options.settings import make_settings
from ortdoctor.support.errors import InputError
from ortdoctor.support.saved_text import decoded, read_saved

LARGEST_FILE = 1 << 20


class Project:
    """`values` are named as the arguments of `make_settings`, or as an output flag."""

    def __init__(self, path: str | None = None, values: Mapping[str, Any] | None = None) -> None:
        self.path, self.values = path, values or {}

    def settings(self, given: Mapping[str, Any], usable: Container[str]) -> Settings:
        """What was given wins; the file fills in the rest of the `usable` names."""
        stored = {name: value for name, value in self.values.items() if name in usable}
        if given.get("pid") is not None:  # a process is its own target
            stored.pop("target", None)
        if not stored:
            return make_settings(**given)
        from ortdoctor.options.project_table import merged

        try:
            return make_settings(**merged(stored, given))
        except InputError as error:
            raise InputError(f"{error} (with the settings in {self.path})") from None


def read_project(path: str) -> Project:
    """A file that the user named, which must have the table."""
    project = _read(os.path.abspath(path))
    if project is None:
        raise InputError(f"{path} has no [tool.ortdoctor] table")
    return project


def find_project(start: str = os.curdir) -> Project:
    """The nearest one in this folder or above it, within the same repository."""
    try:
        folder = start = os.path.abspath(start)
    except OSError:  # the working folder has been removed
        return Project()
    while True:
        path = os.path.join(folder, "pyproject.toml")
        is_there = os.path.isfile(path) and (folder == start or os.access(path, os.R_OK))
        if is_there and (project := _read(path)):
            if folder != start:
                _refuse_a_strangers(path, start)
            return project
        parent = os.path.dirname(folder)
        if parent == folder or os.path.exists(os.path.join(folder, ".git")):
            return Project()
        folder = parent


def _refuse_a_strangers(path: str, start: str) -> None:
    """Settings name programs to run, and anyone can leave a file in /tmp."""
    if sys.platform == "win32":
        return
    if os.stat(path).st_uid not in (0, os.geteuid(), os.stat(start).st_uid):
        raise InputError(
            f"{path} has settings for ortdoctor, but belongs to another user. "
            "Name it with --config, or pass it over with --no-config"
        )


def _read(path: str) -> Project | None:
    data = read_saved(path, LARGEST_FILE)
    if "ortdoctor" not in decoded(data):
        return None
    from ortdoctor.options.project_table import read_table

    try:
        text = decoded(data, errors="strict")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as that") from None
    values = read_table(text, path)
    return None if values is None else Project(path, values)
