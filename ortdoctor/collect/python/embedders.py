"""Packages that use ORT's C library and not its Python package, as sherpa-onnx does."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from ortdoctor.collect.host import working_folder
from ortdoctor.collect.python.distributions import metadata_headers, normalised
from ortdoctor.collect.python.layout import Layout
from ortdoctor.facts.snapshot.python import Embedder
from ortdoctor.system.files import Files
from ortdoctor.system.loader.start import start_process

_LARGEST_RECORD = 4 << 20
_MOST_MODULES = 8  # of one package
_ORT_LIBRARY = re.compile(r"libonnxruntime(-\w+)?\.so[.\d]*")
_EXTENSION = re.compile(r"^([^,\n]+\.(?:cpython-[^,/\n]+|abi3)\.so),", re.MULTILINE)
_PLAIN_REQUIREMENT = re.compile(r"^Requires-Dist: *([\w.-]+) *([=<>!~\w.,* ]*?)$", re.MULTILINE)


def embedders(files: Files, layout: Layout, environment: Mapping[str, str]) -> Iterator[Embedder]:
    """Only packages that have "onnx" in a file's name are read."""
    folders = [
        os.path.join(site, entry)
        for site in layout.search_path
        for entry in files.listdir(site)
        if entry.endswith(".dist-info")
    ]
    for metadata in folders:
        record = files.read_text(os.path.join(metadata, "RECORD"), _LARGEST_RECORD)
        if "onnx" not in record:
            continue
        for module in _EXTENSION.findall(record)[:_MOST_MODULES]:
            path = os.path.join(os.path.dirname(metadata), module)
            if library := next(filter(_ORT_LIBRARY.fullmatch, files.binary(path).needed), None):
                process = start_process(
                    files, layout.executable, environment, working_folder(files)
                )
                links = process.open(path, layout.executable).links if process else ()
                lacks = any(link.name == library and link.state == "missing" for link in links)
                lacks = lacks and f"/{library}," not in record  # it may load its own by path
                unmet = tuple(_unmet(files, metadata, map(_package, folders)))
                yield Embedder(_package(metadata), path, library, lacks, unmet)
                break


def _unmet(files: Files, metadata: str, installed: Iterable[str]) -> Iterator[str]:
    names = set(installed)
    for name, versions in _PLAIN_REQUIREMENT.findall(metadata_headers(files, metadata)):
        if normalised(name) not in names:
            yield name + versions.replace(" ", "")


def _package(metadata: str) -> str:
    return normalised(os.path.basename(metadata).partition("-")[0])
