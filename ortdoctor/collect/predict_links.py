"""Predicts what ORT loads for each provider, whichever way ORT itself got into the process."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping

from ortdoctor.facts.catalog import providers, releases
from ortdoctor.facts.catalog.cuda import SELDOM_OPENED, late_libraries, late_parts
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.target import Plugin, Runtime
from ortdoctor.system.files import Files
from ortdoctor.system.loader.base import Process

Options = Mapping[str, str] | None  # the provider's, which can turn a library off


def provider_libraries(files: Files, folder: str) -> dict[str, str]:
    """The libraries in a folder that belong to known providers, by provider."""
    known = ((providers.of_library(name), name) for name in files.listdir(folder))
    return {provider.name: os.path.join(folder, name) for provider, name in known if provider}


def link_providers(files: Files, process: Process, snapshot: Snapshot) -> Iterator[Closure]:
    """A closure for each provider that is probed. `process` already holds ORT."""
    runtime, system = snapshot.runtime, snapshot.target.platform.system
    assert runtime is not None
    plugins = {name: plugin for plugin in runtime.plugins for name in plugin.providers}
    for provider in dict.fromkeys((*runtime.provider_libraries, *plugins)):
        if snapshot.request.require and provider not in snapshot.request.require:
            continue
        options = snapshot.request.options_of(provider)
        if provider in plugins:
            yield link_plugin(files, process, runtime, system, provider, plugins[provider], options)
        else:
            yield link_provider(files, process, runtime, system, provider, options)


def link_provider(
    files: Files,
    process: Process,
    runtime: Runtime,
    system: str,
    provider: str,
    options: Options = None,
) -> Closure:
    twin, library = process.copy(), runtime.provider_libraries[provider]
    names = (providers.library_file("shared", system), os.path.basename(library))
    loads = [twin.open(_as_ort_asks(runtime, system, name), runtime.binary) for name in names]
    return _closure(files, twin, runtime, system, provider, library, loads, options)


def link_plugin(
    files: Files,
    process: Process,
    runtime: Runtime,
    system: str,
    provider: str,
    plugin: Plugin,
    options: Options = None,
) -> Closure:
    twin = process.copy()
    for path in plugin.preloads:
        twin.open(path, runtime.binary)
    loads = [twin.open(plugin.library, runtime.binary)]
    return _closure(files, twin, runtime, system, provider, plugin.library, loads, options)


def _closure(
    files: Files,
    process: Process,
    runtime: Runtime,
    system: str,
    provider: str,
    library: str,
    loads: list[Closure],
    options: Options,
) -> Closure:
    """Those loads, of which the provider's is the last, and what it opens in turn."""
    root = _opened(loads[-1])
    if root:
        late = late_libraries(provider, runtime.version, system, options)
        loads.extend(process.open(name, root) for name in late)
        loads.extend(_open_parts(files, process, tuple(loads)))
    return Closure(
        root=root or library,
        role="provider",
        provider=provider,
        links=tuple(link for load in loads for link in load.links),
        binaries={path: binary for load in loads for path, binary in load.binaries.items()},
    )


def _as_ort_asks(runtime: Runtime, system: str, name: str) -> str:
    if system == "linux" and releases.before(
        runtime.version, releases.FIRST_TO_OPEN_PROVIDERS_BY_PATH
    ):
        return name
    return runtime.binary.removesuffix(os.path.basename(runtime.binary)) + name


def _opened(load: Closure) -> str | None:
    chosen = load.links[0].chosen if load.links else None
    return chosen.path if chosen else None


def _open_parts(files: Files, process: Process, loads: Iterable[Closure]) -> Iterator[Closure]:
    """The parts that a library such as cuDNN opens by itself."""
    found = {link.name: link.chosen.path for load in loads for link in load.links if link.chosen}
    for name, path in found.items():
        if late_parts(name, ()):
            beside = files.listdir(os.path.dirname(path))
            for part in late_parts(name, beside):
                load = process.open(part, path)
                if _opened(load) or not (part in SELDOM_OPENED and part in beside):
                    yield load
