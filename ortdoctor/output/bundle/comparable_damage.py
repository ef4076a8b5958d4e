"""Files that are not as they were installed, as facts to compare."""

from __future__ import annotations

from ortdoctor.facts.snapshot.ownership import Ownership
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.output.bundle.fact import Fact, Facts
from ortdoctor.support.paths import base_name

_MOST_NAMES = 3


def damage(snapshot: Snapshot) -> Facts:
    ownership = snapshot.ownership or Ownership()
    yield from _in_packages(snapshot, ownership)
    for each in ownership.faults:
        if each.owner is None:
            name = base_name(each.fault.path)
            yield Fact(f"damaged {name}", each.unusable or each.fault.problem, (name,))
    for module in ownership.absent:
        last = module.name.rpartition(".")[2]  # A finding names only that part.
        yield Fact(f"module {module.name}", "missing", (module.name, last))
    for closure in snapshot.closures or ():
        for binary in closure.binaries.values():
            if any(each.signature == "stale" for each in binary.slices):
                name = base_name(binary.path)
                yield Fact(f"signature of {name}", "stale", (name, binary.path))


def _in_packages(snapshot: Snapshot, ownership: Ownership) -> Facts:
    """Every check holds ORT's files against their sizes. Only a failure has checksums read."""
    paths: dict[str, list[str]] = {}
    counts: dict[str, int] = {}
    for each in ownership.faults:
        if each.owner:
            paths.setdefault(each.owner.name, []).append(each.fault.path)
    orts = snapshot.python.ort if snapshot.python else None
    for ort in orts or ():
        if ort.fault_count:
            package = ort.distribution.name
            paths.setdefault(package, []).extend(fault.path for fault in ort.faults or ())
            counts[package] = ort.fault_count
    for package, found in paths.items():
        names = [base_name(path) for path in dict.fromkeys(found)]
        value = ", ".join(names[:_MOST_NAMES])
        if max(len(names), counts.get(package, 0)) > _MOST_NAMES:
            value += ", ..."
        yield Fact(f"damaged in {package}", value, (package, *names))
