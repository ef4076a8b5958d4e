"""Files of the user's that have the name of a module of the standard library."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator

from ortdoctor.system.files import Files

# Python has these built in, frozen or loaded before it looks at any folder of the user's.
_OUT_OF_REACH = {
    *("abc", "builtins", "codecs", "encodings", "errno", "gc", "genericpath", "io", "itertools"),
    *("marshal", "ntpath", "os", "posix", "posixpath", "site", "stat", "sys", "time", "zipimport"),
}


def hiding_standard_modules(files: Files, folders: Iterable[str]) -> Iterator[str]:
    """A folder that is the standard library itself hides nothing."""
    for folder in dict.fromkeys(folders):
        entries = files.listdir(folder)
        if "os.py" in entries and "encodings" in entries:
            continue
        for entry in entries:
            name, path = entry.removesuffix(".py"), os.path.join(folder, entry)
            if name in sys.stdlib_module_names and name not in _OUT_OF_REACH:
                source = path if name != entry else os.path.join(path, "__init__.py")
                if files.is_file(source):
                    yield path
