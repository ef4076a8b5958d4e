"""Snapshots for tests that need no install."""

from dataclasses import replace
from pathlib import Path

from ortdoctor.facts.snapshot.walk import map_texts
from ortdoctor.output.saved_reports import read_snapshot

# Written by `ortdoctor bundle`, for onnxruntime-gpu[cuda,cudnn] 1.22.0 on a host with no driver.
# It stands for the bundles that users already have: never make it again.
FORMAT_1 = Path(__file__).parent / "format-1.zip"


def sample(home="/home/redacted-user", said=""):
    """That snapshot as if from another home folder, and with more on its probes' stderr."""
    snapshot = map_texts(
        read_snapshot(str(FORMAT_1)), lambda text, _: text.replace("/home/redacted-user", home)
    )
    runs = (replace(r, child=replace(r.child, stderr=r.child.stderr + said)) for r in snapshot.runs)
    return replace(snapshot, runs=tuple(runs))


def essence(findings):
    """Of findings in their JSON form."""
    return [(f["code"], f["severity"], f["provider"], f["confidence"]) for f in findings]
