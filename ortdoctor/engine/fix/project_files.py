"""The project's own tool records a change in pyproject.toml and its lock file."""

from __future__ import annotations

import os
import re
import shutil

from ortdoctor.engine.fix.environment import Environment
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import Project

_READ_BY_THE_TOOL = ("uv.toml", "poetry.toml", "pdm.toml", ".python-version", "README.md")
_NEEDS_ITS_SOURCES = re.compile(rb"\b(dynamic|path|workspace)\b *[=\]]|file:")


def files_of(project: Project) -> list[str]:
    folder = os.path.dirname(project.lock_file)
    return [os.path.join(folder, "pyproject.toml"), project.lock_file]


def can_record(step: Fix | None) -> bool:
    """Whether that tool is there to be run."""
    return bool(step and step.steps and shutil.which(step.steps[0].words[0]))


def rehearse_recording(copy: Environment, project: Project, step: Fix) -> None:
    """On copies of the project's files. A project that is built to be locked is left out, since
    that would write into its sources."""
    home = os.path.dirname(project.lock_file)
    with open(files_of(project)[0], "rb") as stream:
        if _NEEDS_ITS_SOURCES.search(stream.read()):
            return
    folder = os.path.join(copy.scratch, "project")
    os.mkdir(folder)
    for path in (*files_of(project), *(os.path.join(home, name) for name in _READ_BY_THE_TOOL)):
        if os.path.isfile(path):
            shutil.copyfile(path, os.path.join(folder, os.path.basename(path)))
    assert copy.original.python
    copy.variables["UV_PYTHON"] = copy.original.python.executable
    copy.variables["POETRY_VIRTUALENVS_CREATE"] = "false"
    for action in step.steps:
        copy.run([folder if word == home else word for word in action.words])
