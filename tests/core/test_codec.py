import json
from dataclasses import is_dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ortdoctor.facts.snapshot import linking
from ortdoctor.facts.snapshot.change import Change
from ortdoctor.facts.snapshot.codec import decode, encode, field_types
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Platform, TargetFacts
from ortdoctor.support.errors import InputError

MINIMAL = {"target": {"kind": "python", "path": "/p", "platform": {"system": "linux"}}}


def instances(kind):
    return st.builds(kind, **{name: st.from_type(t) for name, t in field_types(kind).items()})


for kind in filter(is_dataclass, vars(linking).values()):
    st.register_type_strategy(kind, instances)


@settings(max_examples=30)
@given(st.from_type(Closure))
def test_a_closure_survives_json(closure):
    assert decode(Closure, json.loads(json.dumps(encode(closure)))) == closure


def test_a_change_is_still_its_trials_key_after_json():
    change = Change(environment={"A": None, "B": ""}, library_folders=("/é x",))
    assert decode(Change, json.loads(json.dumps(encode(change)))) == change


def test_absent_fields_are_not_collected_and_unknown_ones_are_passed_over():
    snapshot = decode(Snapshot, {**MINIMAL, "from_a_later_release": 1})
    assert snapshot == Snapshot(TargetFacts("python", "/p", Platform("linux")))
    assert snapshot.closures is None


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({}, "snapshot lacks its 'target' field"),
        ({**MINIMAL, "runs": {}}, "snapshot.runs should be a list"),
        ({**MINIMAL, "version": True}, "snapshot.version should be a number"),
        ({**MINIMAL, "environment": {"A": 1}}, "snapshot.environment.A should be text"),
        ({**MINIMAL, "request": {"scope": []}}, "snapshot.request.scope should be one of full"),
    ],
)
def test_a_wrong_value_is_named(stored, message):
    with pytest.raises(InputError, match=message):
        decode(Snapshot, stored)
