"""Keeping a rival ORT away, once it has been removed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.python import OrtDistribution
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed


def why_it_returns(unwanted: Sequence[OrtDistribution]) -> Iterator[str]:
    for ort in unwanted:
        if ort.required_by:
            yield (
                f"{ort.distribution.name} is required by {listed(ort.required_by)}, and comes back "
                "when that is next installed or upgraded without --no-deps"
            )


def lasting(fix: Fix, snapshot: Snapshot, unwanted: Sequence[OrtDistribution]) -> Fix:
    """In a uv project the next `uv run` undoes the fix, unless the project leaves them out."""
    lock = snapshot.python.lock_file if snapshot.python else None
    if lock is None or base_name(lock) != "uv.lock":
        return fix
    never = ", ".join(f"\"{ort.distribution.name}; sys_platform == 'never'\"" for ort in unwanted)
    return replace(fix, code=f"# in pyproject.toml\n[tool.uv]\noverride-dependencies = [{never}]")
