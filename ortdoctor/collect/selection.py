"""Which providers a check covers."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace

from ortdoctor.collect.inspection import Inspection
from ortdoctor.collect.plugins import with_plugins
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Plugin
from ortdoctor.support.errors import InputError


def name_plugins(inspection: Inspection, snapshot: Snapshot) -> Snapshot:
    """Learns the provider of each plugin that the catalog does not know, by registering it."""
    runtime = snapshot.runtime
    if runtime is None:
        return snapshot
    named = (p if p.providers else _named(inspection, p) for p in runtime.plugins)
    return replace(snapshot, runtime=with_plugins(runtime, named))


def _named(inspection: Inspection, plugin: Plugin) -> Plugin:
    file_name = os.path.basename(plugin.library)
    stem = (providers.library_stem(file_name) or "").removesuffix("_plugin")
    known = providers.find(stem)
    if known:
        return replace(plugin, providers=(known.name,))
    label = file_name.partition(".")[0]  # it goes by this if it does not load or has no device
    child = inspection.probe(
        "provider", {"provider": None, "plugins": [[label, plugin.library, plugin.preloads]]}
    )
    events = child.events_named("devices") if child else []
    offered = sorted((name for event in events for name, _ in event["devices"]), key=len)
    return replace(plugin, providers=(offered[0] if offered else label,))


def resolve_names(snapshot: Snapshot, available: Callable[[], Sequence[str] | None]) -> Snapshot:
    """Spells the user's provider names as ORT does. ORT is asked only about unknown ones."""
    plugins = snapshot.runtime.plugins if snapshot.runtime else ()
    from_plugins = [name for plugin in plugins for name in plugin.providers]

    def spelt(name: str) -> str:
        if known := providers.find(name):
            if known.remote:
                raise InputError(f"{known.title} is a remote provider, which is never run")
            return known.name
        offered = available()
        for candidate in (*from_plugins, *(offered or ())):
            if providers.same(name, candidate):
                return candidate
        if offered is None and name.endswith(providers.SUFFIX) and not _guess(name):
            return name
        raise unknown_provider(name)

    request = snapshot.request
    options = {name and spelt(name): values for name, values in request.provider_options.items()}
    require = tuple(dict.fromkeys(map(spelt, request.require)))
    return replace(snapshot, request=replace(request, require=require, provider_options=options))


def unknown_provider(name: str) -> InputError:
    guess = _guess(name)
    names = ", ".join(p.prefix.lower() for p in providers.PROVIDERS if not p.remote)
    hint = f"Did you mean {guess}?" if guess else f"The known ones are {names}"
    return InputError(f"{name!r} is not an execution provider. {hint}")


def _guess(name: str) -> str | None:
    import difflib

    short = name.lower().partition("execution")[0]
    if short in ("gpu", "nvidia", "cudnn"):
        return "cuda"
    names = [spelling.lower() for p in providers.PROVIDERS for spelling in (p.prefix, p.title)]
    return next(iter(difflib.get_close_matches(short, names, 1, 0.7)), None)


def covered(snapshot: Snapshot, available: Sequence[str] = ()) -> list[str]:
    """The required providers and, unless the user named them, every other one in the build."""
    others: Sequence[str] = ()
    if not snapshot.request.require:
        others = (*(snapshot.runtime.provider_libraries if snapshot.runtime else ()), *available)
    names = dict.fromkeys((*snapshot.required, *others))
    return [name for name in names if not providers.describe(name).remote]
