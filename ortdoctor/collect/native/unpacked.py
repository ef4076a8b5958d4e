"""An archive as a target."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ortdoctor.collect.native.archives import unpack
from ortdoctor.collect.native.packed import archives_with_ort
from ortdoctor.collect.native.survey import survey
from ortdoctor.collect.native.target import NativeTarget
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.codec import decode, encode
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Gap
from ortdoctor.support.errors import InputError
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed
from ortdoctor.system.files import Files

_DEEPEST = 3  # a jar in a war in an ear


class ArchiveTarget(NativeTarget):
    def __init__(
        self, files: Files, path: str, settings: Settings, others: Sequence[str] = ()
    ) -> None:
        """`others` hold ORT too, and lie in the folder in which this one was found."""
        try:
            self._scratch = tempfile.TemporaryDirectory(
                prefix="ortdoctor-", ignore_cleanup_errors=True
            )
        except OSError:
            raise InputError(
                f"{path} cannot be unpacked: no temporary folder is writable"
            ) from None
        self._archive, self._others = path, list(others)
        # One level down, so that an RPATH of $ORIGIN/.. does not reach other people's files.
        self._folder = os.path.join(os.path.realpath(self._scratch.name), "contents")
        try:
            self._unpack(files.host_path(path), self._folder, path)
            self._unpack_inner()
            if files.root:  # its libraries are to meet the image's, so it takes its place there
                files.mount(path, self._folder)
            super().__init__(files, path if files.root else self._folder, settings)
        except BaseException:
            self.close()
            raise

    def without_temporary_paths(self, snapshot: Snapshot) -> Snapshot:
        """Paths are spelt as if the archive were a folder."""
        renamed = decode(Snapshot, self._renamed(encode(snapshot)))
        if self._others:
            names = listed(map(base_name, self._others), most=3)
            why = "only one archive is opened; give another as the target to check it"
            renamed = renamed.with_gap(Gap(f"the ORT in {names}", why))
        return replace(renamed, target=replace(renamed.target, kind="archive"))

    def close(self) -> None:
        self._scratch.cleanup()

    def _unpack(self, archive: str, folder: str, shown: str) -> None:
        os.mkdir(folder)
        try:
            unpack(archive, folder)
        except InputError as error:
            raise InputError(str(error).replace(archive, shown, 1)) from None

    def _unpack_inner(self) -> None:
        """Spring Boot keeps ORT's jar whole inside its own. It becomes a folder of that name."""
        files, folder = Files(), self._folder
        for depth in range(1, _DEEPEST):
            found = survey(files, folder)
            inner = [] if found.copies else archives_with_ort(files, found.archives)
            if not inner:
                return
            folder = files.realpath(inner[0])
            self._others += inner[1:]
            moved = os.path.join(self._scratch.name, f"archive{depth}")
            os.rename(folder, moved)
            self._unpack(moved, folder, self._renamed(folder))

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._renamed(key): self._renamed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._renamed, value))
        return value.replace(self._folder, self._archive) if isinstance(value, str) else value
