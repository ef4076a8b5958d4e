"""Which image it is, and what it asks of a host."""

from __future__ import annotations

from ortdoctor.facts.snapshot.image import ImageFacts
from ortdoctor.support.words import counted


def image_lines(image: ImageFacts) -> list[str]:
    lines = []
    if image.layers:
        what = " ".join(filter(None, ("image", image.name)))
        user = f"run as {image.user or 'root'}"
        parts = (what, image.platform, counted(len(image.layers), "layer"), user)
        lines.append(", ".join(filter(None, parts)))
    if image.least_driver:
        lines.append(f"its host needs NVIDIA driver {image.least_driver} or newer")
    return lines
