"""Finds one image's settings and layers in an OCI layout, or in what `docker save` writes."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import tarfile
from collections.abc import Iterator, Mapping
from typing import IO, Any, NamedTuple, Protocol

from ortdoctor.collect.image.tars import TAR_DAMAGE, inside
from ortdoctor.support.words import listed
from ortdoctor.system.binaries import open_regular

_LARGEST_DOCUMENT = 8 << 20
_MOST_ENTRIES = 10_000
_DEEPEST_INDEX = 4
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_ARCHITECTURES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
_NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")


class BadImage(Exception):
    """The message continues a sentence that starts with the image's path."""


class Store(Protocol):
    def size(self, name: str) -> int | None: ...

    def open(self, name: str) -> IO[bytes]: ...


class FolderStore:
    def __init__(self, folder: str) -> None:
        self._folder = folder

    def size(self, name: str) -> int | None:
        path = os.path.join(self._folder, name)
        return os.path.getsize(path) if os.path.isfile(path) else None

    def open(self, name: str) -> IO[bytes]:
        return open_regular(os.path.join(self._folder, name))


class TarStore:
    """Reads the blobs where they lie in a tar that is not compressed."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._members: dict[str | None, tarfile.TarInfo] = {}
        try:
            self._tar = tarfile.TarFile(fileobj=stream)
            for count, info in enumerate(self._tar):
                if count == _MOST_ENTRIES:
                    raise BadImage(f"is refused: it has more than {_MOST_ENTRIES:,} blobs")
                self._members[inside(info.name)] = info
        except TAR_DAMAGE as error:
            raise BadImage(f"is cut short or damaged: {error}") from None
        # A layout's folder may have been packed whole.
        marks = (name for name in self._members if name and name.endswith("/oci-layout"))
        top = next(marks, "").removesuffix("oci-layout")
        self._members = {(x or "").removeprefix(top): info for x, info in self._members.items()}

    def _file(self, name: str) -> tarfile.TarInfo | None:
        """Docker stores a layer once, and links to it where it comes again."""
        info = self._members.get(name)
        if info and (info.issym() or info.islnk()):
            folder = os.path.dirname(name) if info.issym() else ""
            info = self._members.get(inside(f"{folder}/{info.linkname}"))
        return info if info and info.isfile() else None

    def size(self, name: str) -> int | None:
        info = self._file(name)
        return info.size if info else None

    def open(self, name: str) -> IO[bytes]:
        info = self._file(name)
        stream = self._tar.extractfile(info) if info else None
        assert stream is not None
        return stream


class Blob(NamedTuple):
    name: str  # in the store
    digest: str | None  # of the bytes as they are stored
    size: int | None = None


class Candidate(NamedTuple):
    names: tuple[str, ...]
    config: Mapping[str, Any]
    layers: tuple[Blob, ...]

    @property
    def platform(self) -> str:
        parts = (self.config.get(key) for key in ("os", "architecture", "variant"))
        return "/".join(part for part in parts if part)


def candidates(store: Store) -> list[Candidate]:
    """Every image whose manifest is there. An index also lists platforms that were not pulled."""
    absent: list[str] = []
    if store.size("index.json") is not None:
        found = list(_of_index(store, _document(store, Blob("index.json", None)), (), absent))
    elif store.size("manifest.json") is not None:
        found = list(_of_docker(store))
    else:
        raise BadImage("has neither index.json nor manifest.json, so it may be cut short")
    if not found:
        raise BadImage(f"lacks its manifest {absent[0]}" if absent else "holds no image")
    return found


def choose(found: list[Candidate], name: str | None, wanted: str | None) -> Candidate:
    """`wanted` is a platform. Without it, this machine's is taken from among several."""
    names = listed((x for each in found for x in each.names), most=8)
    if name is not None:
        found = [x for x in found if any(_is_named(each, name) for each in x.names)]
        if not found:
            raise BadImage(f"has no image called {name}; it has {names or 'no names'}")
    platforms = list(dict.fromkeys(each.platform for each in found))
    if wanted or len(platforms) > 1:
        parts = (wanted or platform.machine()).lower().split("/")
        sought = {_ARCHITECTURES.get(part, part) for part in parts}
        found = [each for each in found if sought <= set(each.platform.split("/"))]
        if not found:
            raise BadImage(f"is for {listed(platforms)}: name one of those with --platform")
    if any(each.config != found[0].config for each in found):
        if len({each.platform for each in found}) > 1:
            raise BadImage(f"is for {listed(platforms)}: name one of those with --platform")
        raise BadImage(f"holds several images: add :NAME to its path, with one of {names}")
    return found[0]


