"""One named fact of a snapshot, and the facts that a record gives field by field."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ortdoctor.facts.snapshot.walk import parts
from ortdoctor.support.paths import base_name

# Fields that differ from run to run, that are outcomes, or that other facts cover.
_NOISE = frozenset(
    ("pid", "processes", "exit_code", "last_call", "folders", "checks", "code", "demanded",
     "address", "free_memory", "coverage", "examined", "seconds", "stacks", "printed",
     "may_rerun", "errors", "misuses", "failed_loads")
)  # fmt: skip


class Fact(NamedTuple):
    name: str
    value: str
    terms: tuple[str, ...] = ()  # how a finding would refer to it


Facts = Iterator[Fact]


def leaves(value: object, *prefix: str) -> Facts:
    """Any part of the snapshot, field by field."""
    for trail, part in parts(value):
        is_list = isinstance(part, tuple) and all(isinstance(each, (str, int)) for each in part)
        in_list = trail and trail[-1].isdigit()
        if _NOISE.isdisjoint(trail) and not in_list and part not in ((), None):
            steps = (*prefix, *trail)  # fields, and keys that may be files
            name = " ".join(step if "." in step else step.replace("_", " ") for step in steps)
            files = tuple(base_name(step) for step in trail if "." in step)
            if isinstance(part, tuple) and is_list:
                yield Fact(name, ", ".join(map(str, part)), tuple(map(str, part)))
            elif isinstance(part, bool):
                yield Fact(name, "yes" if part else "no")
            elif isinstance(part, (str, int, float)):
                yield Fact(name, str(part), (str(part), *files))
