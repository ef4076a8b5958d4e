"""Loads NVIDIA's libraries with every symbol bound. They need no driver for that, while ORT
without one stops before it has touched cuBLAS or cuDNN."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any, Mapping

from .backend import open_backend
from .events import emit

# Those of cuDNN 9, then of cuDNN 8. Each opens a part and compares its release with the others'.
_VERSION_CHECKS = ("Graph", "Ops", "Cnn", "Adv", "OpsInfer", "CnnInfer", "AdvInfer")


def main(request: Mapping[str, Any]) -> None:
    if request["after_preloads"]:
        open_backend(request["backend"])
    loaded = {}
    for path in request["paths"]:  # each after those that it needs
        emit("loading", path=path)
        try:
            loaded[path] = _load(path)
            emit("loaded", path=path)
        except OSError as error:
            emit("loaded", path=path, error=str(error))
    cudnn = loaded.get(request["cudnn"])
    # cuDNN aborts the process if a part does not load.
    if cudnn is not None and len(loaded) == len(request["paths"]):
        checks = (getattr(cudnn, f"cudnn{part}VersionCheck", None) for part in _VERSION_CHECKS)
        status = next(filter(None, (check() for check in checks if check)), 0)
        built_with = getattr(cudnn, "cudnnGetCudartVersion", None)
        emit("cudnn", status=status, cuda=built_with() if built_with else None)


def _load(path: str) -> ctypes.CDLL:
    if sys.platform == "win32":
        return ctypes.CDLL(path, winmode=0x8)  # LOAD_WITH_ALTERED_SEARCH_PATH, as ORT does
    return ctypes.CDLL(path, os.RTLD_NOW)
