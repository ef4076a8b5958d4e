"""The files that a live Linux process has mapped, as /proc shows them."""

from __future__ import annotations

import os
import re

from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.facts.catalog import providers
from ortdoctor.support.paths import base_name
from ortdoctor.system.linux.process import procfs

_DELETED = " (deleted)"
# pip renames a package's folder so, before it deletes it.
_STASHED = re.compile(r"(?<=-packages/)~[^/]*runtime(?=/)")
_TEMPORARY = ("/memfd:", "/dev/", "/SYSV")


class MappedProcess:
    """Raises OSError if the process has gone, or is not ours."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._top = os.readlink(f"/proc/{pid}/root").rstrip("/")
        self.executable = self.path(os.readlink(f"/proc/{pid}/exe"))
        self.starts: dict[str, int] = {}  # of each library's first page
        self.unlinked: set[str] = set()
        first_pages = {}
        for line in os.fsdecode(procfs.read(f"/proc/{pid}/maps")).splitlines():
            span, access, offset, _, _, *rest = line.split(None, 5)
            name = "".join(rest)
            if not name.startswith("/") or name.startswith(_TEMPORARY):
                continue
            path = self.path(name)
            if int(offset, 16) == 0:
                first_pages[path] = int(span.partition("-")[0], 16)
            if "x" in access and path in first_pages:
                self.starts[path] = first_pages[path]
                if name.endswith(_DELETED):
                    self.unlinked.add(path)
        self.ort = next(filter(ORT_FILE.search, self.starts), None)

    def path(self, shown: str) -> str:
        """As the process itself spells it, which under chroot is not as /proc shows it to us."""
        path = _STASHED.sub("onnxruntime", shown.removesuffix(_DELETED))
        return path.removeprefix(self._top) if f"{path}/".startswith(f"{self._top}/") else path

    @property
    def has_provider(self) -> bool:
        return any(providers.of_library(base_name(path)) for path in self.starts)
