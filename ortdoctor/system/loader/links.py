"""Whether the file that was chosen for a request will do."""

from __future__ import annotations

from ortdoctor.facts.snapshot.linking import Binary, Closure, Link


def missing_versions(name: str, asker: Binary, library: Binary) -> tuple[str, ...]:
    """A library with no versions at all only earns a warning from the loader."""
    if not library.versions_defined:
        return ()
    defined = {library.soname, *library.versions_defined}
    return tuple(want for want in asker.versions_needed.get(name, ()) if want not in defined)


def failed(link: Link, closure: Closure) -> bool:
    """Missing, damaged, or without a symbol version that is needed."""
    if link.chosen is None:
        return link.state == "missing"
    binary = closure.binaries.get(link.chosen.path)
    return bool(link.missing_versions or (binary and binary.damage))
