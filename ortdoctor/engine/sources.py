"""Sends a target that is not an install to its own reader, which then comes back with one."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from ortdoctor.collect.recognise import misplaced, recognise
from ortdoctor.facts.settings import Settings
from ortdoctor.support.errors import InputError

if TYPE_CHECKING:
    from ortdoctor.facts.snapshot.root import Snapshot


def from_other_source(settings: Settings, progress: Callable[[str], None]) -> Snapshot | None:
    """None where the target is an install, to be checked as it is."""
    if settings.pid is not None:
        from ortdoctor.engine.examine import check_process

        return check_process(settings, progress)
    if settings.root is not None:
        path, name = _path_and_name(settings.root)
        if recognise(path) == "image":
            return _of_image(settings, path, name, progress)
    if settings.target is not None:
        path, name = _path_and_name(settings.target)
        kind = recognise(path)
        if kind in ("core", "minidump"):
            from ortdoctor.engine.examine import check_dump

            return check_dump(settings, path, kind, progress)
        if settings.root is not None:  # the target is a path in that root
            kind = None
        if kind == "image":
            return _of_image(_within(settings, path), path, name, progress)
        if kind == "root":
            from ortdoctor.engine.check import take_snapshot

            return take_snapshot(_within(settings, path), progress)
        if kind in ("bundle", "report", "notebook"):
            raise misplaced(path, kind)
    if settings.platform is not None:
        raise InputError("--platform chooses within an image, and the target is none")
    return None


def _path_and_name(given: str) -> tuple[str, str | None]:
    """PATH:NAME is one image of several. The name may hold a colon too, as app:1.2 does."""
    if not os.path.lexists(given):
        for index, letter in enumerate(given):
            if letter == ":" and recognise(given[:index]) == "image":
                return given[:index], given[index + 1 :]
    return given, None


def _within(settings: Settings, root: str) -> Settings:
    if settings.model:
        raise InputError("--model runs the model, and nothing in an image is run")
    request = replace(settings.request, scope="static", no_device=True)
    return replace(settings, target=None, root=root, request=request)


def _of_image(
    settings: Settings, path: str, name: str | None, progress: Callable[[str], None]
) -> Snapshot:
    from ortdoctor.engine.image import check_image

    return check_image(settings, path, name, progress)
