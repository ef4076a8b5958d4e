"""Picks one fix for each error, and puts them in an order in which none undoes another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.diagnose.plan.no_gpu import for_a_gpu, has_no_gpu, named_for_here, steps_without_gpu
from ortdoctor.diagnose.plan.packages import changes_cuda, installs, merged, new_ort
from ortdoctor.diagnose.plan.surroundings import project_steps, reach_step, with_dockerfile_line
from ortdoctor.diagnose.plan.variables import without_dropped_entries
from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.rules.base import Layer
from ortdoctor.diagnose.rules.common.installer import is_refusal
from ortdoctor.diagnose.spelling import spelt
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.report import Finding, Fix, Plan
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.steps import Step

# The solver chooses an ORT only if it has none of these faults.
_ENDED_BY_ANOTHER_ORT = ("driver-too-old", "gpu-unsupported", "numpy-mismatch", "release-bug")

Pick = tuple[Finding, Fix]


def make_plan(
    snapshot: Snapshot,
    findings: Sequence[Finding],
    *,
    prefer_installs: bool = False,
    with_project: bool = True,
) -> Plan | None:
    """By default a fix that was seen to work beats an install, which only `fix` can try."""
    errors = [each for each in findings if each.severity == "error" and not each.waived]
    picks = list(_picks(errors, prefer_installs))
    of_gpu = [pick for pick in picks if pick[0].provider in NVIDIA_PROVIDERS]
    later: list[Fix] = []
    if of_gpu and has_no_gpu(snapshot):
        of_image = [for_a_gpu(finding) for finding, _ in of_gpu if finding.at_fault != "host"]
        with_gpu = _steps(snapshot, list(_picks(of_image, prefer_installs)))
        here, later = steps_without_gpu(snapshot, with_gpu)
        picks = [(of_gpu[0][0], here), *(pick for pick in picks if pick not in of_gpu)]
    steps = (*_steps(snapshot, picks), *later)
    if of_gpu and has_no_gpu(snapshot):
        steps = tuple(map(named_for_here, steps))
    return finished(snapshot, steps) if with_project else Plan(steps)


def finished(snapshot: Snapshot, steps: Sequence[Fix]) -> Plan | None:
    """The plan of those steps, with what the project needs for them to last, and their commands."""
    here = [step for step in steps if not step.elsewhere]
    ordered = (*here, *project_steps(snapshot, here), *(s for s in steps if s.elsewhere))
    # A step of a later round of `fix` is spelt already, for the state that it was planned for.
    commands = (step if step.command else spelt(snapshot, step) for step in ordered)
    result = tuple(with_dockerfile_line(snapshot, step) for step in commands)
    return Plan(result) if result else None


def _picks(errors: Sequence[Finding], prefer_installs: bool) -> Iterator[Pick]:
    codes, cured = {each.code for each in errors}, set[str]()
    for finding in errors:
        if finding.caused_by in codes or (finding.explains and cured >= set(finding.explains)):
            continue
        if fix := _best(finding, prefer_installs):
            if fix.tried == "worked" or (finding.code == "release-bug" and fix.steps):
                cured |= set(finding.explains)
            yield finding, fix


def _best(finding: Finding, prefer_installs: bool) -> Fix | None:
    fixes = [fix for fix in finding.fixes if fix.tried != "failed"]
    by_trial = [fix for fix in fixes if fix.tried]
    by_install = [fix for fix in fixes if installs(fix)]
    concrete = [fix for fix in fixes if fix.steps or fix.change or fix.code]
    ranked = [*by_install, *by_trial] if prefer_installs else [*by_trial, *by_install]
    if ranked:
        return ranked[0]
    if fixes and (fixes[0] in concrete or is_refusal(fixes[0])):
        return fixes[0]
    # Advice in words depends on what only the reader knows, so all of it is given.
    words = [fix for fix in fixes if fix not in concrete] + concrete[:1]
    return replace(words[-1], summary="; or ".join(f.summary for f in words)) if words else None


def _steps(snapshot: Snapshot, picks: Sequence[Pick]) -> list[Fix]:
    change = _ort_change(snapshot, picks)
    if change:
        picks = [
            pick for pick in picks if pick[1] is change or not _is_moot(snapshot, pick, change)
        ]
    packages = merged(snapshot, [fix for _, fix in picks if installs(fix)])
    rest = [pick for pick in picks if not installs(pick[1])]
    # With its libraries in reach and no driver, ORT 1.18 to 1.22 crash where they fell back.
    first = [fix for finding, fix in rest if finding.at_fault == "host" and not fix.change]
    others = [fix for _, fix in rest if fix not in first]
    if packages and not any(fix.change and fix.change.preload_modules for fix in others):
        others += filter(None, [reach_step(snapshot, packages)])
    steps = [*first, *filter(None, [packages]), *without_dropped_entries(snapshot, others)]
    return list({step.summary: step for step in steps}.values())


def _ort_change(snapshot: Snapshot, picks: Sequence[Pick]) -> Fix | None:
    """Each suits the machine, so the one that asks for the newest release serves for all."""

    def rank(fix: Fix) -> tuple[object, ...]:
        name, version = new_ort(fix) or ("", None)
        return snapshot.runtime is not None and name != snapshot.runtime.package, release(version)

    return max((fix for _, fix in picks if new_ort(fix)), key=rank, default=None)


def _is_moot(snapshot: Snapshot, pick: Pick, change: Fix) -> bool:
    """Whether the fault leaves with the ORT that is there now."""
    finding, fix = pick
    if new_ort(fix, or_again=True):
        return True
    package = snapshot.runtime.package if snapshot.runtime else None
    if new_ort(change) == (package, snapshot.ort_version):
        return False
    if finding.code in _ENDED_BY_ANOTHER_ORT:
        return True
    is_library = Layer.LINKING <= all_codes()[finding.code].layer <= Layer.LIBRARIES
    return is_library and finding.provider in NVIDIA_PROVIDERS and changes_cuda(snapshot, change)


def in_line_with(snapshot: Snapshot, plan: Plan, finding: Finding) -> Finding:
    """The finding, less any fix that would undo the plan or make things worse on this machine."""
    packages = next((s for s in plan.steps if installs(s) and not s.elsewhere), None)
    fixes = list(finding.fixes)
    if packages and finding.severity != "error":
        fixes = [fix for fix in fixes if not _disagree(fix.steps, packages.steps)]
    needs_gpu = finding.provider in NVIDIA_PROVIDERS
    if needs_gpu and has_no_gpu(snapshot) and any(map(_brings_libraries_in, fixes)):
        fixes = [
            replace(fix, summary=f"on a machine with a GPU, {fix.summary}", elsewhere=True)
            if _brings_libraries_in(fix)
            else fix
            for fix in fixes
        ]
        if finding.severity == "error":
            first = plan.steps[0]
            fixes = [first, *(fix for fix in fixes if fix.steps != first.steps or not fix.steps)]
    return replace(finding, fixes=tuple(fixes))


def _brings_libraries_in(fix: Fix) -> bool:
    return bool(fix.change and (fix.change.preload_modules or fix.change.library_folders))


def _disagree(steps: Sequence[Step], planned: Sequence[Step]) -> bool:
    """Whether both change ORT, each in its own way."""
    ours = new_ort(Fix("", steps=tuple(steps)), or_again=True)
    theirs = new_ort(Fix("", steps=tuple(planned)), or_again=True)
    return None not in (ours, theirs) and ours != theirs
