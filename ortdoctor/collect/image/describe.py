"""Puts what is known of an image into the snapshot of its unpacked root."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator
from dataclasses import replace

from ortdoctor.collect.image.unpack import Image
from ortdoctor.facts.snapshot.image import ImageFacts
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.facts.snapshot.walk import map_texts, parts
from ortdoctor.system.files import Files

_MOST_REMOVED = 200


def with_image(snapshot: Snapshot, image: Image, path: str) -> Snapshot:
    texts = {part for _, part in parts(snapshot) if isinstance(part, str)}
    brought = dict(_brought(snapshot, image, texts))
    removed = dict(list(_removed(image, texts))[:_MOST_REMOVED])
    named = {*brought.values(), *removed.values()}
    layers = tuple(
        layer if number in named else replace(layer, step=None)
        for number, layer in enumerate(image.layers, 1)
    )
    facts = ImageFacts(image.name, image.platform, image.user or None, layers, brought, removed)
    snapshot = map_texts(snapshot, lambda text, _: text.replace(image.tree.folder, path))
    if not image.has_settings:
        why = "`docker export` drops them, and `docker save` keeps them; or give them with --env"
        snapshot = snapshot.with_gap(Gap("the image's variables and command", why))
    for platform in image.other_platforms:
        snapshot = snapshot.with_gap(Gap(f"the image for {platform}", "--platform chooses it"))
    return replace(snapshot, image=facts)


def _brought(snapshot: Snapshot, image: Image, texts: set[str]) -> Iterator[tuple[str, int]]:
    if not image.has_settings:
        return
    tree, files = image.tree, Files(image.tree.folder)
    for path in sorted(text for text in texts if text.startswith("/")):
        # Any layer that puts a file into a folder lists that folder too.
        for file in (path, f"{path}/__init__.py"):
            if files.is_file(file) and (number := tree.layer_of(file)):
                yield path, number
    for package in snapshot.python.packages if snapshot.python else ():
        folder = f"{package.name.replace('-', '_')}-{package.version}.dist-info"
        for metadata in files.expand(posixpath.join(package.location, folder, "METADATA")):
            if number := tree.layer_of(metadata):
                yield package.name, number


def _removed(image: Image, texts: set[str]) -> Iterator[tuple[str, int]]:
    """Files that the snapshot names, libraries that it looks for, and ORT's own packages."""
    for path, number in image.tree.removed.items():
        name = posixpath.basename(path)
        is_package = name.startswith("onnxruntime") and name.endswith(".dist-info")
        if path in texts or is_package or (".so" in name and name in texts):
            yield path, number
