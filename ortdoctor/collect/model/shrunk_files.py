"""The files that --shrink writes."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ortdoctor.support.errors import InputError
from ortdoctor.support.saving import check_writable


def shrunk_files(path: str) -> tuple[str, str, str]:
    stem = path.removesuffix(".onnx")
    # Not STEM.py, which for a stem such as onnxruntime or numpy would hide that module.
    return path, f"{stem}.inputs.npz", f"{stem}.repro.py"


def check_destination(path: str, spare: Sequence[str] = ()) -> None:
    for each in shrunk_files(path):
        check_writable(each, spare)
        if os.path.lexists(each):
            raise InputError(f"--shrink: {each} already exists, and is never overwritten")
