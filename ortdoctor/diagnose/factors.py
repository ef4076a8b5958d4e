"""The things that a trial can leave out, and the change that does so."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from ortdoctor.diagnose.rules.common.path_lists import entries_of, is_within
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.surroundings import Factor
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.support.paths import base_name, folder_of

FILE_KINDS = ("module", "bytecode", "startup")
PATH_LISTS = (
    "LD_PRELOAD", "LD_AUDIT", "PYTHONPATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH",
    "DYLD_FALLBACK_LIBRARY_PATH", "PATH",
)  # fmt: skip
# A trial must not take a GPU that a scheduler withholds, and Windows starts nothing without these.
_ALWAYS_KEPT = re.compile(r"\w+_VISIBLE_DEVICES|SYSTEMROOT|WINE\w*|=.*")


def factors_of(snapshot: Snapshot, provider: str) -> list[Factor]:
    """The more exact come first: a file before its folder's entry, and that before the rest."""
    around, request = snapshot.surroundings, snapshot.request
    if around is None:
        return []
    found = [*around.files, *(snapshot.ownership.unowned if snapshot.ownership else ())]
    lists = [name for name in PATH_LISTS if entries_of(snapshot, name)]
    for name in lists:
        found += (Factor("entry", entry, name) for entry in entries_of(snapshot, name))
    found += (Factor("import", name) for name in request.preload)
    found += (Factor("option", name) for name in request.options)
    found += (Factor("provider-option", name) for name in request.options_of(provider))
    found += (Factor("limit", limit.name) for limit in around.limits if limit.can_lift)
    plain = (name for name in around.variables if name not in lists)
    found += (Factor("variable", name) for name in plain if not _ALWAYS_KEPT.fullmatch(name))
    return list(dict.fromkeys(found))


def supplies(snapshot: Snapshot, factors: Collection[Factor]) -> set[Factor]:
    """The factors that bring something which the target has from nowhere else."""
    paths = list(_sole_sources(snapshot))
    found = set()
    for factor in factors:
        if factor.kind == "entry" and factor.within != "LD_PRELOAD":
            is_source = any(is_within(snapshot, folder_of(path), factor.name) for path in paths)
        else:
            is_source = factor.kind == "module" and factor.name in paths
        if is_source or (factor.kind == "import" and factor.name == "ort"):
            found.add(factor)
    return found


def _sole_sources(snapshot: Snapshot) -> Iterator[str]:
    for closure in snapshot.closures or ():
        for link in closure.links:
            if link.chosen and link.chosen.rule in PATH_LISTS and not link.shadowed:
                yield link.chosen.path
    if snapshot.python and snapshot.surroundings:
        modules = [each.name for each in snapshot.surroundings.files if each.kind == "module"]
        installed = Counter(package.name for package in snapshot.python.packages)
        for package in snapshot.python.packages:
            if installed[package.name] > 1:
                continue  # without this copy, the import finds the other
            name = "onnxruntime" if package.name.startswith("onnxruntime") else package.name
            inside = (path for path in modules if folder_of(path) == package.location)
            yield from (path for path in inside if base_name(path) == name)


def leaving_out(snapshot: Snapshot, factors: Collection[Factor]) -> Change:
    """The same factors give the same change in any order, so that no trial is made twice."""

    def names(*kinds: str) -> tuple[str, ...]:
        return tuple(sorted(each.name for each in factors if each.kind in kinds))

    environment: dict[str, str | None] = dict.fromkeys(names("variable"))
    _, separator = library_path_variable(snapshot.target.platform.system)
    for variable in PATH_LISTS:
        dropped = {f.name for f in factors if f.kind == "entry" and f.within == variable}
        if dropped:
            kept = [entry for entry in entries_of(snapshot, variable) if entry not in dropped]
            environment[variable] = separator.join(kept) or None
    limits = snapshot.surroundings.limits if snapshot.surroundings else ()
    settings = {each.name: each.within for each in factors if each.kind == "setting"}
    return Change(
        environment=environment,
        options={**dict.fromkeys(names("option")), **settings},
        provider_options=dict.fromkeys(names("provider-option")),
        hidden_files=names(*FILE_KINDS),
        skipped_modules=names("import"),
        limits={each.name: each.usual for each in limits if each.name in names("limit")},
    )


def briefly(change: Change, seconds: float) -> Change:
    """For a step of a search, of which only the ending counts."""
    return replace(change, brief=True, timeout=seconds)
