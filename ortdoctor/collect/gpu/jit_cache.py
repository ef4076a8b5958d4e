"""The folder in which NVIDIA's driver keeps what it has compiled from PTX."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from ortdoctor.facts.snapshot.change import Change

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

DISABLE, FOLDER = "CUDA_CACHE_DISABLE", "CUDA_CACHE_PATH"


def cache_obstacle(environment: Mapping[str, str]) -> str | None:
    """The variable or the folder that keeps the driver from saving its work."""
    if environment.get(DISABLE) == "1":
        return DISABLE
    home = environment.get("APPDATA" if os.name == "nt" else "HOME")
    usual = ("NVIDIA" if os.name == "nt" else ".nv", "ComputeCache")
    folder = environment.get(FOLDER) or (home and os.path.join(home, *usual))
    if not folder:
        return None
    nearest = os.path.abspath(folder)
    while not os.path.exists(nearest) and nearest != os.path.dirname(nearest):
        nearest = os.path.dirname(nearest)
    return None if os.path.isdir(nearest) and os.access(nearest, os.W_OK) else folder


def with_cache(change: Change, environment: Mapping[str, str]) -> Change:
    """Lends the probes a cache where there is none, or each would compile for minutes again."""
    folder = _scratch_folder() if cache_obstacle(environment) else None
    if folder is None:
        return change
    return replace(change, environment={**change.environment, DISABLE: None, FOLDER: folder.name})


@cache
def _scratch_folder() -> TemporaryDirectory[str] | None:
    """The folder is removed when this process ends."""
    from tempfile import TemporaryDirectory

    try:
        return TemporaryDirectory(prefix="ortdoctor-ptx-", ignore_cleanup_errors=True)
    except OSError:
        return None
