"""What a path turns out to be, and which one binary in it is checked."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ortdoctor.collect.native import FINDS_THIS_ORT, TRY_RUN, contents
from ortdoctor.collect.native.frameworks import dotnet_program, electron_program, is_portable
from ortdoctor.collect.native.launchers import Launcher, launchers_in
from ortdoctor.collect.native.machine import is_for_here, is_program, kind_of
from ortdoctor.collect.native.packed import archives_with_ort
from ortdoctor.collect.native.start import copies_near
from ortdoctor.collect.native.survey import fitting, survey, users_of_ort
from ortdoctor.facts.snapshot.target import Gap, TargetKind
from ortdoctor.support.errors import InputError
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.record import record
from ortdoctor.system.files import Files

_COMPRESSED = (b"PK\x03\x04", b"PK\x05\x06", b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0")


@record
class Subject:
    kind: TargetKind
    entry: str | None  # None: a folder with no ORT
    copies: tuple[str, ...] = ()  # of ORT, that came with it
    other_users: tuple[str, ...] = ()
    gaps: tuple[Gap, ...] = ()
    library_folders: tuple[str, ...] = ()  # that PyInstaller's program puts before the others
    launcher: Launcher | None = None  # a script that starts it, or failing that one that may
    libraries: tuple[str, ...] = ()  # where there is a launcher, all that it could lead to
    linkers: tuple[str, ...] = ()  # libraries in the folder that link ORT, which may be plugins
    archives: tuple[str, ...] = ()  # those that hold ORT, in a folder that has no other
    folder: str | None = None  # that was searched
    host: str | None = None  # the program of .NET or Electron, which decides the platform

    def shipped(self, files: Files) -> list[str]:
        return fitting(files, self.entry, self.copies) if self.entry else []


def is_archive(files: Files, path: str) -> bool:
    start = files.read_bytes(path, 262) or b""
    return start.startswith(_COMPRESSED) or start[257:] == b"ustar"


def subject_of(files: Files, path: str, environment: Mapping[str, str]) -> Subject:
    is_folder = files.is_dir(path)
    subject = _folder_subject(files, path, environment) if is_folder else _file_subject(files, path)
    home = path if is_folder else folder_of(files.realpath(path))
    if subject.kind == "program" and electron_program(files, home) == files.realpath(path):
        inside = _folder_subject(files, home, environment)
        return inside if inside.entry else subject
    frozen = _frozen_folder(files, home) if subject.kind != "library" else None
    if frozen is None:
        return subject
    if not is_folder:
        inside = _folder_subject(files, frozen, environment)
        subject = replace(inside, kind=subject.kind) if inside.entry else subject
    return replace(subject, library_folders=(frozen,))


def _frozen_folder(files: Files, folder: str) -> str | None:
    """Where PyInstaller has put an application's libraries."""
    folders = (os.path.join(folder, "_internal"), folder)
    return next((f for f in folders if files.is_file(os.path.join(f, "base_library.zip"))), None)


def _file_subject(files: Files, path: str) -> Subject:
    if contents.is_ort_library(files, path):
        return Subject("library", path)
    binary = files.binary(path)
    if binary.format == "other" and kind_of(files, path)[0] != "macos":
        raise InputError(_refusal(files, path))
    if binary.format != "other" and binary.damage:
        raise InputError(f"{path} cannot be read as a program or library: {binary.damage}")
    kind: TargetKind = "program" if is_program(files, path) else "library"
    return Subject(kind, path, tuple(copies_near(files, path)))


