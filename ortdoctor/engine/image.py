"""The check of an image: unpack it, choose its target, and check that as under --root."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ortdoctor.collect.image.describe import with_image
from ortdoctor.collect.image.start import start_of
from ortdoctor.collect.image.unpack import unpacked
from ortdoctor.collect.python.interpreters import find_interpreter
from ortdoctor.diagnose.rules.gpu.queries import cuda_major
from ortdoctor.engine.check import take_snapshot
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.catalog.cuda_versions import minimum_driver
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files


def check_image(
    settings: Settings, path: str, name: str | None, progress: Callable[[str], None]
) -> Snapshot:
    """`settings.target` is a path inside the image, if the user chose one."""
    deadline = Deadline(settings.deadline)
    with unpacked(path, name, settings.platform, deadline, progress) as image:
        root = image.tree.folder
        try:
            start = start_of(Files(root, image.working_folder), image, settings.environment)
            inner = replace(
                settings,
                target=settings.target or start.target,
                root=root,
                environment=start.variables,
                working_folder=image.working_folder,
                platform=None,
            )
            is_python = inner.target and find_interpreter(Files(root), inner.target)
            if start.preloads and is_python and not settings.request.preload:
                inner = replace(inner, request=replace(inner.request, preload=("ort",)))
            snapshot = take_snapshot(inner, progress)
        except InputError as error:
            raise InputError(str(error).replace(root, path)) from None
        snapshot = with_image(snapshot, image, path)
    if start.target and not settings.target:
        target = replace(snapshot.target, chosen_because="what the image starts")
        snapshot = replace(snapshot, target=target)
    return _with_least_driver(replace(snapshot, gaps=(*snapshot.gaps, *start.gaps)))


def _with_least_driver(snapshot: Snapshot) -> Snapshot:
    assert snapshot.image is not None
    libraries = snapshot.runtime.provider_libraries if snapshot.runtime else {}
    major = cuda_major(snapshot) if any(name in libraries for name in NVIDIA_PROVIDERS) else None
    least = minimum_driver(major, "linux") if major else None
    return replace(snapshot, image=replace(snapshot.image, least_driver=least))
