"""Libraries that are found, but lack a version that what links them needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import file_and_owner, file_and_variable
from ortdoctor.diagnose.rules.common.installer import install_fix
from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.diagnose.rules.common.queries import (
    closures_that_matter,
    fits_platform,
    run_for,
    said,
    seen_if,
)
from ortdoctor.diagnose.rules.common.shell import drop_entry_fix, library_path_fix, variable_fix
from ortdoctor.diagnose.rules.native.queries import rule_text
from ortdoctor.facts.catalog import releases
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed

LIBRARY_SHADOWED = Code(
    "library-shadowed",
    Layer.LIBRARIES,
    "a wrong copy of a library wins over the right one",
    """
    The loader takes the first file of the right name, and does not go on if it proves unfit. On
    Linux the order is RPATH, LD_LIBRARY_PATH, RUNPATH, the loader's cache, then the default
    folders. On Windows the program's own folder and System32 come before PATH. A copy that is
    already loaded beats them all.

    The finding names both files, and the rule that chose the wrong one. `ortdoctor deps FILE` shows
    the whole search.
    """,
    at_fault="image",
)
SYMBOL_VERSION_MISSING = Code(
    "symbol-version-missing",
    Layer.LIBRARIES,
    "a library is of the wrong version, and there is no better copy",
    """
    A binary records the versions that it needs of glibc (GLIBC_2.27), of the C++ runtime
    (GLIBCXX_3.4.22, CXXABI_1.3.11) and of ORT itself (VERS_1.22.0). The copy that the loader
    finds lacks one, and no other copy within its reach has it.

    A newer libstdc++ can be installed by itself. glibc cannot: it takes a newer distribution or
    base image, or an older build of whatever needs it. ORT defines only its own release's version,
    so a newer ORT fails just as an older one does.
    """,
    at_fault="image",
)


@rule()
def versions_lacking(snapshot: Snapshot) -> Iterator[Finding]:
    reported: set[str] = set()
    for closure in closures_that_matter(snapshot):
        by_file: dict[str, list[Link]] = {}
        for link in closure.links:
            if link.chosen and link.missing_versions and link.chosen.path not in reported:
                by_file.setdefault(link.chosen.path, []).append(link)
        for path, links in by_file.items():
            yield _finding(snapshot, closure, path, links)
        if closure.provider is None:  # the same file then stops every provider
            reported.update(by_file)


def _finding(snapshot: Snapshot, closure: Closure, path: str, links: Sequence[Link]) -> Finding:
    name, asker = links[0].name, base_name(links[0].needed_by)
    wanted = list(dict.fromkeys(version for link in links for version in link.missing_versions))
    place = first_choice(snapshot, path)
    confidence = seen_if(said(run_for(snapshot, closure.provider), r"version \S+ not found"))
    old = shortened(snapshot, path)
    need = f"{asker} needs {listed(_newest(wanted))}"
    rivals = (closure.binaries.get(other.path) for link in links for other in link.shadowed)
    good = next((b for b in rivals if b and _serves(snapshot, b, wanted)), None)
    if good:
        return LIBRARY_SHADOWED.finding(
            f"the wrong {name} wins: {old}, by {_how(place)}",
            confidence=confidence,
            about=file_and_variable(place),
            provider=closure.provider,
            evidence=[f"{need}, which it lacks", f"{shortened(snapshot, good.path)} would do"],
            fixes=_unshadow(snapshot, place, good),
        )
    chosen = closure.binaries.get(path)
    has = [
        v
        for v in _newest(chosen.versions_defined if chosen else ())
        if _line(v) in map(_line, wanted)
    ]
    return SYMBOL_VERSION_MISSING.finding(
        f"{need}, which this {name} lacks",
        confidence=confidence,
        about=[*file_and_owner(snapshot, path), *file_and_variable(place)],
        provider=closure.provider,
        evidence=[
            f"the copy in use is {old}, found by {_how(place)}"
            + (f"; it has {listed(has)}" if has else ""),
            "no other copy on the library path would do",
        ],
        fixes=[_supply(snapshot, name, path, asker, _newest(wanted))],
    )


def first_choice(snapshot: Snapshot, path: str) -> Place:
    """How it came to be loaded, which may have been before the link that it fails."""
    places = (link.chosen for closure in snapshot.closures or () for link in closure.links)
    own = [place for place in places if place and place.path == path]
    return next((place for place in own if place.rule != "already loaded"), own[0])


def _how(place: Place) -> str:
    if place.rule in ("observed", "already loaded"):
        return "being loaded first"
    return rule_text(place)


def _serves(snapshot: Snapshot, binary: Binary, wanted: Sequence[str]) -> bool:
    usable = not binary.damage and fits_platform(snapshot, binary)
    return usable and set(wanted) <= set(binary.versions_defined)


def _unshadow(snapshot: Snapshot, place: Place, good: Binary) -> Iterator[Fix]:
    entry = place.path if place.rule == "LD_PRELOAD" else folder_of(place.path)
    if drop := drop_entry_fix(snapshot, place.rule, entry):
        yield drop
    if place.rule in ("RUNPATH", "ld.so.cache", "default folder"):
        yield library_path_fix(snapshot, [folder_of(good.path)], "put the right one's folder first")
    elif place.rule != "LD_PRELOAD" and " " not in good.path:  # it splits at spaces
        preloads = (good.path, (snapshot.environment or {}).get("LD_PRELOAD"))
        value = ":".join(filter(None, preloads))
        yield variable_fix(snapshot, "load the right one first", "LD_PRELOAD", value)
    if newer := _from_conda(snapshot, place.path):
        yield newer


def _supply(snapshot: Snapshot, name: str, path: str, asker: str, wanted: Sequence[str]) -> Fix:
    if wanted[0].startswith("GLIBC_"):
        version = wanted[0].removeprefix("GLIBC_")
        return Fix(f"use a system or base image with glibc {version}, or an older build of {asker}")
    if wanted[0].startswith("VERS_") and "onnxruntime" in name:
        version = wanted[0].removeprefix("VERS_")
        return Fix(f"supply exactly ORT {version}, which {asker} was linked with, or link it again")
    return _from_conda(snapshot, path) or Fix(f"install a {name} that has {listed(wanted)}")


def _from_conda(snapshot: Snapshot, path: str) -> Fix | None:
    python = snapshot.python
    if python is None or python.kind != "conda" or not path.startswith(f"{python.prefix}/"):
        return None
    if not base_name(path).startswith("libstdc++"):
        return None
    return install_fix(snapshot, "update conda's own", (), conda=["libstdcxx-ng>=13"])


def _line(version: str) -> str:
    return version.rpartition("_")[0]


def _newest(versions: Sequence[str]) -> list[str]:
    """The highest of each line, such as GLIBCXX and CXXABI."""
    ordered = sorted(versions, key=lambda version: releases.release(version.rpartition("_")[2]))
    return sorted({_line(version): version for version in ordered}.values(), reverse=True)
