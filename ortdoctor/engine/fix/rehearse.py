"""Carries a plan out on a throwaway copy, and goes on for as long as new faults appear."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ortdoctor.diagnose.plan.build import finished, make_plan
from ortdoctor.diagnose.plan.packages import installed_by, installs, merged
from ortdoctor.diagnose.plan.surroundings import recording_step
from ortdoctor.diagnose.solver.for_snapshot import download_size
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.engine.fix import releases
from ortdoctor.engine.fix.environment import Environment
from ortdoctor.engine.fix.places import Place, places_of
from ortdoctor.engine.fix.project_files import can_record, rehearse_recording
from ortdoctor.facts.report import Finding, Fix, Plan, Report
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.system.packages.installer import StepFailed
from ortdoctor.system.packages.trees import is_inside, remove

MOST_ROUNDS = 8


class Done(NamedTuple):
    fix: Fix
    snapshot: Snapshot  # the state that it was planned for


@dataclass
class Rehearsal:
    target: Environment
    first: Report
    announce: Callable[[str], None]
    done: list[Done] = field(default_factory=list)  # what the doctor can do by itself
    by_hand: list[Fix] = field(default_factory=list)  # what it can only play: variables, code
    change: Change = NO_CHANGE  # the sum of those
    useless: list[Fix] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    _copy: Environment | None = None
    _has_searched: bool = False

    def run(self) -> Plan | None:
        report = self.first
        try:
            for _ in range(MOST_ROUNDS):
                if report.verdict == "pass" or (after := self._advance(report)) is None:
                    break
                report = after
            works = is_cured(report)
            if works:
                self._record()
        except StepFailed as error:
            plan = self.first.plan
            evidence = (*self.evidence, str(error))
            return replace(plan or Plan(()), rehearsed="failed", evidence=evidence)
        return self._plan(report, works)

    def _advance(self, report: Report) -> Report | None:
        """Takes the next step, and checks again. None if there is none that can be taken."""
        findings = [self._without_useless(finding) for finding in report.findings]
        plan = make_plan(report.snapshot, findings, prefer_installs=True, with_project=False)
        steps = [step for step in (plan.steps if plan else ()) if not step.elsewhere]
        own = [step for step in steps if self._can_carry_out(step)]
        if own:
            return self._try(own[0], report)
        if (
            releases.looks_like_orts_own(report)
            and self._has_installer()
            and not self._has_searched
        ):
            return self._search_releases(report)
        change = self.change
        for step in steps:
            if (played := _as_change(step)) and step not in self.by_hand:
                self.by_hand.append(step)
                self.change = self.change.then(played)
        return None if self.change == change else (self._copy or self.target).check(self.change)

    def _has_installer(self) -> bool:
        python = self.first.snapshot.python
        return python is not None and not python.externally_managed

    def places(self) -> list[Place]:
        assert self.first.snapshot.python
        return places_of(
            self.first.snapshot.python, {**os.environ, **self.target.settings.environment}
        )

    def _can_carry_out(self, fix: Fix) -> bool:
        if not (fix.steps and self._has_installer()):
            return False
        if any(fix.steps == other.steps for other in (*self.useless, *(d.fix for d in self.done))):
            return False
        if any(step.kind not in ("link", "copy", "move") for step in fix.steps):
            return installs(fix)
        parts = [part for place in self.places() for part in place.parts]
        written = [step.destination or "" for step in fix.steps]
        written += [path for step in fix.steps if step.kind == "move" for path in step.paths]
        return all(any(is_inside(path, part) for part in parts) for path in written)

    def _try(self, fix: Fix, before: Report) -> Report:
        after = self._carry_out(fix, before)
        if _errors(after) != _errors(before):
            return after
        self.useless.append(self.done.pop().fix)
        self.evidence.append(f"tried, and no help: {fix.summary}")
        self.discard_copy()
        return before

    def _carry_out(self, fix: Fix, before: Report) -> Report:
        if installs(fix):
            self.announce(_download(before.snapshot, fix))
        copy = self._the_copy()
        copy.progress(f"on the copy: {fix.summary}")
        copy.carry_out(before.snapshot, fix.steps)
        self.done.append(Done(fix, before.snapshot))
        return copy.check(self.change)

    def _the_copy(self) -> Environment:
        if self._copy is None:
            self._copy = self.target.copy(self.places(), self._folder)
            for fix, snapshot in self.done:
                self._copy.carry_out(snapshot, fix.steps)
        return self._copy

    @property
    def _folder(self) -> str:
        return os.path.join(self.target.scratch, "rehearsal")

    def discard_copy(self) -> None:
        remove(self._folder)
        self._copy = None

    def _without_useless(self, finding: Finding) -> Finding:
        spent = {text for fix in self.useless for text in _wanted(fix)}

        def judged(fix: Fix) -> Fix:
            is_spent = installs(fix) and bool(_wanted(fix)) and _wanted(fix) <= spent
            return replace(fix, tried="failed") if is_spent else fix

        return replace(finding, fixes=tuple(map(judged, finding.fixes)))

    def _search_releases(self, report: Report) -> Report:
        self._has_searched = True
        snapshot, current = report.snapshot, report.snapshot.ort_version or ""
        others = releases.other_releases(snapshot)
        if not others:
            return report
        each = download_size(snapshot, installed_by(releases.change_to(snapshot, others[-1]).steps))
        self.announce(
            f"This may be a bug of ORT {current}. Trying other releases on a copy: at most "
            f"{releases.MOST_INSTALLS} downloads of {_size(each)} each."
        )
        if _is_clean(self._the_copy().check(self.change, trials=False)):
            self.evidence.append("the failure did not come again, so no other release was tried")
            return report
        state = snapshot

        def works(version: str) -> bool:
            nonlocal state
            copy = self._the_copy()
            copy.progress(f"trying ORT {version}")
            copy.carry_out(state, releases.change_to(state, version).steps)
            result = copy.check(self.change, trials=False)
            state = result.snapshot
            return _is_clean(result)

        outcome = releases.search(current, others, works)
        self.evidence += releases.told(current, outcome)
        self.discard_copy()  # it has what the other releases brought along
        if outcome.nearest is None:
            return report
        fix = merged(snapshot, [releases.change_to(snapshot, outcome.nearest)])
        return self._try(fix, report) if fix else report

    def recording(self) -> Fix | None:
        """The step by which the project's tool records the installs, if it can be run."""
        step = recording_step(self.first.snapshot, [each.fix for each in self.done])
        return step if can_record(step) else None

    def _record(self) -> None:
        python = self.first.snapshot.python
        if python and python.project and (step := self.recording()):
            self.target.progress("on a copy of the project: updating the lock file")
            rehearse_recording(self._the_copy(), python.project, step)

    def _plan(self, last: Report, works: bool) -> Plan | None:
        taken = [*(spelt(snapshot, fix) for fix, snapshot in self.done), *self.by_hand]
        findings = [self._without_useless(finding) for finding in last.findings]
        rest = make_plan(last.snapshot, findings, with_project=False)
        steps = [*taken, *(step for step in (rest.steps if rest else ()) if step not in taken)]
        if self.first.plan and not any(step.elsewhere for step in steps):
            steps += (step for step in self.first.plan.steps if step.elsewhere)
        plan = finished(self.first.snapshot, steps)
        if not (works or taken or self.evidence):
            return plan  # nothing of it could be tried
        evidence = list(self.evidence)
        if taken and not works:
            errors = (
                each for each in last.findings if each.severity == "error" and not each.waived
            )
            evidence += (f"what remains: {each.summary} [{each.code}]" for each in errors)
        plan = replace(plan or Plan(()), evidence=tuple(evidence))
        return replace(plan, rehearsed="worked" if works else "failed")


