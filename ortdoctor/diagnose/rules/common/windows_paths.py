"""The paths of a Windows target, which another system may have read, as its own shell needs."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ortdoctor.facts.snapshot.root import Snapshot


def as_on_windows(snapshot: Snapshot, word: str) -> str | None:
    """None for a redacted path, or one of the system that read the target. Other words stay."""
    if re.search(r"redacted-(user|home)", word):
        return None
    if word.startswith("/") and snapshot.windows and snapshot.windows.system_folder:
        word = f"C:{word}"  # a drive was mounted
    word = re.sub(r"^/mnt/([a-z])/", lambda drive: f"{drive[1].upper()}:/", word)  # WSL
    if word.startswith("/"):
        return None
    return word.replace("/", "\\") if re.match(r"[A-Za-z]:[\\/]", word) else word


def in_active_environment(snapshot: Snapshot, command: Sequence[str]) -> list[str] | None:
    """The same command without the environment's path; None if it has another of that kind."""
    python, words = snapshot.python, list[str | None]()
    for word in command:
        if python and word == python.executable:
            words.append("python")
        elif python and word == python.prefix and words[-1:] == ["-p"]:
            words.pop()
        else:
            words.append(as_on_windows(snapshot, word))
    return None if None in words else [word or "" for word in words]
