"""The check of a live process or of a dump: read it, and then probe the install that it used."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace

from ortdoctor.collect import host, variables
from ortdoctor.collect.examine.aim import install_of, preloads_of
from ortdoctor.collect.examine.sighting import Sighting
from ortdoctor.collect.native import TRY_RUN
from ortdoctor.collect.program.observed import ORT_FILE
from ortdoctor.diagnose.rules.program.queries import loaded_providers
from ortdoctor.engine.check import take_snapshot
from ortdoctor.engine.reconcile import reconciled
from ortdoctor.engine.watch_program import full_name
from ortdoctor.facts.queries import is_fault
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU, Gap, Request
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.system.children.stand_in_for import standing_in

Progress = Callable[[str], None]


def check_process(settings: Settings, progress: Progress) -> Snapshot:
    assert settings.pid is not None
    deadline = Deadline(settings.deadline)
    progress(f"reading process {settings.pid}")
    if sys.platform == "linux":
        from ortdoctor.collect.examine.live_linux import read_live

        sighting = read_live(settings.pid, settings.use_ptrace, deadline)
    elif sys.platform == "win32":
        from ortdoctor.collect.examine.live_windows import read_live

        sighting = read_live(settings.pid)
    else:
        raise InputError("--pid works on Linux and Windows; here, check the process's Python")
    return _with_install(settings, sighting, deadline, progress)


def check_dump(settings: Settings, path: str, kind: str, progress: Progress) -> Snapshot:
    from ortdoctor.collect.choose_target import open_files

    deadline, files = Deadline(settings.deadline), open_files(settings.root)
    progress(f"reading {path}")
    if kind == "minidump":
        from ortdoctor.collect.examine.minidump import read_minidump

        sighting = read_minidump(os.path.abspath(path), files)
    elif sys.platform == "win32":
        raise InputError(f"{path} is a core from Linux, which is read there, or under WSL")
    else:
        from ortdoctor.collect.examine.core import read_core

        sighting = read_core(os.path.abspath(path), files, deadline)
    return _with_install(settings, sighting, deadline, progress)


def _with_install(
    settings: Settings, sighting: Sighting, deadline: Deadline, progress: Progress
) -> Snapshot:
    demanded = tuple(dict.fromkeys(map(full_name, settings.request.require)))
    program = replace(sighting.program, demanded=demanded)
    files = sighting.files
    target, environment = install_of(sighting)
    inner = replace(
        settings,
        pid=None,
        target=target,
        root=files.root,
        request=_request(replace(settings.request, require=demanded), sighting),
        environment={**environment, **settings.environment},
        inherits_variables=False,
        working_folder=files.working_folder,
        deadline=settings.deadline and max(deadline.remaining, 0.001),
    )
    if files.root and settings.model:
        raise InputError("--model runs the model, and nothing is run in another root")
    if why := _why_not_probed(sighting, target):
        snapshot = _unprobed(inner, sighting, why)
    else:
        try:
            with standing_in(None if files.root else files.working_folder, sighting.owner):
                snapshot = take_snapshot(_with_whole_paths(inner), progress, program)
        except InputError as error:
            snapshot = _unprobed(inner, sighting, str(error))
    own = (replace(gap, why=gap.why.removesuffix(f"; {TRY_RUN}")) for gap in snapshot.gaps)
    gaps = (*own, *sighting.gaps, *_gaps(sighting, is_probed=not why))
    snapshot = replace(snapshot, program=snapshot.program or program, gaps=gaps)
    return reconciled(snapshot)


def _request(request: Request, sighting: Sighting) -> Request:
    process, examined = sighting.process, sighting.program.examined
    assert examined is not None
    wanted = loaded_providers(process)
    if not wanted:  # of a list of preferences, any one would have done
        refused = [name for each in examined.live for name in each.refused]
        wanted = sorted(refused, key=lambda name: not name.startswith("CUDA"))[:1]
    # Nothing ties a crash to a provider that the process had not loaded.
    if wanted or is_fault(process.crash):
        request = replace(request, require=request.require or (*wanted, CPU))
    if sighting.files.root:
        # A live container has this machine's driver in its root, if it was given the GPU.
        no_device = request.no_device or examined.source != "live"
        request = replace(request, scope="static", no_device=no_device)
    return replace(request, preload=request.preload or preloads_of(sighting))


def _with_whole_paths(settings: Settings) -> Settings:
    """The user's paths are from the user's folder, and the probes start in another."""
    models = [
        replace(
            each,
            path=os.path.abspath(each.path),
            inputs=each.inputs and os.path.abspath(each.inputs),
            shrink=each.shrink and os.path.abspath(each.shrink),
        )
        for each in settings.models
    ]
    return replace(settings, model=next(iter(models), None), more_models=tuple(models[1:]))


def _why_not_probed(sighting: Sighting, target: str | None) -> str | None:
    examined = sighting.program.examined
    assert examined is not None
    if examined.source != "live":
        if not sighting.process.uses_ort:
            return "the process had not loaded it"
        if any(ORT_FILE.search(each.path) for each in examined.changed):
            return "the ORT that it had is not here; give that machine's files with --root"
    if target is None and sighting.process.uses_ort:
        return "it holds a Python of its own; check the environment that it is from"
    return None if target else "neither the process nor any of its children has loaded it"


def _unprobed(settings: Settings, sighting: Sighting, why: str) -> Snapshot:
    files, path = sighting.files, sighting.process.executable or sighting.program.name
    target = host.target_facts(files, "program", path, path)
    if sighting.platform and not files.is_file(path):
        target = replace(target, platform=sighting.platform)
    return Snapshot(
        target,
        request=settings.request,
        environment=variables.recorded(settings.environment),
        gaps=(Gap("ONNX Runtime", why, required=True),),
    )


def _gaps(sighting: Sighting, is_probed: bool) -> Iterator[Gap]:
    examined = sighting.program.examined
    assert examined is not None
    if not sighting.process.uses_ort:
        if is_probed:
            why = (
                "neither it nor any of its children has loaded ORT, so only its Python was checked"
            )
            yield Gap("the process's use of ORT", why, required=True)
    elif examined.source != "live":
        why = "a dump does not record them; `ortdoctor run` does, as the program runs"
        yield Gap("its sessions' providers and options, and their bound inputs and outputs", why)
    elif any(ORT_FILE.search(each.path) for each in examined.changed):
        why = "the probes met the one that is on the disk now"
        yield Gap("the ORT that the process has loaded", why, required=True)
