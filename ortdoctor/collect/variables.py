"""The target's environment variables."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.change import Change, overlaid
from ortdoctor.facts.snapshot.target import library_path_variable
from ortdoctor.system.linux.process import procfs

# Reports end up in CI logs and bug trackers, so only these are stored.
_RECORDED = r"""(?x)
    PATH | LD_(LIBRARY_PATH|PRELOAD|AUDIT|BIND_NOW) | GLIBC_TUNABLES
    | DYLD_(FALLBACK_)?(LIBRARY|FRAMEWORK)_PATH | DYLD_INSERT_LIBRARIES | MACOSX_DEPLOYMENT_TARGET
    | PYTHON(PATH|HOME|NOUSERSITE|SAFEPATH|USERBASE) | VIRTUAL_ENV | CONDA_PREFIX
    | ORT_(DISABLE_TELEMETRY|DYLIB_PATH|CUDA_UNAVAILABLE|TENSORRT_UNAVAILABLE)
    | ORT_(LOAD_CONFIG_FROM_MODEL|(DISABLE|ENABLE)_\w+_ATTENTION|TENSORRT_\w+_ENABLE)
    | CUDA_(HOME|PATH(_V\d+_\d+)?|VISIBLE_DEVICES|DEVICE_ORDER|MODULE_LOADING)
    | CUDA_((DISABLE|FORCE)_PTX_JIT|CACHE_DISABLE) | CUDNN_(HOME|PATH) | TENSORRT_(HOME|ROOT)
    | NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES) | (HIP|ROCR)_VISIBLE_DEVICES | ROCM_PATH
    | VK_(ICD_FILENAMES|DRIVER_FILES) | OMP_NUM_THREADS | LANG | LC_ALL | LOCPATH"""
_GPU_IDENTITY = re.compile(r"\b(GPU|MIG)-[0-9a-f-]{8,}")  # schedulers name GPUs by UUID


def target_environment(settings: Settings) -> dict[str, str]:
    """An image has none of this machine's variables."""
    inherited = _as_we_got_them() if settings.inherits_variables and not settings.root else {}
    given = settings.environment
    if os.name == "nt":  # where os.environ has every name in upper case
        given = {name.upper(): value for name, value in given.items()}
    return {**inherited, **given}


def _as_we_got_them() -> Mapping[str, str]:
    """Started in the C locale, Python sets LC_CTYPE in its own environment."""
    if os.environ.get("LC_CTYPE") not in ("C.UTF-8", "C.utf8", "UTF-8"):
        return os.environ
    entries = os.fsdecode(procfs.read("/proc/self/environ")).split("\0")
    original = dict(entry.split("=", 1) for entry in entries if "=" in entry)
    return overlaid(os.environ, {"LC_CTYPE": original.get("LC_CTYPE")}) if original else os.environ


def recorded(environment: Mapping[str, str]) -> dict[str, str]:
    names = sorted(name for name in environment if re.fullmatch(_RECORDED, name))
    return {name: _GPU_IDENTITY.sub(r"\1-id", environment[name]) for name in names}


def changed(environment: Mapping[str, str], change: Change, system: str) -> dict[str, str]:
    result = overlaid(environment, change.environment)
    if change.library_folders:
        name, separator = library_path_variable(system)
        # An empty entry would mean the working folder.
        result[name] = separator.join(filter(None, (*change.library_folders, result.get(name))))
    return result
