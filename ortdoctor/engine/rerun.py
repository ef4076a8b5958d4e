"""Starts the user's program again under a change, for `--rerun`."""

from __future__ import annotations

import math
import os
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.collect import variables
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.program.describe import program_facts
from ortdoctor.collect.program.notes import read_notes
from ortdoctor.collect.program.watcher_folder import watcher_folder, with_watcher
from ortdoctor.diagnose.rules.program.reruns import as_run
from ortdoctor.engine.printed_lines import without_private_message
from ortdoctor.facts.catalog.session_options import parsed
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.change import Change, overlaid
from ortdoctor.facts.snapshot.process import ChildRun
from ortdoctor.facts.snapshot.program import ProgramFacts
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.record import record

if sys.platform == "win32":
    from ortdoctor.collect.program.windows import run_program
else:
    from ortdoctor.collect.program.posix import run_program

_LEAST_PATIENCE = 8.0


@record
class Rerun:
    """A second start of the program, with no input and with its output thrown away."""

    settings: Settings  # as the user gave them
    command: Sequence[str]
    debug: bool
    first: ProgramFacts

    def __call__(self, inspection: Inspection, change: Change) -> ProviderRun:
        own = variables.target_environment(self.settings)
        # A trial may leave out PATH, or one of its entries.
        command = [shutil.which(self.command[0], path=own.get("PATH")) or "", *self.command[1:]]
        environment = variables.changed(own, change, "windows" if os.name == "nt" else "linux")
        deadline = inspection.deadline.within(self._patience(change))
        limits = {**inspection.settings.limits, **change.limits}
        started = time.monotonic()
        options = parsed(overlaid({}, change.options))
        with watcher_folder([], options=options) as folder, open(os.devnull, "r+b") as nothing:
            streams = dict.fromkeys((0, 1, 2), nothing.fileno())
            try:
                observed = run_program(
                    command,
                    with_watcher(environment, folder),
                    deadline,
                    self.debug,
                    (),
                    streams,
                    limits,
                )
            except OSError as error:
                return ProviderRun(
                    CPU, "not-checked", ChildRun("not-started", start_error=str(error))
                )
            notes = read_notes(folder)
        if inspection.deadline.passed:
            return ProviderRun(CPU, "not-checked", ChildRun("deadline"))
        for process in observed.processes:
            process.crash = process.crash and without_private_message(process.crash)
        program = program_facts(command[0], observed, notes)
        run = as_run(replace(program, seconds=round(time.monotonic() - started, 3)))
        if run.status == "works" and not self._does_the_same_work(program):
            return replace(run, status="unavailable")
        return run

    def _patience(self, change: Change) -> float:
        """A program that was stuck gets twice the time that it took to come to that."""
        idle = max((each.idle_seconds or 0 for each in self.first.stacks), default=0)
        working = max(0, self.first.seconds - idle)
        if idle:
            return _LEAST_PATIENCE + 2 * working
        return max(change.timeout or 0, math.ceil(_LEAST_PATIENCE + 10 * working))

    def _does_the_same_work(self, program: ProgramFacts) -> bool:
        """To exit with 0 is no cure if it never came to ORT, as for want of a variable."""
        if self.first.sessions and not any(each.registered for each in program.sessions):
            return False
        return any(each.uses_ort for each in program.processes)