def check_present(store: Store, layers: tuple[Blob, ...]) -> None:
    """Before the first one is unpacked, so that the answer is quick."""
    for number, layer in enumerate(layers, 1):
        size = store.size(layer.name)
        if size is None:
            raise BadImage(f"lacks layer {number} of {len(layers)}, {layer.name}: save it again")
        if layer.size not in (None, size):
            raise BadImage(f"is damaged: layer {number} has {size} bytes, and not {layer.size}")


def _is_named(full: str, name: str) -> bool:
    return full == name or full.endswith((f":{name}", f"/{name}"))


def _of_index(
    store: Store, index: Any, names: tuple[str, ...], absent: list[str], depth: int = 0
) -> Iterator[Candidate]:
    if depth == _DEEPEST_INDEX:
        raise BadImage("is refused: its indexes are nested too deeply")
    for entry in index["manifests"] or ():
        blob, notes = _blob(entry), entry.get("annotations") or {}
        own = (*names, *(notes[key] for key in _NAME_KEYS if key in notes))
        if store.size(blob.name) is None:
            absent.append(blob.name)
            continue
        document = _document(store, blob)
        if "manifests" in document:
            yield from _of_index(store, document, own, absent, depth + 1)
        elif "image" in document["config"].get("mediaType", "image"):
            config = _document(store, _blob(document["config"]))
            if config.get("os") != "unknown":  # as BuildKit marks its attestations
                yield Candidate(own, config, tuple(map(_blob, document["layers"] or ())))


def _of_docker(store: Store) -> Iterator[Candidate]:
    for entry in _document(store, Blob("manifest.json", None)):
        layers = tuple(map(_named_blob, entry["Layers"] or ()))
        config = _document(store, _named_blob(entry["Config"]))
        yield Candidate(tuple(entry.get("RepoTags") or ()), config, layers)


def _blob(descriptor: Mapping[str, Any]) -> Blob:
    digest = descriptor["digest"]
    if not _DIGEST.fullmatch(digest):
        raise BadImage(f"is damaged: {digest[:80]!r} is no digest")
    return Blob(f"blobs/{digest.replace(':', '/')}", digest, descriptor.get("size"))


def _named_blob(given: str) -> Blob:
    """In Docker's older form, a layer's name is not its digest."""
    name = inside(given)
    if not name:
        raise BadImage(f"is refused: the path {given!r} leaves its root")
    found = re.fullmatch(r"blobs/sha256/([0-9a-f]{64})|([0-9a-f]{64})\.json", name)
    return Blob(name, f"sha256:{found[1] or found[2]}" if found else None)


def _document(store: Store, blob: Blob) -> Any:
    size = store.size(blob.name)
    if size is None:
        raise BadImage(f"lacks {blob.name}: save it again")
    if size > _LARGEST_DOCUMENT:
        raise BadImage(f"is refused: {blob.name} is over {_LARGEST_DOCUMENT >> 20} MB")
    with store.open(blob.name) as stream:
        data = stream.read()
    if blob.digest:
        method, _, expected = blob.digest.partition(":")
        if hashlib.new(method, data).hexdigest() != expected:
            raise BadImage(f"is damaged: {blob.name} does not match its digest")
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise BadImage(f"is damaged: {blob.name} is not JSON") from None
