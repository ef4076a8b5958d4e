"""An NVIDIA library that is found, and is of no use."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.gpu.queries import cuda_major, library_check
from ortdoctor.facts.catalog.cuda import are_parts_of_one, is_core, nvidia_library, pip_requirement
from ortdoctor.facts.queries import nvidia_closures
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.gpu import LibraryLoad, MissingSymbol
from ortdoctor.facts.snapshot.linking import Closure, LibraryCopy
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

SYMBOL_MISSING = Code(
    "symbol-missing",
    Layer.LIBRARIES,
    "an NVIDIA library lacks a function that ORT imports",
    """
    NVIDIA adds functions within a major release, and the file keeps its name. A copy that is
    older than the one that ORT was built with can therefore be found and still not do. The
    provider then fails to load with "undefined symbol", or on Windows with error 127.

    Use a later release of the same major.
    """,
    at_fault="image",
)
LIBRARY_UNLOADABLE = Code(
    "library-unloadable",
    Layer.LIBRARIES,
    "an NVIDIA library does not load",
    """
    Under `--no-device` the doctor loads each of NVIDIA's libraries by itself, with every symbol
    bound, since ORT would stop at the driver before it reached them. This one failed. The evidence
    has the loader's own words.
    """,
    at_fault="image",
)
_UNDEFINED = re.compile(r"([^\s/]+): undefined symbol: (\w+), version (lib\w+\.so[.\d]*\d)")


@rule()
def symbol_missing(snapshot: Snapshot) -> Iterator[Finding]:
    for closure in nvidia_closures(snapshot):
        by_library: dict[str, list[str]] = {}
        for missing in _missing_symbols(snapshot, closure):
            by_library.setdefault(missing.library, []).append(missing.symbol)
        if by_library:
            names = listed(map(base_name, by_library))
            yield SYMBOL_MISSING.finding(
                f"the provider needs functions that are not in {names}",
                provider=closure.provider,
                confidence="observed",
                about=[x for path in by_library for x in file_and_owner(snapshot, path)],
                evidence=[
                    f"{_described(snapshot, path)} has no {listed(symbols, 3)}"
                    for path, symbols in by_library.items()
                ],
                fixes=[_replace(snapshot, path, newer=True) for path in by_library],
            )


def _missing_symbols(snapshot: Snapshot, closure: Closure) -> list[MissingSymbol]:
    """By the comparison of the files, or else by the one symbol that the loader named to ORT."""
    check, run = library_check(snapshot, closure.provider), snapshot.run_of(closure.provider or "")
    if check and check.missing_symbols:
        return list(check.missing_symbols)
    chosen = {link.name: link.chosen.path for link in closure.links if link.chosen}
    named = _UNDEFINED.findall(run.said) if run and run.failed else []
    return [
        MissingSymbol(symbol, chosen[name])
        for asker, symbol, name in named
        if name in chosen and nvidia_library(name) and not are_parts_of_one(asker, name)
    ]


@rule()
def library_unloadable(snapshot: Snapshot) -> Iterator[Finding]:
    for closure in nvidia_closures(snapshot):
        check = library_check(snapshot, closure.provider)
        loads = (check.loads if check else None) or ()
        # Those that come later may fail only because they need this one.
        load = next((load for load in loads if load.error and is_core(load.name)), None)
        if load and not _has_a_known_cause(closure, load):
            yield LIBRARY_UNLOADABLE.finding(
                f"{load.name} is found, and does not load",
                provider=closure.provider,
                confidence="observed",
                about=file_and_owner(snapshot, load.path),
                evidence=[
                    f"it is {_described(snapshot, load.path)}",
                    f"loading it gives: {load.error}",
                ],
                fixes=[_replace(snapshot, load.path, newer=False)],
            )


def _has_a_known_cause(closure: Closure, load: LibraryLoad) -> bool:
    """Something below it is missing, too old or damaged, which other rules tell."""
    askers, size = {load.path}, 0
    while len(askers) > size:
        size = len(askers)
        below = [x for x in closure.links if x.needed_by in askers and x.kind == "linked"]
        if any(link.state == "missing" or link.missing_versions for link in below):
            return True
        askers |= {link.chosen.path for link in below if link.chosen}
    return any(binary.damage for path, binary in closure.binaries.items() if path in askers)


def _copy_at(snapshot: Snapshot, path: str) -> LibraryCopy | None:
    return next((copy for copy in snapshot.copies or () if copy.path == path), None)


def _described(snapshot: Snapshot, path: str) -> str:
    copy = _copy_at(snapshot, path)
    release = " ".join(filter(None, (copy.owner, copy.version))) if copy else ""
    return shortened(snapshot, path) + (f" ({release})" if release else "")


def _replace(snapshot: Snapshot, path: str, *, newer: bool) -> Fix:
    name, copy = base_name(path), _copy_at(snapshot, path)
    summary = f"install the latest release of {name}" if newer else f"install {name} again"
    requirement = pip_requirement(name, cuda_major(snapshot))
    if copy is None or copy.origin != "pip" or requirement is None:
        return Fix(summary)
    if copy.owner and not newer:
        requirement = f"{copy.owner}=={copy.version}"
    return install_fix(snapshot, summary, [requirement], reinstall=True)
