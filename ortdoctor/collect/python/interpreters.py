"""Finds the real interpreter behind a path."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files

_NAME = re.compile(r"(platform-)?python[\d.]*[dmtw]?(\.exe)?", re.IGNORECASE)
_IN_ENVIRONMENT = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
_EXECUTABLE_MAGICS = (b"\x7fELF", b"MZ", b"#!", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")
_IMAGE_PATH = "/usr/local/bin:/usr/bin:/bin"


def find_interpreter(files: Files, path: str) -> str | None:
    """The interpreter that a file is or a folder holds. A broken environment is an error."""
    if files.is_dir(path):
        inside = [os.path.join(path, *name.split("/")) for name in _IN_ENVIRONMENT]
        found = next((candidate for candidate in inside if files.is_file(candidate)), None)
        if found is None and files.is_file(os.path.join(path, "pyvenv.cfg")):
            raise _broken(files, path)
        return found
    if files.is_file(path):
        return path if _is_python(files, path) else None
    environment = os.path.dirname(os.path.dirname(path))
    if _NAME.fullmatch(os.path.basename(path)) and venv_settings(files, environment):
        find_interpreter(files, environment)  # raises if that is why the file is gone
    return None


def on_path(files: Files, names: Iterable[str], environment: Mapping[str, str]) -> str | None:
    folders = environment.get("PATH", _IMAGE_PATH).split(":" if files.root else os.pathsep)
    suffix = ".exe" if os.name == "nt" and not files.root else ""
    spelt = [name.removesuffix(suffix) + suffix for name in names]
    paths = (os.path.join(folder, name) for name in spelt for folder in folders if folder)
    # On Windows an alias has no size. One that only opens the shop has no content either.
    return next((path for path in paths if files.size(path) or files.read_bytes(path, 1)), None)


def venv_settings(files: Files, folder: str) -> dict[str, str]:
    lines = files.read_text(os.path.join(folder, "pyvenv.cfg")).splitlines()
    pairs = (line.partition("=") for line in lines if "=" in line)
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def is_script(files: Files, path: str) -> bool:
    """A shim, such as pyenv's, that starts the real interpreter."""
    return files.read_bytes(path, 2) == b"#!"


def _is_python(files: Files, path: str) -> bool:
    """Strict, since it is then run, and `check` must never run the user's own program."""
    named = any(_NAME.fullmatch(os.path.basename(p)) for p in (path, files.realpath(path)))
    return named and (files.read_bytes(path, 4) or b"").startswith(_EXECUTABLE_MAGICS)


def _broken(files: Files, folder: str) -> InputError:
    python = os.path.join(folder, "bin", "python")
    real = files.realpath(python)
    is_link = real != os.path.join(files.realpath(os.path.dirname(python)), "python")
    why = f"its python links to {real}, which is gone" if is_link else "its python is missing"
    return InputError(f"{folder} is a broken virtual environment: {why}. Create it again")
