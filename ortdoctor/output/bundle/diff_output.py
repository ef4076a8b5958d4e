"""A comparison, as text or JSON."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence

from ortdoctor.facts.report import SCHEMA_VERSION
from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.output.bundle.diff import Comparison, Difference
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style
from ortdoctor.output.wording import headline

_MOST_OF_AN_AREA = 5  # without -v


def render_diff_json(comparison: Comparison) -> str:
    return json.dumps({"schema_version": SCHEMA_VERSION, **encode(comparison)}, indent=1) + "\n"


def render_diff(comparison: Comparison, good: Snapshot, bad: Snapshot, style: Style) -> str:
    groups: dict[str | None, list[Difference]] = {}
    for difference in comparison.differences:
        groups.setdefault(difference.explains, []).append(difference)
    others = groups.pop(None, [])
    sections = [(f"Likeliest to explain {code}", group) for code, group in groups.items()]
    sections += [("Outcomes", [*comparison.outcomes])]
    sections += [("Other differences" if groups else "Differences", others)]
    blocks = [[plain(f"good: {headline(good)}"), plain(f"bad:  {headline(bad)}")]]
    blocks += (
        [style.paint(title, "bold"), *map(plain, _lines(group, style))]
        for title, group in sections
        if group
    )
    if comparison.not_compared:
        blocks.append([f"Collected on one side only: {', '.join(comparison.not_compared)}"])
    if not comparison.differences:
        blocks.append(["No difference in what was collected."])
    return "\n\n".join(map("\n".join, blocks)) + "\n"


def _lines(differences: Sequence[Difference], style: Style) -> Iterator[str]:
    shown: dict[str, int] = {}
    for each in differences:
        shown[each.area] = shown.get(each.area, 0) + 1
        if style.verbose or shown[each.area] <= _MOST_OF_AN_AREA:
            yield from _difference(each, style)
    for area, count in shown.items():
        if count > _MOST_OF_AN_AREA and not style.verbose:
            yield f"  {area}: {count - _MOST_OF_AN_AREA} more (-v lists them)"


def _difference(difference: Difference, style: Style) -> Iterator[str]:
    good, bad = ("none" if v is None else v or "empty" for v in (difference.good, difference.bad))
    label = f"  {difference.area} {difference.name}:"
    if len(label + good + bad) + 5 <= style.width:
        yield f"{label} {good} -> {bad}"
        return
    yield label
    if difference.area == "variable":
        separator = ";" if ";" in good + bad or "\\" in good + bad else ":"
        old, new = (v.split(separator) if v else [] for v in (difference.good, difference.bad))
        if set(old) != set(new):
            yield from (f"    only good: {entry}" for entry in old if entry not in new)
            yield from (f"    only bad:  {entry}" for entry in new if entry not in old)
            return
    yield f"    good: {good}"
    yield f"    bad:  {bad}"
