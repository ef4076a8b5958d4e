"""A record behaves as the frozen dataclass that it stands for."""

import copy
import dataclasses
import pickle

import pytest

from ortdoctor.support.record import record


@record
class Sample:
    name: str
    size: int = 0
    secrets: list = dataclasses.field(default_factory=list, repr=False)


Standard = dataclasses.make_dataclass(
    "Sample",
    [
        ("name", str),
        ("size", int, 0),
        ("secrets", list, dataclasses.field(default_factory=list, repr=False)),
    ],
    frozen=True,
)

USES = {
    "defaults": lambda kind: dataclasses.asdict(kind("a")),
    "mixed arguments": lambda kind: dataclasses.astuple(kind("a", secrets=[1], size=2)),
    "fresh default": lambda kind: kind("a").secrets is kind("a").secrets,
    "missing": lambda kind: kind(size=1),
    "unknown": lambda kind: kind("a", colour=1),
    "repeated": lambda kind: kind("a", name="b"),
    "too many": lambda kind: kind("a", 1, [], 2),
    "equal": lambda kind: (
        kind("a") == kind("a"),
        kind("a") == kind("b"),
        kind("a") == ("a", 0, []),
    ),
    "hash": lambda kind: hash(kind("a", 1, ())),
    "unhashable field": lambda kind: hash(kind("a")),
    "repr": lambda kind: repr(kind("a", 1, ["key"])),
    "assign": lambda kind: setattr(kind("a"), "size", 1),
    "delete": lambda kind: delattr(kind("a"), "size"),
    "replace": lambda kind: dataclasses.astuple(dataclasses.replace(kind("a", 1), name="b")),
    "copy": lambda kind: copy.deepcopy(kind("a", 1, [2])) == kind("a", 1, [2]),
}


def outcome(use, kind):
    try:
        return use(kind)
    except (TypeError, AttributeError) as error:
        return type(error)


@pytest.mark.parametrize("use", USES.values(), ids=list(USES))
def test_it_does_what_the_standard_one_does(use):
    assert outcome(use, Sample) == outcome(use, Standard)


def test_it_can_be_pickled():
    assert pickle.loads(pickle.dumps(Sample("a", 1, [2]))) == Sample("a", 1, [2])
