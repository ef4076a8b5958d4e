"""Questions about a watched program that its rules, its report and its exit code share."""

from __future__ import annotations

from ortdoctor.diagnose.rules.common.phrases import shortened
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.process import Crash
from ortdoctor.facts.snapshot.program import ProgramFacts, WatchedProcess, WatchedSession
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import CPU
from ortdoctor.support.paths import base_name
from ortdoctor.support.words import listed


def sessions_of(snapshot: Snapshot) -> tuple[WatchedSession, ...]:
    return snapshot.program.sessions if snapshot.program else ()


def local(names: tuple[str, ...] | None) -> list[str]:
    """Those that compute on this machine, other than the CPU's."""
    return [name for name in names or () if name != CPU and not providers.describe(name).remote]


def fell_back(session: WatchedSession) -> bool:
    return bool(local(session.lost)) and not local(session.registered)


def loaded_providers(process: WatchedProcess) -> list[str]:
    return _providers_of(process.libraries or ())


def _providers_of(paths: tuple[str, ...]) -> list[str]:
    found = (providers.of_library(base_name(path)) for path in paths)
    return [provider.name for provider in found if provider]


def has_more_than_probe(snapshot: Snapshot, provider: str | None) -> bool:
    """Whether a process had a provider (None: ORT itself), and all that a probe lacks for it."""
    closures = (each for each in snapshot.closures or () if each.provider == provider)
    links = (link for closure in closures for link in closure.links)
    missing = {base_name(x.name) for x in links if x.state == "missing" and x.kind == "linked"}
    for process in snapshot.program.processes if snapshot.program and missing else ():
        # A mapping has the real file's name, which goes on from the soname.
        held = [f"{base_name(path)}." for path in process.libraries or ()]
        has_all = all(any(file.startswith(f"{name}.") for file in held) for name in missing)
        has_it = provider in loaded_providers(process) if provider else process.uses_ort
        if has_all and has_it and not process.sessions_watched:
            return True
    return False


def failed_to_load(snapshot: Snapshot, process: WatchedProcess, provider: str) -> bool:
    """A load that fails maps the library for a moment too. ORT never unloads CUDA's on Linux."""
    if provider == providers.CUDA and provider in _providers_of(process.unloaded):
        return True
    run = snapshot.run_of(provider)
    return bool(run and run.failed) and not has_more_than_probe(snapshot, provider)


def obtained(snapshot: Snapshot, provider: str) -> bool | None:
    """Whether the program had the provider. None where the watch could not tell."""
    program = snapshot.program or ProgramFacts()
    if any(provider in (session.registered or ()) for session in program.sessions):
        return True
    # Where sessions cannot be seen, a library that was loaded stands for its provider.
    unwatched = [each for each in program.processes if each.uses_ort and not each.sessions_watched]
    if unwatched and provider == CPU:
        return True
    run = snapshot.run_of(provider)
    for process in unwatched:
        if provider in loaded_providers(process) and not failed_to_load(
            snapshot, process, provider
        ):
            was_probed = run is not None and run.status != "not-checked"
            return True if was_probed or has_more_than_probe(snapshot, provider) else None
    return None if why_unseen(snapshot, provider) else False


def why_unseen(snapshot: Snapshot, provider: str) -> str | None:
    """How the program could have had the provider without that being seen."""
    program = snapshot.program or ProgramFacts()
    unwatched = [each for each in program.processes if each.uses_ort and not each.sessions_watched]
    if program.incomplete:
        return "some of its sessions may have been missed"
    if not unwatched and any(each.uses_ort for each in program.processes):
        return None
    if providers.describe(provider).library is None:
        is_seen = not unwatched and any(each.sessions_watched for each in program.processes[:1])
        return None if is_seen else "its sessions were not seen, and this provider has no library"
    if any(provider in loaded_providers(each) for each in unwatched):
        return None
    if any(map(_is_unknown_provider, (x for each in unwatched for x in each.libraries or ()))):
        return "it loaded a plugin, which may have supplied this provider"
    if program.coverage == "samples":
        return "not every process was followed to its end, so a library may have been missed"
    if program.coverage == "exits" and provider != providers.CUDA:
        return "ORT unloads this provider, and may have done so between two looks at the program"
    return None


def _is_unknown_provider(path: str) -> bool:
    name = base_name(path)
    is_known = providers.library_stem(name) == "shared" or providers.of_library(name)
    return "onnxruntime_providers_" in name and not is_known


def session_name(snapshot: Snapshot, session: WatchedSession) -> str:
    model = shortened(snapshot, session.model) if session.model else "a model given as bytes"
    return f"the session for {model}"


def titles(names: tuple[str, ...] | list[str] | None) -> str:
    return listed(map(providers.title, names or ()))


def death(crash: Crash) -> str:
    return crash.title + (f" in {base_name(crash.module)}" if crash.module else "")
