"""Sets what an experiment found beside what the rules found for the same failure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ortdoctor.diagnose.explaining import explains
from ortdoctor.diagnose.factors import PATH_LISTS
from ortdoctor.diagnose.registry import all_codes
from ortdoctor.diagnose.rules.common.path_lists import is_within
from ortdoctor.facts.failure import Failure
from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot


def with_cures(
    findings: Sequence[Finding],
    cures: Sequence[Finding],
    failed: Sequence[Failure],
    snapshot: Snapshot,
) -> list[Finding]:
    """`cures` name the things without which a failure was seen to go away.

    A rule that blames the same thing says why it does harm, so its finding stands and takes the
    tried fix. A rule that blames something else has been shown not to name what stops ORT.
    """
    result = list(findings)
    standing = []
    for cure in cures:
        failure = next(each for each in failed if each.id in cure.explains)
        is_one_of_several = sum(each.explains == cure.explains for each in cures) > 1
        is_whole_cure = is_one_of_several or any(fix.tried == "worked" for fix in cure.fixes)
        is_taken = False
        for index, finding in enumerate(result):
            is_rival = finding.subject == cure.subject and finding.severity == "error"
            if not (is_rival and explains(finding, failure, snapshot)):
                continue
            if _blames_the_same(finding, cure, snapshot):
                result[index] = _joined(finding, cure)
                is_taken = True
            elif is_whole_cure and not any(_blames_the_same(finding, c, snapshot) for c in cures):
                result[index] = _cleared(finding)
        if not is_taken:
            standing.append(cure)
    return [*result, *standing]


def _blames_the_same(finding: Finding, cure: Finding, snapshot: Snapshot) -> bool:
    if not finding.about:
        return all_codes()[finding.code].layer == all_codes()[cure.code].layer
    packages = snapshot.python.packages if snapshot.python else ()
    blamed = [*finding.about, *(each.location for each in packages if each.name in finding.about)]
    # Two entries of one list are two culprits.
    culprits = [name for name in cure.about if name not in PATH_LISTS] or list(cure.about)
    for name in blamed:
        is_path = "/" in name or "\\" in name
        if any(name == each or (is_path and is_within(snapshot, name, each)) for each in culprits):
            return True
    return finding.about == cure.about[-1:]


def _joined(finding: Finding, cure: Finding) -> Finding:
    changes = [fix.change for fix in finding.fixes if fix.change]
    # The rule's facts may outlast the change, as a damaged file does, so it is not judged again.
    fixes = [replace(fix, change=None) for fix in cure.fixes if fix.change not in changes]
    about = tuple(dict.fromkeys((*finding.about, *cure.about)))
    if not finding.about:
        evidence = (cure.summary, *finding.evidence)
        return replace(finding, about=about, evidence=evidence, fixes=(*fixes, *finding.fixes))
    return replace(finding, about=about, fixes=(*finding.fixes, *fixes))


def _cleared(finding: Finding) -> Finding:
    evidence = (*finding.evidence, "a trial worked in spite of this")
    return replace(finding, severity="warning", evidence=evidence)
