"""Jupyter's kernels: one that a kernel.json describes, and the one that started the doctor."""

from __future__ import annotations

import json
import os
import string
import sys
from collections.abc import Iterator, Mapping

from ortdoctor.collect.python.interpreters import find_interpreter, on_path
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files

_LARGEST_SPEC = 1 << 20
_FURTHEST_ANCESTOR = 6
_LAUNCHERS = ("ipykernel_launcher", "ipykernel", "colab_kernel_launcher", "xpython_launcher")


def read_kernel(
    files: Files, path: str, variables: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """The kernel's Python, and the variables that Jupyter adds for it."""
    if files.is_dir(path):
        path = os.path.join(path, "kernel.json")
    try:
        spec = json.loads(files.read_bytes(path, _LARGEST_SPEC) or b"")
        words = [word.replace("{resource_dir}", os.path.dirname(path)) for word in spec["argv"]]
        added = {
            name: string.Template(value).safe_substitute(variables)
            for name, value in (spec.get("env") or {}).items()
        }
        program = words[0]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a valid kernel.json: {error}") from None
    if os.path.basename(program) == program:
        # Jupyter puts its own Python in place of a bare name. It lives where this kernel does.
        prefix, found, _ = path.partition(os.path.join(os.sep, "share", "jupyter", ""))
        own = find_interpreter(files, prefix) if found and program.startswith("python") else None
        program = own or on_path(files, [program], {**variables, **added}) or program
    if not files.is_file(program):
        raise InputError(f"the kernel in {path} starts {program}, which does not exist")
    if find_interpreter(files, program) is None:
        raise InputError(
            f"the kernel in {path} starts {program}, which is no Python. "
            "In a notebook, `import sys; sys.executable` gives the one to check"
        )
    return program, added


def enclosing_kernel(variables: Mapping[str, str]) -> str | None:
    """The Python of the notebook whose cell started the doctor, if one did."""
    for words in _ancestors(variables):
        if len(words) > 2 and "-m" in words and any(each in _LAUNCHERS for each in words):
            is_bare = os.path.basename(words[0]) == words[0]
            return on_path(Files(), [words[0]], variables) if is_bare else words[0]
    return None


def _ancestors(variables: Mapping[str, str]) -> Iterator[list[str]]:
    """The command line of the doctor's parent, then of that one's, and so on."""
    pid = os.getppid()
    for _ in range(_FURTHEST_ANCESTOR):
        if pid <= 0:
            return
        if sys.platform == "linux":
            from ortdoctor.system.linux.process import procfs

            yield os.fsdecode(procfs.read(f"/proc/{pid}/cmdline")).split("\0")
            pid = int(procfs.status(pid).get(b"PPid", 0))
        elif os.name == "posix" and "JPY_PARENT_PID" in variables:
            import subprocess

            asked = ["/bin/ps", "-ww", "-o", "ppid=,command=", "-p", str(pid)]
            parent, *words = subprocess.run(asked, capture_output=True).stdout.split() or [b"0"]
            yield list(map(os.fsdecode, words))
            pid = int(parent)
        else:
            return
