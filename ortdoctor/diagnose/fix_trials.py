"""Follows each fix through its trial, and on to the faults that it uncovers."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ortdoctor.diagnose.rules.common.path_lists import entries_of
from ortdoctor.diagnose.search import Experiment
from ortdoctor.diagnose.weighing import Ruling, apply_rules, in_order, is_last_resort
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix, Tried
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import folder_of

DEEPEST_CHAIN = 4
_FIX_ORDER = ("worked", "helped", None, "failed")


class _Lead(NamedTuple):
    """A finding, and the fixes under which it was seen."""

    finding: Finding
    change: Change = NO_CHANGE
    run: ProviderRun | None = None  # the trial's, if there were any such fixes
    depth: int = 0


@dataclass
class Chain:
    untouched: Ruling
    findings: list[Finding] = field(default_factory=list)
    wanted: list[Experiment] = field(default_factory=list)  # the trials to make next


def follow_fixes(snapshot: Snapshot) -> Chain:
    chain = Chain(apply_rules(snapshot))
    leads = [_Lead(finding) for finding in _as_met(chain.untouched.findings, snapshot)]
    while leads:
        lead = leads.pop(0)
        for uncovered in _follow(lead, snapshot, chain):
            if not any(_same(uncovered.finding, done) for done in chain.findings):
                # Seen with the earlier fault out of the way, it has the better evidence.
                leads = [other for other in leads if not _same(other.finding, uncovered.finding)]
                leads.append(uncovered)
    chain.findings = in_order(chain.findings)
    return chain


def _as_met(findings: list[Finding], snapshot: Snapshot) -> list[Finding]:
    """Among findings of one kind, the one that a run complains of hides the rest, so leads."""

    def place(finding: Finding) -> tuple[int, bool]:
        kind = next(n for n, other in enumerate(findings) if _same_kind(finding, other))
        is_met = any(name in run.said for name in finding.about[:1] for run in snapshot.runs)
        return kind, not is_met

    return sorted(findings, key=place)


def _follow(lead: _Lead, snapshot: Snapshot, chain: Chain) -> list[_Lead]:
    finding = lead.finding
    provider = finding.provider or snapshot.required[0]
    before = lead.run or snapshot.run_of(provider)
    # One finding at a time for each provider, since its fix may change what the next one needs.
    may_ask = finding.severity != "note" and lead.depth < DEEPEST_CHAIN
    may_ask = may_ask and all(wanted.provider != provider for wanted in chain.wanted)
    fixes: list[Fix] = []
    uncovered: list[_Lead] = []
    for fix in finding.fixes:
        if fix.change and fix.change.undoes(_what_it_adds(lead.change, snapshot)):
            continue
        if fix.change is None or fix.change.model or before is None:
            fixes.append(fix)  # a model's trials are judged by its own rules
            continue
        experiment = Experiment(provider, lead.change.then(fix.change))
        trial = snapshot.trial_of(*experiment)
        if trial is None and may_ask and experiment not in chain.wanted:
            chain.wanted.append(experiment)
        if trial is None or trial.run is None:
            fixes.append(fix)
            continue
        after = [
            other
            for other in apply_rules(snapshot.under(trial)).findings
            if other.provider in (None, provider) and other.subject == finding.subject
        ]
        tried = _judge(finding, before, trial.run, _remains(finding, after, fix.change, snapshot))
        fixes.append(replace(fix, tried=tried))
        if tried == "helped" and not uncovered:
            if _has_fellow_culprit(finding, chain):
                after = [other for other in after if other.about]
            uncovered = [
                _Lead(replace(other, behind=finding.code), trial.change, trial.run, lead.depth + 1)
                for other in _as_met(after, snapshot.under(trial))
                if other.severity != "warning"
            ]
    outcomes = {fix.tried for fix in fixes}
    confidence = "proven" if outcomes & {"worked", "helped"} else finding.confidence
    if confidence == "proven" and _rests_on_timeout(finding, chain):
        confidence = "observed"
    chain.findings.append(
        replace(
            finding,
            fixes=tuple(sorted(fixes, key=lambda fix: _FIX_ORDER.index(fix.tried))),
            confidence=confidence,
        )
    )
    return [] if "worked" in outcomes else uncovered


def _has_fellow_culprit(finding: Finding, chain: Chain) -> bool:
    """Whether a search has found what else must go. A nameless fault is then only its symptom."""
    for other in chain.untouched.findings:
        is_of_same_failure = not set(other.explains).isdisjoint(finding.explains)
        # Before fixes are followed, only a search has marked any as tried.
        if other is not finding and is_of_same_failure and any(fix.tried for fix in other.fixes):
            return True
    return False


def _rests_on_timeout(finding: Finding, chain: Chain) -> bool:
    """A run that was ended might have finished a moment later, so it proves nothing."""
    endings = {each.ending for each in chain.untouched.failures if each.id in finding.explains}
    return "hang" in endings and endings <= {"hang", "killed", "exit"}


def _judge(
    finding: Finding, before: ProviderRun, after: ProviderRun, remains: bool
) -> Tried | None:
    """None where the trial shows nothing either way."""
    if after.status == "not-checked":
        return None
    if remains or _progress(after) < _progress(before):
        return "failed"
    if after.status == "works":
        return "worked"
    if is_last_resort(finding):
        return "failed"  # with no known cause, another way to fail is no progress
    # If some other fault stopped both runs alike, only the prediction has changed.
    return None if _outward_signs(after) == _outward_signs(before) else "helped"


def _what_it_adds(change: Change, snapshot: Snapshot) -> Change:
    """Without the lists that it only shortens: to empty one of those later undoes nothing."""
    added = {
        name: value
        for name, value in change.environment.items()
        if _new_entries(snapshot, name, value)
    }
    return replace(change, environment=added)


def _new_entries(snapshot: Snapshot, name: str, value: str | None) -> set[str]:
    changed = replace(snapshot, environment={name: value or ""})
    return set(entries_of(changed, name)) - set(entries_of(snapshot, name))


def _remains(finding: Finding, after: list[Finding], change: Change, snapshot: Snapshot) -> bool:
    """A fix that only brings in another file with the same fault has cured nothing."""
    brought = {*change.library_folders, *change.preload_libraries}
    for name, value in change.environment.items():
        brought |= _new_entries(snapshot, name, value)
    for other in after:
        if _same(finding, other):
            return True
        if _same_kind(finding, other) and brought & {other.about[0], folder_of(other.about[0])}:
            return True
    return False


def _same(one: Finding, other: Finding) -> bool:
    """What is left of a fault is still that fault. One that names no culprit is any of its kind."""
    ours, theirs = set(one.about), set(other.about)
    shares_culprit = bool(one.about) and one.about[:1] == other.about[:1]
    return _same_kind(one, other) and (ours <= theirs or theirs <= ours or shares_culprit)


def _same_kind(one: Finding, other: Finding) -> bool:
    return (one.code, one.provider, one.subject) == (other.code, other.provider, other.subject)


def _progress(run: ProviderRun) -> int:
    """Coarse, because a provider that loads may still fail in its first session or its second."""
    if not run.failed:
        return 2
    return 0 if run.stage == "import" else 1


def _outward_signs(run: ProviderRun) -> tuple[object, ...]:
    trace = run.child.trace
    loads = (set(trace.loaded), {search.name for search in trace.failed}) if trace else None
    return run.status, run.stage, run.raised, run.canaries, loads, quoted(run, "(?i)error", most=5)
