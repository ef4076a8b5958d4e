"""A model's text operator asks for a locale that the system does not have."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.signatures.models import NO_LOCALE
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot

LOCALE_MISSING = Code(
    "locale-missing",
    Layer.FILES,
    "the system lacks a locale that the model needs",
    """
    StringNormalizer, which scikit-learn's text pipelines are converted to, uses en_US.UTF-8 unless
    the node names another locale. Slim images have only C and C.UTF-8, and the session then cannot
    be created. LANG and LC_ALL make no difference.
    """,
    at_fault="image",
)


@rule(supersedes=("model-node-fails", "unexplained-error"))
def locale_missing(snapshot: Snapshot) -> Iterator[Finding]:
    if snapshot.model is None:
        return
    for run in snapshot.model.runs:
        if run.outcome.failed and (asked := re.search(NO_LOCALE.pattern, run.outcome.said)):
            yield LOCALE_MISSING.finding(
                f"the model's StringNormalizer needs the locale {asked[1]}, which is not installed",
                confidence="observed",
                about=[snapshot.model.path],
                fixes=[
                    Fix(f"generate {asked[1]}: on Debian and Ubuntu, with the package locales"),
                    Fix('give that node the attribute locale="C.UTF-8"'),
                ],
                subject="model",
            )
            return
