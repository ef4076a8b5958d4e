"""Groups reports by their cause. Only one whole report of each group is kept in memory."""

from __future__ import annotations

import sys
from collections import Counter
from dataclasses import dataclass, field

from ortdoctor.facts.report import EXIT_CODES, SCHEMA_VERSION, Finding, Report, Verdict
from ortdoctor.facts.snapshot.origin import Origin
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.output import wording
from ortdoctor.output.bundle.comparable import AREAS
from ortdoctor.output.bundle.diff import compare, facts_of
from ortdoctor.output.fleet.separate import Key, Separation, Tally, separations
from ortdoctor.support.paths import base_name
from ortdoctor.support.record import record

_MOST_SEPARATIONS = 20
_WORST_FIRST: tuple[Verdict, ...] = ("fail", "unknown", "pass")


@record
class Machine:
    file: str
    label: str | None
    date: str | None


@record
class Group:
    verdict: Verdict
    code: str | None
    summary: str
    count: int
    machines: tuple[Machine, ...]
    finding: Finding | None  # as the first machine has it
    differences: tuple[Separation, ...]  # from the passing machines, the sharpest first


@record
class Unread:
    file: str
    why: str


@record
class Fleet:
    schema_version: int
    verdict: Verdict
    counts: dict[str, int]  # by verdict
    groups: tuple[Group, ...]
    unread: tuple[Unread, ...]

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]


@dataclass
class _Gathered:
    first: Report
    machines: list[Machine] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)


class Grouper:
    def __init__(self) -> None:
        self._groups: dict[object, _Gathered] = {}
        self._unread: list[Unread] = []
        self._passing: _Gathered | None = None

    def add(self, file: str, report: Report) -> None:
        group = self._groups.setdefault(_identity(report), _Gathered(report))
        origin = report.snapshot.origin or Origin()
        group.machines.append(Machine(file, origin.label, origin.date))
        facts, areas = _facts(report.snapshot)
        group.tally.add(facts, areas)
        if report.verdict == "pass":
            self._passing = self._passing or _Gathered(report)
            self._passing.tally.add(facts, areas)

    def add_unread(self, file: str, why: str) -> None:
        self._unread.append(Unread(file, why))

    def fleet(self) -> Fleet:
        groups = [self._finished(each) for each in self._groups.values()]
        groups.sort(key=lambda group: (_WORST_FIRST.index(group.verdict), -group.count))
        counts = Counter[str](dict.fromkeys(_WORST_FIRST, 0))
        for group in groups:
            counts[group.verdict] += group.count
        # A bundle that cannot be read may be of a machine that fails.
        seen = {group.verdict for group in groups} | ({"unknown"} if self._unread else set())
        verdict = next(each for each in _WORST_FIRST if each in seen)
        return Fleet(SCHEMA_VERSION, verdict, dict(counts), tuple(groups), tuple(self._unread))

    def _finished(self, group: _Gathered) -> Group:
        report, finding = group.first, _cause(group.first)
        summary = finding.summary if finding else wording.one_line(report).partition(": ")[2]
        if report.verdict == "pass" and finding is None:
            summary = "nothing is wrong"
        return Group(
            report.verdict,
            finding.code if finding else None,
            summary,
            len(group.machines),
            tuple(group.machines),
            finding,
            tuple(self._differences(group)[:_MOST_SEPARATIONS]),
        )

    def _differences(self, group: _Gathered) -> list[Separation]:
        """Among facts that separate equally well, those that bear on the finding come first."""
        if self._passing is None or group.first.verdict == "pass":
            return []
        likeliest = compare(self._passing.first, group.first).differences
        ranks = {(each.area, each.name): rank for rank, each in enumerate(likeliest)}

        def order(each: Separation) -> tuple[float, int]:
            name = each.name.partition(" entry ")[0]
            return -round(each.contrast, 9), ranks.get((each.area, name), len(ranks))

        found = sorted(separations(group.tally, self._passing.tally), key=order)
        # A list's entry says more than the whole list, and a new list says it all.
        best: dict[Key, Separation] = {}
        for each in found:
            best.setdefault((each.area, each.name.partition(" entry ")[0]), each)
        return list(best.values())


def _cause(report: Report) -> Finding | None:
    severity = "error" if report.verdict == "fail" else "warning"
    if report.verdict == "unknown":
        return None
    return next((x for x in report.findings if x.severity == severity and not x.waived), None)


def _identity(report: Report) -> object:
    """One cause has the same culprits everywhere, though they lie in other folders."""
    if finding := _cause(report):
        return report.verdict, finding.code, frozenset(map(base_name, finding.about))
    if report.verdict == "unknown":
        return next((gap.what for gap in report.not_checked if gap.required), None)
    failed = (x for x in report.providers if x.required and report.verdict == "fail")
    return report.verdict, tuple((each.name, each.status) for each in failed)


def _facts(snapshot: Snapshot) -> tuple[dict[Key, str], list[str]]:
    facts: dict[Key, str] = {}
    areas = [area for area in AREAS if area.collected(snapshot)]
    _, separator = library_path_variable(snapshot.target.platform.system)
    for area in areas:
        for name, fact in facts_of(area, snapshot).items():
            facts[area.name, name] = sys.intern(fact.value)
            if area.name == "variable" and name.endswith(("PATH", "PRELOAD")):
                for entry in filter(None, fact.value.split(separator)):
                    facts[area.name, f"{name} entry {entry}"] = "present"
    return facts, list({area.name for area in areas})
