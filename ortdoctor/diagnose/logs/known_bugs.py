"""The bugs of single releases that show in a log."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.logs.answer import Answer, Question
from ortdoctor.facts.catalog.known_bugs import KNOWN_BUGS, KnownBug
from ortdoctor.facts.catalog.releases import dotted
from ortdoctor.facts.report import Fix


def known_bugs(question: Question) -> Iterator[Answer]:
    hits = [*question.symptom.hits, *([question.error.hit] if question.error else ())]
    text = " ".join(" ".join(f"{hit.quote} {hit.rest}".split()) for hit in hits)
    for bug in KNOWN_BUGS:
        is_shown = bug.shows_in(text) or _shows_wrapped(bug, question)
        if is_shown and _may_affect(bug, question):
            yield Answer(
                [f"ORT {dotted(bug.first)} {bug.what}: {bug.source}"],
                [Fix(f"use ORT {dotted(bug.mended)} or later")],
            )


def _shows_wrapped(bug: KnownBug, question: Question) -> bool:
    """A line may be broken anywhere, so the words are compared with no spaces."""
    return bool(bug.pattern and re.search(bug.pattern.replace(" ", ""), question.words))


def _may_affect(bug: KnownBug, question: Question) -> bool:
    facts = question.facts
    # A signal has many causes, so the log must show the release too.
    if not facts.ort_versions and question.symptom.is_death:
        return False
    versions = [
        dotted(bug.first) if version == dotted(bug.first[:2]) else version
        for version in facts.ort_versions or [dotted(bug.first)]
    ]
    return any(bug.affects(each, facts.system, facts.machine, None) for each in versions)
