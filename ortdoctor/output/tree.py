"""A file's dependencies, as a tree or as JSON."""

from __future__ import annotations

import json
import ntpath
from collections.abc import Iterable, Iterator
from itertools import groupby

from ortdoctor.facts.snapshot.codec import encode
from ortdoctor.facts.snapshot.linking import Binary, Closure, Link, Place
from ortdoctor.output.safe import plain
from ortdoctor.system.loader.dependencies import Dependencies
from ortdoctor.system.loader.links import failed

_MOST_FOLDERS = 6  # of one rule, without -v
_KINDS = {"delay": " (delay import)", "preload": " (preload)"}


def render_tree_json(dependencies: Dependencies) -> str:
    closure = dependencies.closure
    document = {
        "schema_version": 1,
        "file": closure.root,
        "root": dependencies.root,
        "libc": dependencies.libc,
        "libc_version": dependencies.libc_version,
        "unresolved": _names(dependencies.unresolved),
        "notes": dependencies.notes,
        "links": encode(closure.links),
        "binaries": encode(closure.binaries),
    }
    return json.dumps(document, indent=2) + "\n"


def render_tree(dependencies: Dependencies, *, verbose: bool = False) -> str:
    closure = dependencies.closure
    lines = [_heading(dependencies), *Tree(closure, verbose).lines(), ""]
    lines += (f"note: {note}" for note in dependencies.notes)
    lines.append(_summary(dependencies))
    return "".join(plain(line).rstrip() + "\n" for line in lines)


def _heading(dependencies: Dependencies) -> str:
    binary = dependencies.binary
    libc = " ".join(filter(None, (dependencies.libc, dependencies.libc_version)))
    facts = ", ".join(filter(None, (_describe(binary), libc)))
    inside = f" in {dependencies.root}" if dependencies.root else ""
    return f"{binary.path}{inside} ({facts})"


def _describe(binary: Binary) -> str:
    bits = f"{binary.bits}-bit" if binary.bits else None
    machine = "+".join(each.machine for each in binary.slices) or binary.machine
    kind = "Mach-O" if binary.format == "macho" else binary.format.upper()
    return " ".join(filter(None, (bits, machine, kind)))


def _summary(dependencies: Dependencies) -> str:
    links = dependencies.closure.links
    found = len({link.chosen.path for link in links if link.chosen})
    unresolved = _names(dependencies.unresolved)
    unchecked = _names(link for link in links if link.state == "not-checked")
    parts = [f"{found} found"]
    if unchecked:
        parts.append(f"{len(unchecked)} not checked")
    if unresolved:
        parts.append(f"{len(unresolved)} unresolved: {', '.join(unresolved)}")
    damage = dependencies.binary.damage
    return (f"the file is UNUSABLE ({damage}); " if damage else "") + ", ".join(parts)


def _names(links: Iterable[Link]) -> list[str]:
    return list(dict.fromkeys(link.name for link in links))


class Tree:
    """A library's own needs hang under the request that loaded it, so each is shown once."""

    def __init__(self, closure: Closure, verbose: bool) -> None:
        self._closure = closure
        self._verbose = verbose
        self._by_asker: dict[str, list[Link]] = {}
        self._loaded_by: dict[str, Link | None] = {closure.root: None}
        self._first_search: dict[tuple[Place, ...], Link] = {}
        for link in closure.links:
            self._by_asker.setdefault(link.needed_by, []).append(link)
            if link.chosen:
                self._loaded_by.setdefault(link.chosen.path, link)

    def lines(self) -> Iterator[str]:
        ahead = self._branches(None, "")
        while ahead:
            line_start, indent, link = ahead.pop()
            yield line_start + self.headline(link)
            below = self._branches(link, indent)
            yield from (f"{indent}{'|' if below else ' '}   {line}" for line in self.details(link))
            ahead += below

    def below(self, parent: Link | None) -> list[Link]:
        """The requests to show under this one, or under the root."""
        asker = self._closure.root
        if parent:
            if not (parent.chosen and self._loads(parent)):
                return []
            asker = parent.chosen.path
        links = self._by_asker.get(asker, [])
        return [link for link in links if self._verbose or self._is_news(link)]

    def _loads(self, link: Link) -> bool:
        return link.chosen is not None and self._loaded_by[link.chosen.path] is link

    def _branches(self, parent: Link | None, indent: str) -> list[tuple[str, str, Link]]:
        """Last first."""
        return [
            (f"{indent}|-- ", f"{indent}|   ", link)
            if index
            else (f"{indent}`-- ", f"{indent}    ", link)
            for index, link in enumerate(reversed(self.below(parent)))
        ]

    def _is_news(self, link: Link) -> bool:
        if link.needed_by == self._closure.root or failed(link, self._closure):
            return True
        if link.chosen is None:
            return False
        first = self._loaded_by[link.chosen.path]
        known = {place.path for place in first.shadowed} if first else set()
        return first is link or any(place.path not in known for place in link.shadowed)

    def headline(self, link: Link) -> str:
        name = link.name + _KINDS.get(link.kind, "")
        if link.chosen is None:
            return f"{name}  {'MISSING' if link.state == 'missing' else 'not checked'}"
        arrow = "" if link.chosen.path == link.name else f" => {link.chosen.path}"
        return f"{name}{arrow}  [{_rule(link.chosen, link)}]"

    def details(self, link: Link) -> Iterator[str]:
        binaries = self._closure.binaries
        chosen = binaries.get(link.chosen.path) if link.chosen else None
        if chosen and chosen.damage:
            yield f"UNUSABLE: {chosen.damage}"
        if link.missing_versions:
            yield f"LACKS symbol versions: {', '.join(link.missing_versions)}"
        for place in link.skipped:
            other = binaries.get(place.path)
            reason = f": {other.unreadable or _describe(other)}" if other else ""
            yield f"passed over {place.path}  [{_rule(place, link)}]{reason}"
        for place in link.shadowed:
            yield f"shadows {place.path}  [{_rule(place, link)}]"
        if link.searched:
            yield from self._searched(link)
        if self._verbose and chosen and self._loads(link):
            for tag, folders in ("RPATH", chosen.rpath), ("RUNPATH", chosen.runpath):
                if folders:
                    yield f"its {tag}: {':'.join(folders)}"

    def _searched(self, link: Link) -> Iterator[str]:
        first = self._first_search.setdefault(link.searched, link)
        if first is not link and not self._verbose:
            yield f"sought in the same places as {first.name}"
            return
        for rule, places in groupby(link.searched, lambda place: _rule(place, link)):
            paths = [place.path for place in places]
            if not self._verbose and len(paths) > _MOST_FOLDERS + 1:
                paths[_MOST_FOLDERS:] = [f"and {len(paths) - _MOST_FOLDERS} more (-v lists them)"]
            yield f"sought in {', '.join(paths)}  [{rule}]"


def _rule(place: Place, link: Link) -> str:
    inherited = place.source is not None and place.source != link.needed_by
    return f"{place.rule} of {ntpath.basename(place.source or '')}" if inherited else place.rule
