"""How to go back from what `fix --apply` has done."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.installer import requirement_name
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import Project
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step


def undo_step(before: Snapshot, after: Snapshot, recording: Fix | None) -> Fix:
    """`recording` is how the project's tool was run, if it was."""
    assert before.python and after.python
    old = {each.name: each.version for each in before.python.installed or ()}
    new = {each.name: each.version for each in after.python.installed or ()}
    added = tuple(name for name in new if name not in old)
    changed = tuple(
        f"{name}=={version}" for name, version in old.items() if new.get(name) != version
    )
    if not (added or changed):
        return Fix("no version has changed, so there is nothing to undo")
    if before.python.installer == "conda" and any(
        each.installer == "conda" and old.get(each.name) != each.version
        for each in after.python.packages
    ):
        words = (
            before.python.conda_command,
            "list",
            "--revisions",
            "-p",
            before.python.prefix or "",
        )
        summary = "to undo it, find the revision before this one, and install that with --revision"
        return spelt(after, Fix(summary, steps=(Step("run", words=words),)))
    steps = [Step("uninstall", packages=added)] if added else []
    steps += [Step("install", packages=changed)] if changed else []
    if recording and before.python.project:
        steps += _unrecording(before.python.project, recording)
    return spelt(after, Fix("to undo it, go back to the packages as they were", steps=tuple(steps)))


def _unrecording(project: Project, recording: Fix) -> list[Step]:
    # Each of its commands is the tool, a verb, three words of options, and the packages.
    program, _, *options = recording.steps[0].words[:5]
    touched = [requirement_name(text) for step in recording.steps for text in step.words[5:]]
    earlier = {requirement_name(text).lower(): text for text in project.direct}
    commands = (
        ("remove", [name for name in touched if name not in earlier]),
        ("add", [earlier[name] for name in touched if name in earlier]),
    )
    return [
        Step("run", words=(program, verb, *options, *names)) for verb, names in commands if names
    ]
