"""Asks the target's interpreter where it looks for packages. It imports none of them."""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any, Mapping

from .events import emit


def main(request: Mapping[str, Any]) -> None:
    spec = importlib.util.find_spec("onnxruntime")  # an editable install answers through a hook
    emit(
        "interpreter",
        version="{}.{}.{}".format(*sys.version_info),
        executable=sys.executable,
        prefix=sys.prefix,
        base_prefix=sys.base_prefix,
        search_path=[os.path.abspath(entry) for entry in sys.path if entry],
        ort_origin=spec.origin if spec else None,
    )
