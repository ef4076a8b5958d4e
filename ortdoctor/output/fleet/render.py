"""A fleet as text, JSON or HTML."""

from __future__ import annotations

import json
from collections.abc import Iterator

from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.output import wording
from ortdoctor.output.fleet.group import Fleet, Group, Machine
from ortdoctor.output.fleet.separate import Separation
from ortdoctor.output.html import page, tag
from ortdoctor.output.inert import inert
from ortdoctor.output.safe import plain
from ortdoctor.output.style import Style
from ortdoctor.support.words import counted, listed

FLEET_FORMATS = ("text", "json", "html")

_FEW = 3  # without -v
_COLOURS = {"pass": "green", "fail": "red", "unknown": "yellow"}
_TITLE = "What sets them apart from those that pass"
_NOTHING = "No recorded fact sets them apart from those that pass."


def render_fleet(fleet: Fleet, name: str, style: Style) -> str:
    if name == "json":
        text = json.dumps(encode(fleet), indent=1)
    elif name == "html":
        text = page(_one_line(fleet), _html(fleet)).rstrip()
    elif style.quiet:
        text = plain(_one_line(fleet))
    else:
        blocks = [_text_of(group, fleet, style) for group in fleet.groups]
        unread = [line for x in fleet.unread for line in style.wrap(f"not read: {x.why}", "", "  ")]
        text = "\n\n".join(map("\n".join, filter(None, (*blocks, unread, [_one_line(fleet)]))))
    return inert(text + "\n", name)


def _one_line(fleet: Fleet) -> str:
    counts = {**fleet.counts, "not read": len(fleet.unread)}
    parts = ", ".join(f"{count} {verdict}" for verdict, count in counts.items() if count)
    return f"{fleet.verdict.upper()}: of {counted(sum(counts.values()), 'report')}, {parts}"


def _heading(group: Group) -> str:
    return f"{group.summary} [{group.code}]" if group.code else group.summary


def _name(machine: Machine) -> str:
    return machine.label or machine.file


def _condition(each: Separation) -> str:
    fact = f"{each.area} {each.name}"
    if each.value is None:
        return f"{fact} is {'absent' if each.test == 'is' else 'set'}"
    test = each.test if each.test.startswith("is") else f"is {each.test}"
    return f"{fact} {test} {each.value or 'empty'}"


def _usual(each: Separation) -> str:
    is_obvious = each.test == "is not" or each.usual in (None, "present")
    is_obvious = is_obvious or (each.test == "is" and each.usual == each.value)
    return "" if is_obvious else f"usually {each.usual or 'empty'}"


def _text_of(group: Group, fleet: Fleet, style: Style) -> list[str]:
    label = f"{group.count} {group.verdict.upper()}"
    lines = style.wrap(f"{label}: {_heading(group)}", "", "  ")
    lines[0] = lines[0].replace(label, style.paint(label, _COLOURS[group.verdict]), 1)
    most = None if style.verbose else _FEW
    lines += style.wrap(listed(map(_name, group.machines), most), "  on ")
    if group.finding:
        for fix in wording.recommended(group.finding)[:1]:
            lines += style.wrap(fix.summary, "  fix: ")
    if group.differences:
        lines.append(f"  {_TITLE}:")
    elif group.verdict != "pass" and fleet.counts["pass"]:
        lines.append(f"  {_NOTHING}")
    for each in group.differences[:most]:
        counts = f"{each.failing} of {each.of_failing} here, "
        counts += f"{each.passing} of {each.of_passing} that pass"
        note = "; ".join(filter(None, (counts, _usual(each))))
        lines += style.wrap(f"{_condition(each)} ({note})", "    ", "      ")
    if group.verdict != "pass":
        lines.append(plain(f"  More: ortdoctor report {group.machines[0].file}"))
    return lines


def _html(fleet: Fleet) -> Iterator[str]:
    verdict, _, counts = _one_line(fleet).partition(": ")
    yield f'<header class="card {fleet.verdict}">'
    yield f"<h1>{tag('span', verdict, 'badge')} {tag('span', counts)}</h1></header>"
    for group in fleet.groups:
        yield f'<article class="card {group.verdict}">'
        yield tag("p", f"{group.count} {group.verdict.upper()}", "mark")
        yield tag("h3", _heading(group))
        for fix in wording.recommended(group.finding)[:1] if group.finding else ():
            yield tag("p", f"Fix: {fix.summary}")
        rows = []
        for each in group.differences:
            passing = f"{each.passing} of {each.of_passing} {_usual(each)}"
            rows.append((_condition(each), f"{each.failing} of {each.of_failing}", passing))
        yield from _table((_TITLE, "Here", "Passing"), rows)
        yield f"<details>{tag('summary', counted(group.count, 'report'))}"
        rows = [(each.label or "", each.date or "", each.file) for each in group.machines]
        yield from _table(("Label", "Date", "File"), rows)
        yield "</details></article>"
    for unread in fleet.unread:
        yield tag("p", f"Not read: {unread.why}", "card unknown")


def _table(titles: tuple[str, ...], rows: list[tuple[str, str, str]]) -> Iterator[str]:
    if rows:
        yield f"<table><thead><tr>{''.join(tag('th', x) for x in titles)}</tr></thead>"
        yield from (f"<tr>{''.join(tag('td', x) for x in row)}</tr>" for row in rows)
        yield "</table>"
