"""Checks one machine as it is, and again under each fault that can be planted without root.

A fault is only ever a variable of a child, or a file in a temporary folder.
"""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from ortdoctor.collect.choose_target import open_target
from ortdoctor.collect.gpu.driver import collect_gpu
from ortdoctor.collect.host import HOST_SYSTEM
from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.variables import target_environment
from ortdoctor.collect.vendor_tools import ask_vendor_tools
from ortdoctor.engine.check import take_snapshot
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.catalog.providers import CUDA
from ortdoctor.facts.queries import nvidia_closures
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, library_path_variable
from ortdoctor.facts.verification import Scene, SceneName, Verification
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files

_SECONDS = 240  # with the vendors' tools, under five minutes
_STUBS = ("lib64/stubs/libcuda.so", "lib/stubs/libcuda.so", "targets/*/lib/stubs/libcuda.so")
_CRASHER = "ortdoctor_planted_crash"


class _CannotPlant(Exception):
    pass


def verify_machine(settings: Settings, progress: Callable[[str], None]) -> Verification:
    deadline = Deadline(settings.deadline or _SECONDS)
    settings = replace(settings, request=replace(settings.request, trials=False))
    progress("checking the install as it is")
    untouched = _observed(settings, deadline)
    if (
        untouched.program
        or untouched.target.root
        or untouched.target.platform.system != HOST_SYSTEM
    ):
        raise InputError("verify needs an install that runs on this machine")
    progress("asking the vendor's tools")
    answers = ask_vendor_tools(target_environment(settings))
    scenes = [Scene("untouched", untouched)]
    for name, plant in _PLANTS.items():
        progress(f"planting a fault: {name}")
        try:
            with tempfile.TemporaryDirectory(prefix="ortdoctor-") as folder:
                snapshot = _observed(plant(settings, untouched, folder), deadline)
            if deadline.passed:
                raise _CannotPlant("time ran out")
            scenes.append(Scene(name, snapshot))
        except _CannotPlant as error:
            scenes.append(Scene(name, why_not=str(error)))
        except OSError as error:
            scenes.append(Scene(name, why_not=f"no temporary folder: {error.strerror}"))
    return Verification(tuple(scenes), answers)


def _observed(settings: Settings, deadline: Deadline) -> Snapshot:
    """A check, and the driver's answers even where this ORT has no use for them."""
    snapshot = take_snapshot(replace(settings, deadline=deadline.remaining))
    is_asked = snapshot.gpu is not None and snapshot.gpu.driver is not None
    if is_asked or HOST_SYSTEM == "macos" or snapshot.program or snapshot.target.root:
        return snapshot
    with closing(open_target(settings)) as target:
        inspection = Inspection(settings, target, deadline, lambda message: None)
        return replace(snapshot, gpu=collect_gpu(inspection, snapshot))


def _with_variables(settings: Settings, untouched: Snapshot, **variables: str) -> Settings:
    """Only the provider that the fault is meant for is probed."""
    request = replace(settings.request, require=(CUDA if _cuda_works(untouched) else CPU,))
    return replace(settings, request=request, environment={**settings.environment, **variables})


def _cuda_works(snapshot: Snapshot) -> bool:
    run = snapshot.run_of(CUDA)
    return run is not None and run.status == "works"


def _put_first(settings: Settings, variable: str, folder: str) -> dict[str, str]:
    entries = folder, target_environment(settings).get(variable)
    return {variable: os.pathsep.join(filter(None, entries))}


def _hidden_device(settings: Settings, untouched: Snapshot, folder: str) -> Settings:
    if not (untouched.gpu and untouched.gpu.driver and untouched.gpu.driver.devices):
        raise _CannotPlant("the NVIDIA driver shows no GPU to hide")
    return _with_variables(settings, untouched, CUDA_VISIBLE_DEVICES="-1")


def _library_off_the_path(settings: Settings, untouched: Snapshot, folder: str) -> Settings:
    """Takes away every folder of the variable that has one of CUDA's libraries."""
    if not _cuda_works(untouched):
        raise _CannotPlant("it needs an ORT whose CUDA provider works")
    variable, separator = library_path_variable(HOST_SYSTEM)
    links = [x for c in nvidia_closures(untouched) if c.provider == CUDA for x in c.links]
    for link in links:
        library = nvidia_library(link.name)
        places = [link.chosen, *link.shadowed] if link.chosen else []
        is_by_variable = bool(places) and all(place.rule == variable for place in places)
        if library and library.family == "cuda" and is_by_variable:
            entries = target_environment(settings)[variable].split(separator)
            kept = [x for x in entries if not os.path.exists(os.path.join(x, link.name))]
            return _with_variables(settings, untouched, **{variable: separator.join(kept)})
    if settings.request.preload:
        plain = replace(settings, request=replace(settings.request, preload=()))
        if not any(link.shadowed for link in links if nvidia_library(link.name)):
            return _with_variables(plain, untouched)
    raise _CannotPlant(
        f"CUDA's libraries are found without {variable}, and only root can move them"
    )


def _with_driver(settings: Settings, untouched: Snapshot, folder: str, source: str) -> Settings:
    shutil.copyfile(source, os.path.join(folder, "libcuda.so.1"))
    return _with_variables(settings, untouched, **_put_first(settings, "LD_LIBRARY_PATH", folder))


def _stub_driver(settings: Settings, untouched: Snapshot, folder: str) -> Settings:
    _refuse_unless_linux()
    variables = target_environment(settings)
    homes = [variables.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")]
    patterns = [f"{home}/{stub}" for home in (*homes, "/usr/local/cuda") if home for stub in _STUBS]
    stubs = [path for pattern in patterns for path in Files().expand(pattern)]
    if not stubs:
        raise _CannotPlant("it needs the stub of a CUDA toolkit, and none was found")
    return _with_driver(settings, untouched, folder, stubs[0])


def _broken_driver(settings: Settings, untouched: Snapshot, folder: str) -> Settings:
    _refuse_unless_linux()
    if not (untouched.gpu and untouched.gpu.driver and untouched.gpu.driver.cuda_version):
        raise _CannotPlant("there is no NVIDIA driver to break")
    return _with_driver(settings, untouched, folder, os.devnull)


def _refuse_unless_linux() -> None:
    if HOST_SYSTEM != "linux":
        raise _CannotPlant("only on Linux can a variable put a file in the driver's place")


def _crash(settings: Settings, untouched: Snapshot, folder: str) -> Settings:
    """Shows that a crash is caught and read on this system."""
    if untouched.python is None:
        raise _CannotPlant("it needs a Python as the target")
    with open(os.path.join(folder, f"{_CRASHER}.py"), "w", encoding="utf-8") as module:
        # Unlike ctypes' own calls, a thread has no handler around it on Windows.
        module.write(
            "import ctypes, faulthandler, os, time\n"
            "if os.name == 'nt':\n"
            "    ctypes.windll.kernel32.CreateThread(None, 0, ctypes.c_void_p(8), None, 0, None)\n"
            "    time.sleep(20)\n"
            "faulthandler._sigsegv()\n"
        )
    request = replace(settings.request, require=(CPU,), preload=(_CRASHER,))
    variables = {**settings.environment, **_put_first(settings, "PYTHONPATH", folder)}
    return replace(settings, request=request, environment=variables)


_PLANTS: dict[SceneName, Callable[[Settings, Snapshot, str], Settings]] = {
    "hidden device": _hidden_device,
    "library off the path": _library_off_the_path,
    "stub driver": _stub_driver,
    "broken driver": _broken_driver,
    "crash": _crash,
}
