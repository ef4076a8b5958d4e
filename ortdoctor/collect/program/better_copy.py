"""Where a library would have found what it needs, had another copy not been loaded before."""

from __future__ import annotations

import os
from dataclasses import replace

from ortdoctor.facts.snapshot.program import VersionLack
from ortdoctor.system.files import Files


def with_better_copy(lack: VersionLack) -> VersionLack:
    files = Files()
    asker, name = files.binary(lack.needed_by), files.binary(lack.path).soname
    if not name:
        return lack
    origin = os.path.dirname(lack.needed_by)
    for entry in asker.runpath or asker.rpath:
        folder = entry.replace("${ORIGIN}", origin).replace("$ORIGIN", origin)
        path = os.path.normpath(os.path.join(folder, name))
        if lack.version in files.binary(path).versions_defined:
            return replace(lack, better=path)
    return lack
