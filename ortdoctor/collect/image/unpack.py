"""From a saved image to a temporary root, and the settings that a container of it would get."""

from __future__ import annotations

import errno
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import field
from typing import IO, Any

from ortdoctor.collect.image import layers, layout
from ortdoctor.collect.image.layers import Tree
from ortdoctor.collect.image.layout import BadImage, FolderStore, Store, TarStore
from ortdoctor.collect.image.tars import PIECE, tar_form
from ortdoctor.facts.snapshot.image import ImageLayer
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.support.record import record
from ortdoctor.system.compression import DAMAGE, decompressed

_LONGEST_STEP = 120
# A step's text holds the build's arguments, and may hold other values that are nobody's business.
_SHELL = re.compile(r"^(RUN )?(\|\d+ .*? )?/bin/(ba)?sh (-o \w+ )?-c (?P<nop>#\(nop\) +)?", re.S)
_PRIVATE = re.compile(r"""(?<=://)[^/\s]+(?=@)|(?<=[^=<>!~]=)(?!=)("[^"]*"|'[^']*'|\S+)""")


@record
class Image:
    """What `docker export` writes has only its tree."""

    tree: Tree
    has_settings: bool = False
    name: str | None = None
    platform: str | None = None
    other_platforms: tuple[str, ...] = ()
    layers: tuple[ImageLayer, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    command: tuple[str, ...] = ()  # Entrypoint, and then Cmd
    working_folder: str = "/"
    user: str = ""


@contextmanager
def unpacked(
    path: str,
    name: str | None,
    platform: str | None,
    deadline: Deadline,
    progress: Callable[[str], None],
) -> Iterator[Image]:
    with ExitStack() as stack:
        try:
            scratch = tempfile.TemporaryDirectory(prefix="ortdoctor-", ignore_cleanup_errors=True)
            root = os.path.join(os.path.realpath(stack.enter_context(scratch)), "root")
            os.mkdir(root)
            tree = Tree(root, deadline)
            progress("opening the image")
            with ExitStack() as inputs:
                image = _unpack(path, name, platform, tree, inputs, progress)
        except BadImage as error:
            raise InputError(f"{path} {error}") from None
        except DAMAGE as error:
            if not (isinstance(error, OSError) and error.errno):
                raise InputError(f"{path} is cut short or damaged: {error}") from None
            hint = "; TMPDIR names another temporary folder" if error.errno == errno.ENOSPC else ""
            raise InputError(f"{path} cannot be unpacked: {error.strerror}{hint}") from None
        yield image


def _unpack(
    path: str,
    name: str | None,
    platform: str | None,
    tree: Tree,
    inputs: ExitStack,
    progress: Callable[[str], None],
) -> Image:
    store: Store = FolderStore(path)
    if not os.path.isdir(path):
        file = inputs.enter_context(open(path, "rb"))  # noqa: SIM115
        stream = decompressed(file)
        if tar_form(path) == "root":
            tree.add_export(stream)
            return Image(tree)
        store = TarStore(file if stream is file else inputs.enter_context(_spooled(stream)))
    try:
        found = layout.candidates(store)
        chosen = layout.choose(found, name, platform)
        image = _described(tree, chosen, found)
        diff_ids = [str(each) for each in chosen.config.get("rootfs", {}).get("diff_ids") or ()]
    except (KeyError, TypeError, AttributeError) as error:
        raise BadImage(f"is damaged: its manifests are not as specified ({error})") from None
    if chosen.config.get("os") == "windows":
        raise BadImage("is a Windows image, which is not read; check inside a container of it")
    layout.check_present(store, chosen.layers)
    for index, blob in enumerate(chosen.layers):
        progress(f"unpacking layer {index + 1} of {len(chosen.layers)}")
        with store.open(blob.name) as stored:
            tree.add_layer(stored, blob.digest, diff_ids[index] if diff_ids[index:] else None)
    return image


@contextmanager
def _spooled(stream: IO[bytes]) -> Iterator[IO[bytes]]:
    """The list of layers comes last in a saved image, so a compressed one is unpacked first."""
    with tempfile.TemporaryFile() as file:
        while data := stream.read(PIECE):
            file.write(data)
            if file.tell() > layers.MOST_BYTES:
                raise BadImage(f"is refused: it is larger than {layers.MOST_BYTES >> 30} GiB")
        file.seek(0)
        yield file


def _described(tree: Tree, chosen: layout.Candidate, found: list[layout.Candidate]) -> Image:
    settings: Mapping[str, Any] = chosen.config.get("config") or {}
    pairs = (each.partition("=") for each in settings.get("Env") or ())
    command = (*(settings.get("Entrypoint") or ()), *(settings.get("Cmd") or ()))
    steps = [x for x in chosen.config.get("history") or () if not x.get("empty_layer")]
    if len(steps) != len(chosen.layers):
        steps = [{}] * len(chosen.layers)
    others = (x.platform for x in found if x.names == chosen.names)
    return Image(
        tree,
        has_settings=True,
        name=next(map(str, chosen.names), None),
        platform=chosen.platform,
        other_platforms=tuple(dict.fromkeys(x for x in others if x != chosen.platform)),
        layers=tuple(
            ImageLayer(blob.digest, _step(step.get("created_by") or ""))
            for blob, step in zip(chosen.layers, steps, strict=True)
        ),
        variables={key: value for key, _, value in pairs if key},
        command=tuple(map(str, command)),
        working_folder=str(settings.get("WorkingDir") or "/"),
        user=str(settings.get("User") or ""),
    )


def _step(created_by: str) -> str | None:
    """The start of the Dockerfile's line, without its values."""
    text = _SHELL.sub(lambda match: "" if match["nop"] else "RUN ", created_by[:20_000], count=1)
    text = " ".join(_PRIVATE.sub("...", text).removesuffix("# buildkit").split())
    return f"{text[:_LONGEST_STEP]} ..." if len(text) > _LONGEST_STEP else text or None
