"""Tells by its content what a path is, where that decides which command or reader takes it."""

from __future__ import annotations

import os
import re
from typing import Literal

from ortdoctor.support.errors import InputError
from ortdoctor.support.saved_text import decoded
from ortdoctor.system.files import Files

Kind = Literal[
    "image", "root", "core", "minidump", "kernel", "notebook", "bundle", "report", "program",
    "archive", "model",
]  # fmt: skip

_START = 1 << 16
_ET_CORE = (b"\4\0", b"\0\4")  # in either byte order
_WHAT_AND_HOW: dict[Kind, tuple[str, str]] = {
    "image": ("a container image", "check"),
    "root": ("an unpacked image", "check"),
    "core": ("a core file", "check"),
    "minidump": ("a Windows minidump", "check"),
    "kernel": ("a Jupyter kernel", "check"),
    "program": ("a binary", "check"),
    "archive": ("an archive", "check"),
    "model": ("a model", "check --model"),
    "bundle": ("a support bundle", "report"),
    "report": ("a saved report", "report"),
    "notebook": ("a notebook", "explain"),
}


def recognise(path: str) -> Kind | None:
    """None for anything else, and for what cannot be read. A pipe is left unread."""
    files = Files()
    if files.is_dir(path):
        return _folder_kind(files, path)
    start = files.read_bytes(path, _START) or b""
    if start.startswith(b"\x7fELF"):
        return "core" if start[16:18] in _ET_CORE else "program"
    if start.startswith(b"MDMP\x93\xa7"):
        return "minidump"
    if start.startswith(b"MZ\x90\0"):
        return "program"
    if start.startswith(b"PK"):
        return _zip_kind(path)
    from ortdoctor.system.compression import compression_of, is_tar

    if compression_of(start) or is_tar(start):
        return _packed_kind(path)
    if (start[:1] == b"\x08" and path.lower().endswith(".onnx")) or start[4:8] == b"ORTM":
        return "model"
    return _json_kind(start)


def refuse_if_misplaced(path: str, command: str) -> None:
    """Raises if `path` is for another command than this one, and names that one.

    An archive may hold anything, so nothing is said of it.
    """
    kind = recognise(path)
    if kind and kind != "archive" and _WHAT_AND_HOW[kind][1] != command:
        raise misplaced(path, kind)


def misplaced(path: str, kind: Kind) -> InputError:
    what, how = _WHAT_AND_HOW[kind]
    word = f'"{path}"' if " " in path else path
    message = f"{path} is {what}: use `ortdoctor {how} {word}`"
    if kind == "notebook":
        message += " for its errors, or `check` with its kernel from `jupyter kernelspec list`"
    return InputError(message)


def _folder_kind(files: Files, folder: str) -> Kind | None:
    def has(name: str) -> bool:
        return os.path.lexists(os.path.join(folder, name))

    if has("oci-layout"):
        return "image"
    if has("manifest.json"):
        start = files.read_bytes(os.path.join(folder, "manifest.json"), _START) or b""
        if b'"Layers"' in start and b'"Config"' in start:
            return "image"
        if b'"format_version"' in start and b'"doctor_version"' in start:
            return "bundle"
    if has("kernel.json") and recognise(os.path.join(folder, "kernel.json")) == "kernel":
        return "kernel"
    if has("etc/os-release") and has("usr") and not os.path.samefile(folder, os.sep):
        return "root"
    return None


def _zip_kind(path: str) -> Kind | None:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
    except (zipfile.BadZipFile, OSError, ValueError, RuntimeError):
        return None
    last_parts = {name.rpartition("/")[2] for name in names}
    return "bundle" if {"manifest.json", "snapshot.json"} <= last_parts else "archive"


def _packed_kind(path: str) -> Kind | None:
    from ortdoctor.collect.image.tars import tar_form
    from ortdoctor.system.compression import DAMAGE, decompressed, is_tar

    try:
        with open(path, "rb") as file, decompressed(file) as stream:
            start = stream.read(512)
    except DAMAGE:
        return None
    if start.startswith(b"\x7fELF") and start[16:18] in _ET_CORE:
        return "core"
    if not is_tar(start):
        return None
    return "image" if tar_form(path) else "archive"


def _json_kind(start: bytes) -> Kind | None:
    text = decoded(start).lstrip()
    if not text.startswith("{"):
        return None
    if re.match(r'\{\s*"schema_version":\s*\d+,\s*"verdict"', text):
        return "report"
    if re.match(r'\{\s*"target":', text) and '"doctor_version"' in text:
        return "report"
    if re.search(r'"cells"\s*:\s*\[', text) and re.search(r'"(cell_type|nbformat)"', text):
        return "notebook"
    if re.search(r'"argv"\s*:\s*\[', text) and re.search(r'connection_file|"display_name"', text):
        return "kernel"
    return None
