"""The one binary that a folder or an archive stands for, as `ortdoctor deps` takes it."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ortdoctor.collect.native.archives import unpack
from ortdoctor.collect.native.subject import subject_of
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files


@contextmanager
def main_binary(path: str, environment: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """The binary, and the folder that holds it: `path` itself, or where that was unpacked."""
    if os.path.isdir(path):
        yield _chosen(path, path, environment), path
        return
    with tempfile.TemporaryDirectory(prefix="ortdoctor-", ignore_cleanup_errors=True) as scratch:
        # One level down, so that an RPATH of $ORIGIN/.. does not reach other people's files.
        folder = os.path.join(os.path.realpath(scratch), "contents")
        os.mkdir(folder)
        unpack(path, folder)
        yield _chosen(folder, path, environment), folder


def _chosen(folder: str, shown: str, environment: Mapping[str, str]) -> str:
    """A wheel's extension, else what uses ORT, else a Mac application's own program."""
    files = Files()
    extension = os.path.join(folder, "onnxruntime", "capi", "onnxruntime_pybind11_state*")
    found = next(iter(files.expand(extension)), None)
    found = found or subject_of(files, folder, environment).entry
    found = found or next(iter(files.expand(os.path.join(folder, "Contents", "MacOS", "*"))), None)
    if found is None:
        raise InputError(f"{shown} is a folder or an archive with no ORT in it: give one file")
    return found