def _folder_subject(files: Files, folder: str, environment: Mapping[str, str]) -> Subject:
    found = survey(files, folder)
    launchers = launchers_in(files, folder, found.binaries)
    host, gaps = _host(files, folder, found.copies)
    users = users_of_ort(files, found, launchers, environment, host)
    if host and found.copies:
        users = [p for p in users if is_program(files, p) or _is_alike(files, p, host)]
        found.copies.sort(key=lambda path: not _is_alike(files, path, host))
        if not (users or _is_alike(files, found.copies[0], host)):
            users = [host]  # It is then held against the nearest copy, which does not suit it.
    entry = next(iter((*users, *found.copies)), None)
    if entry is None:  # a wheel for macOS up to 1.18 has ORT only inside its extension
        extensions = (path for path in found.binaries if "pybind11_state" in os.path.basename(path))
        entry = next((path for path in extensions if contents.is_ort_library(files, path)), None)
    if found.stopped_at:
        why = f"the search stopped after {found.stopped_after}, at {found.stopped_at}"
        gaps.append(Gap(f"the rest of {folder}", f"{why}; give a nearer target", entry is None))
    for plugin in found.stranded[:1]:
        why = f"by the search paths it would not, unless its host adds to them; {TRY_RUN}"
        gaps.append(Gap(f"that {os.path.basename(plugin)} {FINDS_THIS_ORT}", why, required=True))
    for plugin in found.in_doubt[:1]:
        why = f"Windows searches a plugin's folder only if its host asks for that; {TRY_RUN}"
        gaps.append(Gap(f"that {os.path.basename(plugin)} {FINDS_THIS_ORT}", why))
    if entry and _is_in_python_package(files, entry):
        why = "only the C library that comes with it was checked"
        gaps.append(Gap("ORT's Python extension", why))
    subject = Subject("folder", entry, tuple(found.copies), tuple(users[1:]), tuple(gaps))
    subject = replace(subject, folder=folder)
    if entry is None:
        return replace(subject, archives=tuple(archives_with_ort(files, found.archives)))
    subject = replace(subject, linkers=tuple(found.linkers), host=host)
    launcher = _launcher_of(files, folder, entry, launchers)
    if launcher is None:
        return subject
    return replace(subject, launcher=launcher, libraries=(*found.copies, *found.binaries))


def _host(files: Files, folder: str, copies: Sequence[str]) -> tuple[str | None, list[Gap]]:
    launcher = dotnet_program(files, folder)
    program = launcher or electron_program(files, folder)
    if program is None or is_for_here(files, program):
        return program, []
    if files.root:  # An image has one platform, whatever its programs were built for.
        return None, []
    # One that was built on Windows often runs on Linux, with its launcher left unused.
    if launcher and is_portable(files, launcher) and any(is_for_here(files, p) for p in copies):
        why = "it is for another platform than this one, so give it as the target"
        if not any(_is_alike(files, path, launcher) for path in copies):
            why = "it is for another platform than this one, and has no sound ORT for that"
        return None, [Gap(base_name(launcher), why)]
    return program, []


def _is_alike(files: Files, library: str, program: str) -> bool:
    return kind_of(files, library) == kind_of(files, program)


def _is_in_python_package(files: Files, entry: str) -> bool:
    beside = files.listdir(folder_of(entry))
    return contents.has_ort_name(entry) and any("pybind11_state" in name for name in beside)


def _launcher_of(files: Files, top: str, entry: str, launchers: list[Launcher]) -> Launcher | None:
    system = "windows" if files.binary(entry).format == "pe" else "linux"
    usable = [each for each in launchers if each.system == system]
    near = (each for each in usable if folder_of(each.path) in (top, folder_of(entry)))
    return next((each for each in usable if each.starts(entry)), next(near, None))


def _refusal(files: Files, path: str) -> str:
    if not files.is_file(path):
        return f"{path} is neither a regular file nor a folder"
    if path.lower().endswith((".onnx", ".ort")):
        return f"{path} is a model: give it with --model, and as the target whatever runs it"
    if path.lower().endswith(".py"):
        return f"{path} is a Python script: watch it with `ortdoctor run -- python {path}`"
    what = (files.binary(path).damage or "").partition(", not ")[0]
    if what == "a script":
        return f"{path} is a script: give its folder or the program that it starts, or use `run`"
    known = f"{what}, " if what.startswith(("a ", "an ")) else ""
    hint = "; `ortdoctor explain` reads a log" if what == "a text file" else ""
    return f"{path} is {known}not a Python interpreter, a program, a library or an archive{hint}"
