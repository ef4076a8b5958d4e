"""Plugin providers. Their Python modules are never imported: one writes to its own folder."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ortdoctor.facts.catalog import providers
from ortdoctor.facts.snapshot.python import Distribution
from ortdoctor.facts.snapshot.target import Plugin, Runtime
from ortdoctor.support.errors import InputError
from ortdoctor.system.files import Files


def is_plugin_distribution(name: str) -> bool:
    known = providers.of_distribution(name)
    return name.startswith("onnxruntime-ep-") or bool(known and name in known.plugin_distributions)


def installed_plugins(files: Files, packages: Iterable[Distribution]) -> Iterator[Plugin]:
    for package in packages:
        if not is_plugin_distribution(package.name):
            continue
        known = providers.of_distribution(package.name)
        module = package.name.replace("-", "_").removesuffix("_cu12").removesuffix("_cu13")
        folder = os.path.join(package.location, module)
        for name in files.listdir(folder):
            if providers.library_stem(name) not in (None, "shared"):
                library = os.path.join(folder, name)
                names = (known.name,) if known else ()
                yield Plugin(library, names, package.name, _bundled_without_links(files, library))


def _bundled_without_links(files: Files, library: str) -> tuple[str, ...]:
    """A wheel holds no links, so TensorRT RTX's module loads its libfoo.so.1.2.3 by itself."""
    folder, beside = os.path.dirname(library), files.listdir(os.path.dirname(library))
    unlinked = (name for name in files.binary(library).needed if name not in beside)
    # It does not do so for the CUDA runtime that it carries.
    wanted = (name + "." for name in unlinked if "cudart" not in name)
    return tuple(
        os.path.join(folder, file) for name in wanted for file in beside if file.startswith(name)
    )


def given_plugins(files: Files, libraries: Iterable[str]) -> Iterator[Plugin]:
    for library in libraries:
        if not files.is_file(library):
            raise InputError(f"--plugin {library} is not a file")
        yield Plugin(library if files.root else os.path.abspath(library))


def with_plugins(runtime: Runtime, plugins: Iterable[Plugin]) -> Runtime:
    """Whoever installs or names a plugin wants its provider."""
    plugins = tuple(plugins)
    wanted = (name for plugin in plugins for name in plugin.providers)
    return replace(
        runtime, plugins=plugins, purpose=tuple(dict.fromkeys((*runtime.purpose, *wanted)))
    )
