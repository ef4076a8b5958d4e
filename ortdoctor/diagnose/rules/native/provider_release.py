"""A provider library that belongs to another ORT."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import rule
from ortdoctor.diagnose.rules.common.culprits import file_and_variable
from ortdoctor.diagnose.rules.common.phrases import how_it_ends, shortened
from ortdoctor.diagnose.rules.common.queries import seen_if
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix, library_path_fix
from ortdoctor.diagnose.rules.libraries.mixed import LIBRARY_MIXED
from ortdoctor.diagnose.rules.native.queries import provider_requests, rule_text
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Closure, Link, Place
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of


# What the wrong provider needs is beside the point.
@rule(supersedes=("symbol-missing", "library-missing", "library-wrong-major", "library-off-path"))
def provider_of_another_ort(snapshot: Snapshot) -> Iterator[Finding]:
    own = release(snapshot.ort_version)[:2]
    told = snapshot.native.provider_releases if snapshot.native else {}
    for closure in snapshot.closures or ():
        run = snapshot.run_of(closure.provider or "")
        for link in provider_requests(closure):
            if link.chosen is None:
                continue
            theirs, hidden = told.get(link.chosen.path), _hidden_original(closure, link)
            differs = bool(own and theirs) and release(theirs)[:2] != own
            if hidden or (differs and (run is None or run.failed)):
                source = f"ORT {theirs}" if differs else "another build"
                yield LIBRARY_MIXED.finding(
                    f"ORT {snapshot.ort_version} gets the {base_name(link.name)} of {source}",
                    confidence=seen_if(run and run.failed and differs),
                    about=file_and_variable(link.chosen),
                    provider=closure.provider,
                    evidence=[*_whereabouts(snapshot, link.chosen, hidden), *how_it_ends(run)],
                    fixes=_fixes(snapshot, link.chosen, hidden),
                )


def _hidden_original(closure: Closure, link: Link) -> str | None:
    """The different file of that name beside ORT. Any release's providers_shared will do."""
    chosen = closure.binaries.get(link.chosen.path) if link.chosen else None
    if chosen is None or chosen.damage or not providers.of_library(base_name(link.name)):
        return None
    for place in link.shadowed:
        other = closure.binaries.get(place.path)
        if (
            other
            and other.size != chosen.size
            and folder_of(other.path) == folder_of(link.needed_by)
        ):
            return other.path
    return None


def _whereabouts(snapshot: Snapshot, chosen: Place, hidden: str | None) -> list[str]:
    where = f"it is {shortened(snapshot, chosen.path)}"
    if hidden is None:
        return [where]
    return [f"{where}, by {rule_text(chosen)}", f"it hides ORT's own {shortened(snapshot, hidden)}"]


def _fixes(snapshot: Snapshot, chosen: Place, hidden: str | None) -> Iterator[Fix]:
    if hidden is None:
        yield Fix("take ORT and its providers from one package")
        return
    if drop := drop_entry_fix(snapshot, chosen.rule, folder_of(chosen.path)):
        yield drop
    yield library_path_fix(snapshot, [folder_of(hidden)], "put ORT's own folder first")
