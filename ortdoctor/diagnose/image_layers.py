"""Adds to a finding the layer of the image that brought or removed what it is about."""

from __future__ import annotations

from dataclasses import replace

from ortdoctor.facts.report import Finding
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed

_MOST_LINES = 3


def with_layers(snapshot: Snapshot, finding: Finding) -> Finding:
    image = snapshot.image
    if image is None:
        return finding
    deeds: dict[tuple[str, int], list[str]] = {}
    for culprit in finding.about:
        if culprit in image.brought:
            deeds.setdefault(("brought", image.brought[culprit]), []).append(base_name(culprit))
            continue
        for path, number in image.removed.items():
            name = base_name(path)
            if culprit in (path, name) or name.startswith(f"{culprit.replace('-', '_')}-"):
                deeds.setdefault(("removed", number), []).append(base_name(culprit))
    lines = []
    for (verb, number), names in list(deeds.items())[:_MOST_LINES]:
        line = f"layer {number} of {len(image.layers)} {verb} {listed(names, most=2)}"
        step = image.layers[number - 1].step if 0 < number <= len(image.layers) else None
        lines.append(f"{line}: {step}" if step else line)
    return replace(finding, evidence=(*finding.evidence, *lines))
