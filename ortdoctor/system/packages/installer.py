"""Runs pip, uv or conda. It is the only code that leads to the network."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence

from ortdoctor.support.deadline import Deadline
from ortdoctor.support.interrupts import uninterrupted

_LONGEST_WAIT = 2 * 3600
_SETTINGS = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "PIP_NO_INPUT": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "CONDA_REGISTER_ENVS": "false",
    "NO_COLOR": "1",
}
# With one of these an installer would read or write some other place than the environment.
_ELSEWHERE = ("PYTHONPATH", "PIP_TARGET", "PIP_PREFIX", "PIP_ROOT", "PIP_USER", "PIP_PYTHON")


class StepFailed(Exception):
    """A step of a plan could not be carried out. The message says why."""


def run_installer(
    words: Sequence[str], variables: Mapping[str, str], scratch: str, deadline: Deadline
) -> None:
    """The installer's temporary files go to `scratch`, so that an interrupted run leaves none."""
    environment = {name: value for name, value in variables.items() if name not in _ELSEWHERE}
    environment |= _SETTINGS | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), scratch)
    name = "pip" if "-m" in words else os.path.basename(words[0])
    child = None
    try:
        with tempfile.TemporaryFile(dir=scratch) as output:
            with uninterrupted():
                child = subprocess.Popen(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env=environment,
                    start_new_session=True,
                )
            if child.wait(min(deadline.remaining, _LONGEST_WAIT)):
                output.seek(0)
                raise StepFailed(f"{name} failed: {_complaint(output.read())}")
    except subprocess.TimeoutExpired:
        raise StepFailed(f"{name} did not finish in time") from None
    except OSError as error:
        raise StepFailed(f"{name} cannot be run: {error.strerror}") from None
    finally:
        if child and child.returncode is None:
            with uninterrupted():  # nothing may be restored or removed while it still writes
                _kill(child)


def _kill(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":  # a virtual environment's python.exe only starts the real one
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
        else:
            os.killpg(child.pid, signal.SIGKILL)
    child.kill()
    child.wait()


def _complaint(output: bytes) -> str:
    lines = [line.strip() for line in output.decode("utf-8", "replace").splitlines()]
    lines = [line for line in lines if line]
    first = next((n for n, line in enumerate(lines) if re.match(r"(?i)\W*error|\u00d7", line)), -3)
    text = " ".join(lines[first:][:6]) or "it gave no reason"
    if any("Retrying" in line and "connection" in line.lower() for line in lines):
        text = f"the package index cannot be reached. {text}"  # pip then blames the package
    return re.sub(r"://[^/\s]*@", "://", text)[:600]
