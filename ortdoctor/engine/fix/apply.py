"""Carries a rehearsed plan out on the target, and puts everything back unless it then works."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence

from ortdoctor.engine.fix.project_files import files_of
from ortdoctor.engine.fix.rehearse import Rehearsal, is_cured
from ortdoctor.facts.report import Report
from ortdoctor.facts.snapshot.change import NO_CHANGE
from ortdoctor.support.interrupts import uninterrupted
from ortdoctor.system.packages.installer import StepFailed
from ortdoctor.system.packages.trees import duplicate, remove, restore


def apply(rehearsal: Rehearsal) -> Report:
    """The target's report afterwards. On `StepFailed`, or any other error, it is as it was."""
    target, python = rehearsal.target, rehearsal.first.snapshot.python
    assert python
    groups = [(place.root, place.parts) for place in rehearsal.places() if place.parts]
    recording = rehearsal.recording()
    if recording and python.project:
        paths = tuple(map(os.path.realpath, files_of(python.project)))
        groups.append((os.path.dirname(python.project.lock_file), paths))
    with contextlib.ExitStack() as backups:
        target.progress("making a backup")
        for root, parts in groups:
            backups.enter_context(_restored_on_failure(root, parts))
        if recording:
            for step in recording.steps:
                target.progress("updating the lock file")
                target.run(step.words)
        for fix, snapshot in rehearsal.done:
            target.progress(fix.summary)
            target.carry_out(snapshot, fix.steps)
        report = target.check(rehearsal.change)
        if not is_cured(report):
            causes = (each.summary for each in report.findings if each.severity == "error")
            raise StepFailed(
                f"the target did not pass as its copy did: {next(causes, 'no verdict')}"
            )
    return report if rehearsal.change == NO_CHANGE else target.check()


@contextlib.contextmanager
def _restored_on_failure(root: str, parts: Sequence[str]) -> Iterator[None]:
    """The backup lies in `root`, since only on the same file system can it be renamed back."""
    folder, saved = None, False
    try:
        try:
            with uninterrupted():
                folder = tempfile.mkdtemp(prefix=".ortdoctor-backup-", dir=root)
            for number, part in enumerate(parts):
                duplicate(part, os.path.join(folder, str(number)), root, is_backup=True)
        except OSError as error:
            raise StepFailed(f"no backup can be made in {root}: {error.strerror}") from None
        saved = True
        yield
        saved = False
    finally:
        with uninterrupted():
            # Should this fail, the backup stays.
            for number, part in enumerate(parts if saved and folder else ()):
                restore(os.path.join(folder or "", str(number)), part)
            if folder:
                remove(folder)
