"""Everything that one file needs, as `ortdoctor deps` shows it."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Iterator, Mapping

from ortdoctor.facts.snapshot.linking import Binary, Closure, Link
from ortdoctor.support.errors import InputError
from ortdoctor.support.record import record
from ortdoctor.system.files import Files
from ortdoctor.system.linux.loader.libc import has_musl, libc_of
from ortdoctor.system.loader.links import failed
from ortdoctor.system.loader.start import start_process
from ortdoctor.system.windows.loader.files import files_for


@record
class Dependencies:
    closure: Closure
    root: str | None
    libc: str | None
    libc_version: str | None
    modelled: bool  # False where the file has dependencies, and a loader that has no model
    notes: tuple[str, ...]
    host_paths: tuple[str, ...]  # of the binaries, which no output may replace

    @property
    def binary(self) -> Binary:
        return self.closure.binaries[self.closure.root]

    @property
    def unresolved(self) -> list[Link]:
        """A program starts without a preload, and without a delay import that it never calls."""
        links = (link for link in self.closure.links if link.kind not in ("preload", "delay"))
        return [link for link in links if failed(link, self.closure)]

    @property
    def exit_code(self) -> int:
        if self.binary.damage or self.unresolved:
            return 1
        return 0 if self.modelled else 3


def dependencies_of(
    file: str, root: str | None, variables: Mapping[str, str], working_folder: str
) -> Dependencies:
    """An image gets only `variables`; otherwise they are added to our own."""
    if root is not None and not os.path.isdir(root):
        raise InputError(f"--root {root} is not a folder")
    files = files_for(root)
    if root is not None:
        return _resolve(files, _in_image(files, root, file), variables, "/")
    path = os.path.join(working_folder, file)
    return _resolve(files, path, {**os.environ, **variables}, working_folder)


def _in_image(files: Files, root: str, file: str) -> str:
    """The shell completes a path that begins with the root, so that spelling is taken too."""
    prefix, outside = os.path.join(os.path.abspath(root), ""), os.path.abspath(file)
    if not files.is_file(file) and outside.startswith(prefix):
        file = outside.removeprefix(prefix).replace(os.sep, "/")
    return file if file.startswith("/") or ntpath.splitdrive(file)[0] else f"/{file}"


def _resolve(
    files: Files, path: str, environment: Mapping[str, str], working_folder: str
) -> Dependencies:
    binary = files.binary(path)
    where = f"{path} in {files.root}" if files.root else path
    if binary.unreadable:
        raise InputError(f"cannot read {where}: {binary.unreadable}")
    if binary.format == "other":
        raise InputError(f"{where} is {binary.damage}")
    libc = libc_of(files, path)
    process = start_process(files, path, environment, working_folder)
    notes = []
    if process:
        closure = process.program
    else:
        links = tuple(Link(name, path, "not-checked") for name in binary.needed)
        closure = Closure(path, "program", links=links, binaries={path: binary})
    static = binary.format != "macho" and binary.is_program and not binary.interpreter
    if static:
        notes.append("it is linked statically, so it needs no library to start")
    elif binary.format == "macho":
        notes += _mac_notes(binary)
    elif process is None and libc.name == "musl":
        notes.append("it is built for musl; give the image that it runs in with --root")
    elif process is None:
        notes.append(f"it is built for {libc.name}, whose loader ortdoctor does not model")
    elif libc.name == "glibc" and libc.version is None:
        system = "the image" if files.root else "this system"
        instead = "musl instead" if has_musl(files) else f"none for {binary.machine}"
        notes.append(f"it is built for glibc, and {system} has {instead}")
    notes += (f"cannot list {folder}: {reason}" for folder, reason in files.unreadable.items())
    modelled = static or process is not None
    read = tuple(map(files.host_path, closure.binaries))
    return Dependencies(closure, files.root, libc.name, libc.version, modelled, tuple(notes), read)


def _mac_notes(binary: Binary) -> Iterator[str]:
    signatures = {"present": "signed", "absent": "not signed", "stale": "changed after signing"}
    for code in binary.slices:
        system = "macOS" if code.platform in ("macos", None) else code.platform
        needs = f"needs {system} {code.least_version}, and " if code.least_version else ""
        yield f"its code for {code.machine} {needs}is {signatures[code.signature]}"
    if binary.slices:
        yield "the system's own libraries are in macOS's shared cache, so they are not checked"
