"""Judges the doctor itself, by what it said of a machine."""

from __future__ import annotations

from ortdoctor.diagnose.verification.planted import planted_faults
from ortdoctor.diagnose.verification.vendors import against_vendors
from ortdoctor.facts.verification import Comparison, Verification


def judge(verification: Verification) -> list[Comparison]:
    untouched, *planted = verification.scenes
    assert untouched.snapshot
    return [
        *against_vendors(untouched.snapshot, verification.answers),
        *planted_faults(untouched.snapshot, planted),
    ]
