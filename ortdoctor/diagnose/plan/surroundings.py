"""What an install needs around it: a way to NVIDIA's wheels, the project's files, a Dockerfile."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.plan.packages import changes_cuda, installed_by, new_ort, removed_by
from ortdoctor.diagnose.rules.common.installer import (
    goes_through_conda,
    is_ort,
    ort_after,
    requirement_name,
)
from ortdoctor.diagnose.rules.common.shell import library_path_fix
from ortdoctor.facts.catalog.builds import CPU_PACKAGE, GPU_PACKAGE, find_build
from ortdoctor.facts.catalog.cuda import WHEEL_FOLDERS
from ortdoctor.facts.catalog.releases import FIRST_WITH_PRELOAD_DLLS, release
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.python import Project, PythonFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step
from ortdoctor.support.paths import base_name, folder_of

PRELOAD = Fix(
    "call onnxruntime.preload_dlls() before creating a session",
    change=Change(preload_modules=("ort",)),
)
IMPORT_TORCH = Fix("import torch before onnxruntime", change=Change(preload_modules=("torch",)))

# By lock file: the program, its flag for the project's folder, and the one that installs nothing.
_TOOLS = {
    "uv.lock": ("uv", "--project", "--no-sync"),
    "poetry.lock": ("poetry", "--directory", "--lock"),
    "pdm.lock": ("pdm", "--project", "--no-sync"),
}


def reach_step(snapshot: Snapshot, packages: Fix) -> Fix | None:
    """How the program gets at NVIDIA's wheels, which lie where the loader does not look."""
    python, wanted = snapshot.python, installed_by(packages.steps)
    if python is None or snapshot.request.preload:
        return None
    if any(goes_through_conda(python, step) for step in packages.steps):
        return None
    is_new_to_cuda = changes_cuda(snapshot, packages) and GPU_PACKAGE in (new_ort(packages) or ())
    has_wheels = any(each.name.startswith("nvidia-cublas") for each in python.packages)
    if not (any(text.startswith("nvidia-") for text in wanted) or (is_new_to_cuda and has_wheels)):
        torch = python.package("torch")
        return IMPORT_TORCH if is_new_to_cuda and torch and "+cu" in torch.version else None
    if release(ort_after(snapshot, wanted)) >= FIRST_WITH_PRELOAD_DLLS:
        return PRELOAD
    site = next((path for path in python.search_path if path.endswith("site-packages")), None)
    if site is None:
        return Fix("put the folders of NVIDIA's wheels on the library path")
    slash = "\\" if "\\" in site else "/"
    last = "bin" if snapshot.target.platform.system == "windows" else "lib"
    folders = [slash.join((site, "nvidia", name, last)) for name in WHEEL_FOLDERS]
    return library_path_fix(snapshot, folders, "put NVIDIA's wheels on the library path")


def project_steps(snapshot: Snapshot, steps: Sequence[Fix]) -> Iterator[Fix]:
    """Without these, the next sync with the lock file would undo the others."""
    python = snapshot.python
    if python is None or python.project is None:
        return
    if code := _keeping_out(python, python.project, *_net_change(steps)):
        yield Fix("keep out the ORT that another package would bring back", code=code)
    yield from filter(None, [recording_step(snapshot, steps)])
    preloads = [name for step in steps if step.change for name in step.change.preload_modules]
    if preloads:
        code = f"[tool.ortdoctor]\npreload = {json.dumps(preloads[0])}"
        yield Fix("say so in pyproject.toml, so that ortdoctor checks it that way", code=code)


def _net_change(steps: Sequence[Fix]) -> tuple[list[str], list[str]]:
    """What is installed and what is gone, once all of them are taken."""
    wanted: dict[str, str] = {}
    gone: list[str] = []
    for step in steps:
        gone += removed_by(step.steps)
        wanted = {name: text for name, text in wanted.items() if name not in removed_by(step.steps)}
        wanted |= {requirement_name(text): text for text in installed_by(step.steps)}
    return list(wanted.values()), [name for name in dict.fromkeys(gone) if name not in wanted]


def _keeping_out(
    python: PythonFacts, project: Project, wanted: Sequence[str], gone: Sequence[str]
) -> str | None:
    others = (pin for pin in python.pins or () if not (pin.by or "").startswith(f"{project.name} "))
    brought = {requirement_name(pin.requirement).lower() for pin in others}
    if any(requirement_name(text) == GPU_PACKAGE for text in wanted):
        gone = [*gone, CPU_PACKAGE]
    names = [name for name in dict.fromkeys(gone) if is_ort(name) and name in brought]
    if not names or base_name(project.lock_file) != "uv.lock":
        return None
    never = ", ".join(f"\"{name}; sys_platform == 'never'\"" for name in names)
    return f"# in pyproject.toml\n[tool.uv]\noverride-dependencies = [{never}]"


def recording_step(snapshot: Snapshot, steps: Sequence[Fix]) -> Fix | None:
    project = snapshot.python.project if snapshot.python else None
    wanted, gone = _net_change(steps)
    if project is None or not (wanted or gone):
        return None
    lock = base_name(project.lock_file)
    summary = f"record that in the project, or the next sync with {lock} undoes it"
    if lock not in _TOOLS:
        return Fix(f"{summary}: {' '.join(wanted)}")
    program, where, only_lock = _TOOLS[lock]
    options = (where, folder_of(project.lock_file), only_lock)
    added = [_for_project(snapshot, project, text) for text in wanted]
    removed = [name for name in gone if name in map(requirement_name, project.direct)]
    commands = (("add", added), ("remove", removed))
    actions = (
        Step("run", words=(program, verb, *options, *names)) for verb, names in commands if names
    )
    return Fix(summary, steps=tuple(actions))


def _for_project(snapshot: Snapshot, project: Project, text: str) -> str:
    """A lock file serves every Python that the project allows, and the new ORT may not."""
    name, _, version = text.partition("==")
    platform = snapshot.target.platform
    build = find_build(name, version, platform.system, platform.machine)
    lowest = re.search(r"3\.\d+", project.requires_python or "")
    if build and build.pythons and lowest and release(lowest[0]) < release(build.pythons[0]):
        return f"{text}; python_version >= '{build.pythons[0]}'"
    return text


def with_dockerfile_line(snapshot: Snapshot, step: Fix) -> Fix:
    """A change inside an image lasts only if its Dockerfile makes it."""
    target = snapshot.target
    if not (target.root and target.platform.system == "linux" and step.command) or step.code:
        return step
    if "\n" in step.command:
        return step
    if not any(action.kind in ("set", "unset", "prepend") for action in step.steps):
        return replace(step, code=f"RUN {step.command}")
    if len(step.steps) > 1:
        return step
    (action,) = step.steps
    value = action.value or ":".join(action.paths)
    if action.kind == "prepend" and (
        earlier := (snapshot.environment or {}).get(action.variable or "")
    ):
        value += f":{earlier}"
    escaped = re.sub(r'([\\"$])', r"\\\1", value)
    return replace(step, code=f'ENV {action.variable}="{escaped}"')
