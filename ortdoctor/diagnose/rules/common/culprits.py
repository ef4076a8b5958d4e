"""What a finding is `about`: the files, variables and packages at fault, the most exact first."""

from __future__ import annotations

from ortdoctor.facts.snapshot.linking import Place
from ortdoctor.facts.snapshot.root import Snapshot

# The search rules that are named after the variable which steers them.
_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD", "PATH")


def ort_itself(snapshot: Snapshot) -> list[str]:
    """The package where Python imports ORT, and otherwise the binary that holds it."""
    runtime = snapshot.runtime
    if runtime is None:
        return []
    return [runtime.package if snapshot.python and runtime.package else runtime.binary]


def file_and_owner(snapshot: Snapshot, path: str) -> list[str]:
    """For a file that is wrong in itself, so that the package which brought it is wrong too."""
    owners = [copy.owner for copy in snapshot.copies or () if copy.path == path and copy.owner]
    if snapshot.runtime and snapshot.runtime.binary == path:
        owners = ort_itself(snapshot)
    return list(dict.fromkeys([path, *owners[:1]]))


def file_and_variable(place: Place) -> list[str]:
    """For a file that should not have been picked, with the variable that led the loader there."""
    return [place.path, place.rule] if place.rule in _VARIABLES else [place.path]
