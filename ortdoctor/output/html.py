"""The report as one page that needs no script and no network."""

from __future__ import annotations

import base64
import hashlib
import html
from collections.abc import Iterable, Iterator

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.report import Finding, Report
from ortdoctor.facts.snapshot.linking import Closure, Link
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.output import wording
from ortdoctor.output.essentials import (
    essential_findings,
    essential_gaps,
    other_findings,
    other_gaps,
)
from ortdoctor.output.html_style import STYLE_SHEET
from ortdoctor.output.plan import Paragraph, plan_parts
from ortdoctor.output.safe import plain
from ortdoctor.output.sections import subject_sections
from ortdoctor.output.sections.inventory import inventory
from ortdoctor.output.sections.timing import timing_bars
from ortdoctor.output.snippets import Snippet, snippets
from ortdoctor.output.style import Style
from ortdoctor.output.tree import Tree
from ortdoctor.support.paths import base_name
from ortdoctor.system.loader.links import failed

_MARK_CLASSES = {"ok": "pass", "FAIL": "fail", "-": "quiet"}
_SEVERITY_CLASSES = {"error": "fail", "warning": "unknown", "note": "note"}
_DEEPEST_TREE = 50


def render(report: Report, style: Style) -> str:
    return page(wording.one_line(report), _body(report))


def page(title: str, body: Iterable[str]) -> str:
    digest = base64.b64encode(hashlib.sha256(STYLE_SHEET.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'"
    lines = [
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        tag("title", f"ortdoctor: {title}"),
        f"<style>{STYLE_SHEET}</style></head><body><main>",
        *body,
        "</main></body></html>",
    ]
    return "\n".join(lines) + "\n"


def _body(report: Report) -> Iterator[str]:
    snapshot = report.snapshot
    verdict, _, cause = wording.one_line(report).partition(": ")
    yield f'<header class="card {report.verdict}">'
    yield f"<h1>{tag('span', verdict, 'badge')} {_text(cause)}</h1>"
    yield tag("p", wording.headline(snapshot), "quiet") + "</header>"
    yield from _provider_table(report)
    yield from map(_lines, subject_sections(report))
    findings, gaps = essential_findings(report), essential_gaps(report)
    yield from _section("Findings", (x for each in findings for x in _finding(report, each)))
    for part in plan_parts(report, in_full=True):
        yield from _section(part.title, map(_paragraph, part.paragraphs))
    yield from _section("Speed", timing_bars(snapshot))
    yield from _section("Not checked", map(_gap, gaps))
    notes = [x for each in other_findings(report) for x in _finding(report, each)]
    notes += (_gap(gap, "Not checked: ") for gap in other_gaps(report))
    if notes:
        yield _fold("Notes", "".join(notes))
    yield from _section("Dependencies", (_closure(report, c) for c in snapshot.closures or ()))
    folds = (_fold(_text(title), _lines(lines)) for title, lines in inventory(snapshot))
    yield from _section("Inventory", folds)


def _section(title: str, parts: Iterable[str]) -> list[str]:
    body = list(parts)
    return [f"<section><h2>{title}</h2>", *body, "</section>"] if body else []


def _provider_table(report: Report) -> Iterator[str]:
    yield "<table><thead><tr><th>Provider</th><th>Result</th><th>What happened</th></tr></thead>"
    for result in report.providers:
        mark = wording.provider_mark(result)
        yield f'<tr class="{_MARK_CLASSES[mark]}">{tag("td", providers.title(result.name))}'
        yield tag("td", mark, "mark")
        yield tag("td", wording.provider_outcome(report, result)) + "</tr>"
    yield "</table>"


def _paragraph(paragraph: Paragraph) -> str:
    number = f"{paragraph.number}. " if paragraph.number else ""
    return tag("p", number + paragraph.text) + "".join(map(_snippet, paragraph.snippets))


def _snippet(snippet: Snippet) -> str:
    label = tag("p", snippet.label, "label") if snippet.label else ""
    return label + _lines(snippet.lines)


def _gap(gap: Gap, label: str = "") -> str:
    return tag("p", f"{label}{gap.what}: {gap.why}")


def _finding(report: Report, finding: Finding) -> Iterator[str]:
    yield f'<article class="card {_SEVERITY_CLASSES[finding.severity]}">'
    label = tag("span", f"{finding.severity}[{finding.code}]", "mark")
    tags = tag("span", wording.finding_tags(finding, report), "quiet")
    yield f'<p class="label">{label} {tags}</p>'
    yield tag("h3", finding.summary)
    if evidence := (*wording.finding_context(finding), *finding.evidence):
        yield f"<ul>{''.join(tag('li', line) for line in evidence)}</ul>"
    fixes = "".join(_fixes(report, finding))
    is_folded = fixes and wording.is_planned(finding, report)
    yield _fold("Every fix for this finding", fixes) if is_folded else fixes
    yield "</article>"


def _fixes(report: Report, finding: Finding) -> Iterator[str]:
    for index, fix in enumerate(wording.recommended(finding)):
        tried = tag("span", wording.trial_tag(fix, finding, report), "quiet")
        yield f"<p><b>{'Or' if index else 'Fix'}:</b> {_text(fix.summary)}{tried}</p>"
        yield from map(_snippet, snippets(report.snapshot, fix))
    for fix in finding.fixes:
        if fix.tried == "failed":
            yield tag("p", f"Tried, and no help: {fix.summary}", "quiet")


def _closure(report: Report, closure: Closure) -> str:
    """The way to a broken link is unfolded, unless it is for a provider that nobody needs."""
    tree = Tree(closure, verbose=False)

    def branches(parent: Link | None, depth: int) -> tuple[str, bool]:
        items, any_broken = [], False
        for link in tree.below(parent) if depth < _DEEPEST_TREE else ():
            inner, broken_below = branches(link, depth + 1)
            broken = failed(link, closure)
            head = tag("code", tree.headline(link), "broken" if broken else "")
            body = "".join(tag("p", line, "quiet") for line in tree.details(link)) + inner
            items.append(f"<li>{_fold(head, body, broken or broken_below) if body else head}</li>")
            any_broken = any_broken or broken or broken_below
        return f'<ul class="tree">{"".join(items)}</ul>' if items else "", any_broken

    body, broken = branches(None, 0)
    root = closure.binaries.get(closure.root)
    damage = tag("p", f"UNUSABLE: {root.damage}", "broken") if root and root.damage else ""
    matters = closure.provider in (None, *report.snapshot.required)
    broken = broken or bool(damage)
    state = tag("span", "broken", "broken" if matters else "quiet") if broken else ""
    body = tag("p", closure.root, "quiet") + damage + body
    return _fold(f"{_text(base_name(closure.root))} {state}", body, broken and matters)


def _fold(summary: str, body: str, unfolded: bool = False) -> str:
    return f"<details{' open' * unfolded}><summary>{summary}</summary>{body}</details>"


def _lines(lines: Iterable[str]) -> str:
    return "<pre>" + "\n".join(map(_text, lines)) + "</pre>"


def tag(name: str, text: str, kind: str = "") -> str:
    attribute = f' class="{kind}"' if kind else ""
    return f"<{name}{attribute}>{_text(text)}</{name}>"


def _text(text: str) -> str:
    return html.escape(plain(text))
