"""Scores the doctor on one case. docs/scorecard.md defines the terms."""

import dataclasses
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fixtures.cache import cache_root, entry
from fixtures.cases import UNEXPLAINED, Recipe
from maintenance.fix_sites import sites_behind
from tests.support.fixes import INSTALLER, after_fix, commands_of
from tests.support.running import diagnose_case

NO_REPORT = (AssertionError, subprocess.TimeoutExpired)


@dataclass(frozen=True)
class Attempt:
    """A printed command that was run."""

    code: str
    command: str
    proves: bool  # the doctor said that it had tried this, and that it worked or helped
    cured: bool
    left_healthy: bool


@dataclass(frozen=True)
class Score:
    recipe: Recipe
    group: str
    findings: list
    attempts: tuple[Attempt, ...] = ()
    failure: str | None = None  # why there is no whole report
    sites: frozenset = frozenset()  # the places in the rules that built the commands which cured

    @property
    def first(self):
        return self.findings[0]["code"] if self.findings else None

    @property
    def nameable(self):
        """Some recipes plant a fault that no rule is meant to know. Misuse of ORT is not one."""
        if self.recipe.cause == "crash-in-application":
            return not self.recipe.own_code
        return self.recipe.cause not in (None, *UNEXPLAINED)

    @property
    def hit(self):
        has_code = self.nameable and not self.unexplained and self.first == self.recipe.cause
        return has_code and self.recipe.is_named_by(self.findings[0])

    @property
    def unexplained(self):
        return self.recipe.cause is not None and self.first in (None, *UNEXPLAINED)

    @property
    def false_alarms(self):
        alarms = [each["code"] for each in self.findings if each["severity"] != "note"]
        return [] if self.recipe.cause else alarms

    @property
    def unreported(self):
        """The further faults of the case that the report leaves out."""
        further = Counter(each["code"] for each in self.findings) - Counter([self.recipe.cause])
        return sorted(Counter(self.recipe.also) - further)

    @property
    def proven(self):
        return [each["code"] for each in self.findings if each["confidence"] == "proven"]

    @property
    def wrongly_proven(self):
        planted = {self.recipe.cause, *self.recipe.also}
        uncured = {each.code for each in self.attempts if each.proves and not each.cured}
        return [code for code in self.proven if code not in planted or code in uncured]


def score(recipe, run_fixes=True):
    case = recipe.build()
    try:
        report = _report(case)
    except NO_REPORT as error:
        return Score(recipe, _group(recipe, case, None), [], failure=str(error)[-500:])
    findings = report["findings"]
    # Commands for Windows need PowerShell, and those for an image must run inside it.
    can_run = not (_under_wine(case) or report["snapshot"]["target"]["root"])
    chosen = _fixes_to_run(findings) if run_fixes and recipe.cause and can_run else ()
    attempts = tuple(filter(None, (_attempt(recipe, case, *choice) for choice in chosen)))
    cures = [attempt.command for attempt in attempts if attempt.cured]
    sites = sites_behind(report, cures) if cures else frozenset()
    return Score(recipe, _group(recipe, case, report), findings, attempts, sites=sites)


def _report(case, *options):
    with tempfile.TemporaryDirectory() as folder:
        report = diagnose_case(case, *options, folder=Path(folder)).json
    # A rule that raises is silent, which would pass for soundness on a healthy case.
    broken = [gap for gap in report["not_checked"] if "ortdoctor itself failed" in gap["why"]]
    assert not broken, broken
    return report


def _under_wine(case):
    return "WINEPREFIX" in case.env


def _group(recipe, case, report):
    if recipe.stand_in:
        return "stand-in"
    if _under_wine(case):
        return "Wine"
    if report and report["snapshot"]["target"]["kind"] != "python":
        return "native"
    return "Python"


def _fixes_to_run(findings):
    """Every command of the first finding and of each proven one, after those it is behind."""
    for finding in findings:
        if finding is findings[0] or finding["confidence"] == "proven":
            chain = [finding]
            while (earlier := _uncoverer(chain[0], findings)) and earlier not in chain:
                chain.insert(0, earlier)
            before = [_recommended(each)[:1] for each in chain[:-1]]
            for fix in _recommended(finding) if all(before) else ():
                steps = [*(best for (best,) in before), fix]
                yield finding, fix["tried"], " && ".join(step["command"] for step in steps)


def _uncoverer(finding, findings):
    """`behind` gives only a code. Of several findings with it, the deepest in the chain is last."""
    if finding["behind"] == finding["code"]:
        others = findings[: findings.index(finding)]
    else:
        others = [each for each in findings if each["behind"] != finding["code"]]
    for other in reversed(others):
        if other["code"] == finding["behind"] and any(
            f["tried"] == "helped" for f in other["fixes"]
        ):
            return other
    return None


def is_left(finding, alarms):
    """Whether any of it is left. Findings can share a variable, so the first culprit decides."""
    for other in alarms:
        if (other["code"], other["provider"]) != (finding["code"], finding["provider"]):
            continue
        ours, theirs = finding["about"], other["about"]
        if not (ours and theirs) or ours[0] in theirs or theirs[0] in ours:
            return True
    return False


def _recommended(finding):
    runnable = commands_of(finding)
    return [f for f in finding["fixes"] if f["command"] in runnable and f["tried"] != "failed"]


def _attempt(recipe, case, finding, tried, command):
    """None where the command would change an install that is not this recipe's alone."""
    if not INSTALLER.search(command):
        return _outcome(case, finding, tried, command)
    own = str(entry(recipe.name, recipe.builder))
    if own not in command or str(cache_root()) in command.replace(own, ""):
        return None
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "copy"
        command_for_copy = command.replace(own, str(copy))
        attempt = _outcome(recipe.build_private(copy), finding, tried, command_for_copy)
    return dataclasses.replace(attempt, command=command)


def _outcome(case, finding, tried, command):
    proves = tried in ("worked", "helped")
    try:
        report = _report(after_fix(case, command), "--no-trials")
    except NO_REPORT:
        return Attempt(finding["code"], command, proves, cured=False, left_healthy=False)
    alarms = [each for each in report["findings"] if each["severity"] != "note"]
    cured = not is_left(finding, alarms)
    if tried == "worked":
        wanted = finding["provider"] or "CPUExecutionProvider"
        statuses = {each["name"]: each["status"] for each in report["providers"]}
        cured = cured and statuses.get(wanted) == "works"
    return Attempt(finding["code"], command, proves, cured, left_healthy=cured and not alarms)
