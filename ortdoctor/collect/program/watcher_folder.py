"""Puts the watcher where the program's Pythons will find it. Only this user can enter there."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ortdoctor.system.children.sources import gather_sources

HELD_DESCRIPTORS = range(250, 200, -1)  # where the watcher keeps its files open, under root
_PREFIX = "ortdoctor-"
_SPARE_BYTES = 512 << 10  # the watcher frees them for its notes if the disk fills
_PACKAGE = "_ortdoctor_watcher"
# Any Python may meet this, however old. Its last line runs the user's own sitecustomize; if there
# is none, site passes over the ImportError as it always does.
_SITECUSTOMIZE = f"""\
import os, sys
folder = os.path.dirname(__file__)
if sys.version_info >= (3, 8):
    from {_PACKAGE} import watch_hook
sys.path[:] = [entry for entry in sys.path if entry != folder]
if sys.version_info >= (3, 8):
    watch_hook.install()
ours = sys.modules.pop("sitecustomize")
import sitecustomize
"""


@contextmanager
def watcher_folder(
    preloads: Sequence[str],
    keeps_every_feed: bool = False,
    options: Mapping[str, object] | None = None,
) -> Iterator[Path | None]:
    """None where no temporary folder can be written to."""
    try:
        holder = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    except OSError:
        yield None
        return
    with holder as name:
        folder = Path(name).absolute()
        request = f"PRELOADS = {tuple(preloads)!a}\nKEEPS_EVERY_FEED = {keeps_every_feed}\n"
        request += f"OPTIONS = {dict(options or {})!a}\n"
        yield folder if _fill(folder, {"watch_request": request}) else None


def _fill(folder: Path, request: Mapping[str, str]) -> bool:
    try:
        (folder / _PACKAGE).mkdir()
        for module, source in {"__init__": "", **gather_sources(["watch_hook"], request)}.items():
            (folder / _PACKAGE / f"{module}.py").write_text(source, encoding="utf-8")
        (folder / "notes").touch()
        (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE, encoding="utf-8")
        (folder / "spare").write_bytes(b"x")
    except OSError:
        return False
    with suppress(OSError), (folder / "spare").open("ab") as spare:
        spare.write(os.urandom(_SPARE_BYTES))  # a file system may compress zeros away
    return True


def is_notes_file(path: str) -> bool:
    folder, name = os.path.split(path)
    return name == "notes" and os.path.basename(folder).startswith(_PREFIX)


def with_watcher(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    if folder is None:
        return dict(environment)
    entries = filter(None, (str(folder), environment.get("PYTHONPATH")))
    return {**environment, "PYTHONPATH": os.pathsep.join(entries)}


def without_watcher(environment: Mapping[str, str], folder: Path | None) -> dict[str, str]:
    entries = environment.get("PYTHONPATH", "").split(os.pathsep)
    path = os.pathsep.join(entry for entry in entries if entry != str(folder))
    rest = {name: value for name, value in environment.items() if name != "PYTHONPATH"}
    return {**rest, "PYTHONPATH": path} if path else rest