def _as_change(fix: Fix) -> Change | None:
    """None for a step that no check can be told to take."""
    change = fix.change
    if change is None:
        if not fix.steps or any(step.kind not in ("set", "unset") for step in fix.steps):
            return None
        return Change(environment={step.variable or "": step.value for step in fix.steps})
    edits_model = change.model is not None and change.model.repair is not None
    if edits_model or change.hidden_files or change.preload_libraries or change.skip_working_folder:
        return None
    return replace(change, model=None)


def is_cured(report: Report) -> bool:
    """Whether it passes, or its own trials have shown that the steps left end every error."""
    if report.verdict == "pass":
        return True
    errors = [each for each in report.findings if each.severity == "error" and not each.waived]
    return bool(errors) and all(any(f.tried == "worked" for f in each.fixes) for each in errors)


def _is_clean(report: Report) -> bool:
    """With no trials, a model's failure on generated inputs is too weak a sign to fail a check."""
    return report.verdict == "pass" and not any(f.source == "model" for f in report.failures)


def _errors(report: Report) -> set[tuple[object, ...]]:
    errors = (each for each in report.findings if each.severity == "error")
    return {(each.code, each.provider, each.about) for each in errors}


def _wanted(fix: Fix) -> set[str]:
    steps = (step for step in fix.steps if step.kind == "install")
    return {text for step in steps for text in step.packages or step.conda_packages}


def _download(snapshot: Snapshot, fix: Fix) -> str:
    assert snapshot.python
    wanted = sorted(_wanted(fix))
    if not wanted:
        return f"On a copy of the environment: {fix.summary}. Nothing is downloaded."
    size = download_size(snapshot, wanted)
    amount = f" ({_size(size)}, less what its cache has)" if size else ""
    return (
        f"Rehearsing on a copy of the environment. {snapshot.python.installer} will download "
        f"{' '.join(wanted)}{amount}."
    )


def _size(size: int) -> str:
    return f"about {size / 1e9:.1f} GB" if size >= 1e9 else f"about {max(size / 1e6, 1):.0f} MB"
