"""From settings to a snapshot: the one path that every kind of target takes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ortdoctor.collect.choose_target import open_target
from ortdoctor.collect.inspection import Inspection, Rerunner
from ortdoctor.collect.providers import run_provider
from ortdoctor.engine.sources import from_other_source
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.pool import Pool
from ortdoctor.system.limits import room_for_ourselves

if TYPE_CHECKING:
    from ortdoctor.facts.snapshot.program import ProgramFacts
    from ortdoctor.facts.snapshot.root import Snapshot

MOST_PROBES_AT_ONCE = 4


def take_snapshot(
    settings: Settings,
    progress: Callable[[str], None] = lambda message: None,
    program: ProgramFacts | None = None,
    rerun: Rerunner | None = None,
) -> Snapshot:
    """`program` is what was seen of the user's own program, which the searches then read too."""
    if program is None and (snapshot := from_other_source(settings, progress)):
        return snapshot
    deadline = Deadline(settings.deadline)
    with (
        room_for_ourselves() as limits,
        contextlib.closing(open_target(settings)) as target,
        Pool(MOST_PROBES_AT_ONCE) as pool,
    ):
        settings = replace(settings, limits={**limits, **settings.limits})
        try:
            inspection = Inspection(
                settings, target, deadline, progress, rerun=rerun, is_after_hang=_was_stuck(program)
            )
            # Importing ORT is the longest step, so it starts before the rest of us is imported.
            cpu = pool.submit(run_provider, inspection, CPU, ())
            from ortdoctor.engine.stages import inspect

            snapshot = inspect(inspection, cpu, pool, program)
            return fit_to_store(target.without_temporary_paths(snapshot))
        except BaseException:
            deadline.cancel()  # or leaving the pool would wait for every child
            raise


def fit_to_store(snapshot: Snapshot) -> Snapshot:
    """The probes needed the value of an option that is a credential, and no report does."""
    if not (snapshot.request.options or snapshot.request.provider_options):
        return snapshot
    from ortdoctor.output.redaction.secret_options import without_secret_options

    return without_secret_options(snapshot)


def _was_stuck(program: ProgramFacts | None) -> bool:
    if program is None or not program.stacks:
        return False
    from ortdoctor.diagnose.rules.program.hangs import stuck_calls

    return any(stuck_calls(program))
