"""A container image."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field

from ortdoctor.support.record import record


@record
class ImageLayer:
    digest: str | None = None
    step: str | None = None  # the start of the Dockerfile's line; kept if the layer is named


@record
class ImageFacts:
    name: str | None = None
    platform: str | None = None  # such as linux/amd64
    user: str | None = None
    layers: tuple[ImageLayer, ...] = ()
    # Layers count from 1. These hold only the files and packages that the snapshot names.
    brought: Mapping[str, int] = field(default_factory=dict)
    removed: Mapping[str, int] = field(default_factory=dict)
    least_driver: str | None = None  # NVIDIA's, for the CUDA that its ORT needs
