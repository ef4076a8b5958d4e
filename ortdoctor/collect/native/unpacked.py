"""An archive as a target."""

from __future__ import annotations

import os
import tempfile
from dataclasses import replace
from typing import Any

from ortdoctor.collect.native.archives import unpack
from ortdoctor.collect.native.target import NativeTarget
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.codec import decode, encode
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files


class ArchiveTarget(NativeTarget):
    def __init__(self, files: Files, path: str, settings: Settings) -> None:
        if files.root:
            raise InputError(f"{path} is an archive: give it without --root")
        try:
            self._scratch = tempfile.TemporaryDirectory(
                prefix="ortdoctor-", ignore_cleanup_errors=True
            )
        except OSError:
            raise InputError(
                f"{path} cannot be unpacked: no temporary folder is writable"
            ) from None
        self._archive = path
        # One level down, so that an RPATH of $ORIGIN/.. does not reach other people's files.
        self._folder = os.path.join(os.path.realpath(self._scratch.name), "contents")
        try:
            os.mkdir(self._folder)
            unpack(path, self._folder)
            super().__init__(files, self._folder, settings)
        except BaseException:
            self.close()
            raise

    def without_temporary_paths(self, snapshot: Snapshot) -> Snapshot:
        """Paths are spelt as if the archive were a folder."""
        renamed = decode(Snapshot, self._renamed(encode(snapshot)))
        return replace(renamed, target=replace(renamed.target, kind="archive"))

    def close(self) -> None:
        self._scratch.cleanup()

    def _renamed(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._renamed(key): self._renamed(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._renamed, value))
        return value.replace(self._folder, self._archive) if isinstance(value, str) else value
