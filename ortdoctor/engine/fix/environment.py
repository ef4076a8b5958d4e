"""An environment that steps are carried out on: the target itself, or a copy that stands for it."""

from __future__ import annotations

import contextlib
import glob
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ortdoctor.collect.variables import changed, target_environment
from ortdoctor.diagnose.spelling.installers import as_programs
from ortdoctor.diagnose.verdict import diagnose
from ortdoctor.engine.check import take_snapshot
from ortdoctor.engine.fix.places import Place
from ortdoctor.facts.report import Report
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change, changed_preload, overlaid
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.walk import map_texts
from ortdoctor.facts.steps import Step
from ortdoctor.support.deadline import Deadline
from ortdoctor.system.packages.installer import StepFailed, run_installer
from ortdoctor.system.packages.trees import duplicate, is_inside

_CONDAS = ("conda", "mamba", "micromamba")


@dataclass
class Environment:
    """Steps and reports always speak of the target. For a copy, paths are changed on the way."""

    settings: Settings
    original: Snapshot
    scratch: str
    deadline: Deadline
    progress: Callable[[str], None]
    moved: dict[str, str] = field(default_factory=dict)  # the target's paths, and the copy's
    roots: dict[str, str] = field(default_factory=dict)  # the copy's roots, and the target's
    variables: dict[str, str] = field(default_factory=dict)  # what else the copy needs

    def copy(self, places: Sequence[Place], folder: str) -> Environment:
        self.progress("copying the environment")
        result = replace(self, moved={}, roots={}, variables={})
        try:
            for number, (root, parts) in enumerate(places):
                new_root = os.path.join(folder, f"copy{number}")
                os.makedirs(new_root)
                result.roots[new_root] = root
                for part in parts:
                    result.moved[part] = os.path.join(new_root, os.path.relpath(part, root))
                    os.makedirs(os.path.dirname(result.moved[part]), exist_ok=True)
                    duplicate(part, result.moved[part], root)
                if number:
                    result.variables["PYTHONUSERBASE"] = new_root
        except OSError as error:
            why = f"the environment cannot be copied to {os.path.dirname(self.scratch)}"
            raise StepFailed(f"{why}: {error.strerror}. TMPDIR chooses another place") from None
        result._make_sure_it_stands_alone()
        return result

    def _make_sure_it_stands_alone(self) -> None:
        """An installer that reached the target through the copy would change it."""
        from ortdoctor.collect.python.describe import ask_layout
        from ortdoctor.system.files import Files

        assert self.original.python
        executable = self._path(self.original.python.executable)
        timeout = self.settings.request.timeout
        variables = overlaid(self._variables(NO_CHANGE), {"PYTHONPATH": None})
        layout = ask_layout(Files(), executable, variables, timeout, self.deadline)
        if not is_inside(os.path.realpath(layout.prefix), os.path.realpath(self.scratch)):
            raise StepFailed(f"a copy of this Python still uses {layout.prefix}")

    def _path(self, text: str) -> str:
        return _with_paths(text, self.moved)

    def _variables(self, change: Change) -> dict[str, str]:
        system = self.original.target.platform.system
        variables = changed(target_environment(self.settings), change, system)
        return {name: self._path(value) for name, value in variables.items()} | self.variables

    def check(self, change: Change = NO_CHANGE, *, trials: bool = True) -> Report:
        """As the user would check it, having made that change."""
        request, python = self.settings.request, self.original.python
        provider_options = dict(request.provider_options)
        if change.provider_options:
            merged = overlaid(
                request.options_of(self.original.required[0]), change.provider_options
            )
            provider_options = {"": merged}
        settings = replace(
            self.settings,
            target=self._path(python.executable) if python and self.moved else self.settings.target,
            environment={},
            request=replace(
                request,
                preload=changed_preload(request, change),
                options=overlaid(request.options, change.options),
                provider_options=provider_options,
                trials=trials and request.trials,
            ),
            limits={**self.settings.limits, **change.limits},
            deadline=self.deadline.remaining if self.settings.deadline else None,
        )
        with _as_own_variables(self._variables(change)):
            snapshot = take_snapshot(settings, self.progress)
        if self.moved:
            snapshot = map_texts(snapshot, lambda text, _: _with_paths(text, self.roots))
            snapshot = replace(snapshot, target=self.original.target)
        if snapshot.python and python:
            # Which installer is the target's own does not change as packages come and go.
            same = replace(snapshot.python, installer=python.installer, project=python.project)
            snapshot = replace(snapshot, python=same)
        return diagnose(snapshot)

    def carry_out(self, snapshot: Snapshot, steps: Sequence[Step]) -> None:
        """`snapshot` is the state that the steps were planned for."""
        python = snapshot.python
        assert python
        if python.installer == "uv" and not shutil.which("uv"):
            snapshot = replace(snapshot, python=replace(python, installer="pip"))
        for step in as_programs(snapshot, steps):
            if step.kind == "run":
                self.run(step.words)
                continue
            try:
                _change_files(step, self._path)
            except OSError as error:
                raise StepFailed(f"{step.destination}: {error.strerror}") from None

    def run(self, words: Sequence[str]) -> None:
        prefixes = {root: copy for copy, root in list(self.roots.items())[:1]}
        program, *rest = (prefixes.get(word) or self._path(word) for word in words)
        if program in _CONDAS:
            known = (os.environ.get("CONDA_EXE"), os.environ.get("MAMBA_EXE"), *_CONDAS)
            program = next(
                filter(None, map(shutil.which, filter(None, (program, *known)))), program
            )
        run_installer([program, *rest], self._variables(NO_CHANGE), self.scratch, self.deadline)


def _with_paths(text: str, new_names: Mapping[str, str]) -> str:
    if not new_names:
        return text
    names = "|".join(map(re.escape, sorted(new_names, key=len, reverse=True)))
    return re.sub(rf"(?<![\w.-])({names})(?![\w.-])", lambda match: new_names[match[1]], text)


@contextlib.contextmanager
def _as_own_variables(variables: Mapping[str, str]) -> Iterator[None]:
    """A target inherits ours, and settings can only add to them."""
    before = dict(os.environ)
    try:
        os.environ.clear()
        os.environ.update(variables)
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _change_files(step: Step, path_of: Callable[[str], str]) -> None:
    destination = path_of(step.destination or "")
    for source in map(path_of, step.paths):
        if step.kind == "link":
            inside = os.path.join(destination, os.path.basename(source))
            os.symlink(source, inside if os.path.isdir(destination) else destination)
            continue
        folder, name = os.path.split(source)
        for match in glob.glob(os.path.join(glob.escape(folder), name)):
            (shutil.move if step.kind == "move" else shutil.copy)(match, destination)
