"""A native program, library or folder as a target. The program itself is never run."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from ortdoctor.collect import host, plugins, variables
from ortdoctor.collect.native import FINDS_THIS_ORT, TRY_RUN, machine
from ortdoctor.collect.native.contents import has_ort_name
from ortdoctor.collect.native.describe import folders_of, native_facts
from ortdoctor.collect.native.launchers import launchers_near
from ortdoctor.collect.native.preloads import Needs
from ortdoctor.collect.native.runtime import native_runtime
from ortdoctor.collect.native.start import Start, start
from ortdoctor.collect.native.subject import subject_of
from ortdoctor.collect.predict_links import link_plugin, link_provider, link_providers
from ortdoctor.collect.target import Launch
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.session_options import as_bool
from ortdoctor.facts.settings import Settings
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change
from ortdoctor.facts.snapshot.linking import Closure
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.shared_process import SharedProcess
from ortdoctor.facts.snapshot.target import Gap, Runtime, library_path_variable
from ortdoctor.support.deadline import Deadline
from ortdoctor.support.errors import InputError
from ortdoctor.support.paths import base_name, folder_of
from ortdoctor.support.words import listed
from ortdoctor.system.files import Files

_ISOLATED = ("-I", "-S")  # the target's PYTHON* variables are not meant for the probe's Python


class NativeTarget:
    def __init__(self, files: Files, path: str, settings: Settings) -> None:
        _refuse_python_options(settings)
        self.files = files
        self.environment = variables.target_environment(settings)
        self._settings = settings
        self._plugins = tuple(plugins.given_plugins(files, settings.plugins))
        self._subject = subject = subject_of(files, path, self.environment)
        entry = subject.entry or ("/bin/sh" if files.root else sys.executable)
        # An image has one platform, so an ORT for any other is of no use in it.
        native = machine.image_unlike(files, entry) if has_ort_name(entry) else None
        entry, self._is_misfit = native or entry, native is not None
        facts = host.target_facts(files, subject.kind, path, entry)
        self._facts = replace(facts, platform=machine.platform_of(files, entry, facts.platform))
        self._is_foreign = machine.is_for_another_linux(files, entry)
        self._lock = threading.Lock()  # probes start from several threads
        self._starts: dict[str, tuple[Start, Runtime | None]] = {}
        self._put_first(subject.library_folders)
        self._launcher_gaps = tuple(self._follow_launcher())
        self._python = None
        self._is_extension = "pybind11_state" in base_name(entry)
        if subject.entry and settings.request.scope != "static" and not self._is_extension:
            self._python = machine.probe_python(files, subject.entry, settings.probe_python)

    @property
    def archives(self) -> tuple[str, ...]:
        """The archives that hold ORT, where the target is a folder with no other copy."""
        return self._subject.archives

    def describe(self, deadline: Deadline) -> Snapshot:
        begun, runtime = self._start(NO_CHANGE)
        with self._lock:
            loads = [load for _, load in self._provider_loads(begun, runtime)]
        native = native_facts(self.files, self._subject, begun, loads, self.environment)
        return Snapshot(
            target=self._facts,
            request=self._settings.request,
            environment=variables.recorded(self.environment),
            runtime=runtime and plugins.with_plugins(runtime, self._plugins),
            native=native,
            gaps=(
                *self._subject.gaps,
                *self._launcher_gaps,
                *self._gaps(begun),
                *_may_meet(native.shared),
            ),
        )

    def link(self, snapshot: Snapshot, change: Change) -> tuple[Closure, ...] | None:
        begun, runtime = self._start(change)
        if self._subject.entry is None or self._is_misfit:
            return ()
        needs_glibc = "libc.so.6" in self.files.binary(self._subject.entry).needed
        if begun.process is None or (needs_glibc and self._facts.platform.libc == "musl"):
            return None
        closures = begun.closures
        if runtime:  # a change may have brought another one
            named = snapshot.runtime.plugins if snapshot.runtime else ()
            scene = replace(snapshot, runtime=replace(runtime, plugins=named))
            with self._lock:
                closures += tuple(link_providers(self.files, begun.process, scene))
        return tuple(map(machine.as_seen_from_afar, closures)) if self._is_foreign else closures

    def launch(self, change: Change) -> Launch | None:
        begun, runtime = self._start(change)
        library = begun.ort or begun.asked_for
        if self._python is None or library is None:
            return None
        with self._lock:
            needs = dict(self._needs(begun, runtime, library))
        system = self._facts.platform.system
        environment = variables.changed(self.environment, change, system)
        if folders := [folder for each in needs.values() for folder in each.folders]:
            name, separator = library_path_variable(system)
            environment[name] = separator.join(filter(None, (*folders, environment.get(name))))
        backend = {
            "module": "capi_backend",
            "library": library,
            "preload_libraries": change.preload_libraries,
            "needs": {k: {"preload": n.preload, "missing": n.missing} for k, n in needs.items()},
        }
        return Launch(self._python, environment, backend, _ISOLATED)

    def without_temporary_paths(self, snapshot: Snapshot) -> Snapshot:
        return snapshot

    def close(self) -> None:
        """Nothing was unpacked."""

    def _put_first(self, folders: Sequence[str]) -> None:
        change, system = Change(library_folders=tuple(folders)), self._facts.platform.system
        self.environment = variables.changed(self.environment, change, system)
        self._starts.clear()

    def _follow_launcher(self) -> Iterator[Gap]:
        """Sets the library path as the start script would, and says what is left in doubt."""
        entry, launcher = self._subject.entry, self._subject.launcher
        if entry is None:
            return
        variable = library_path_variable(self._facts.platform.system)[0]
        if self._subject.kind == "program" and self._missing():
            for near in islice(launchers_near(self.files, entry), 1):
                why = f"{base_name(entry)} was checked by itself; give the folder that holds both"
                yield Gap(f"the {variable} that {base_name(near.path)} sets", why)
        if launcher is None:
            return
        if launcher.starts(entry):
            self.environment = launcher.applied(self.environment)
            if launcher.is_understood:
                return
        assumed: list[str] = []
        while folder := self._folder_of_missing(but=assumed):
            assumed.append(folder)
            self._put_first([folder])
        why = "start the script under `ortdoctor run`, or give what it sets with --env"
        if launcher.has_crlf:
            why = "the script has Windows' line ends, which a shell misreads: save it with LF"
        if assumed:
            top = self._facts.path
            names = listed(os.path.relpath(f, os.path.dirname(top)) for f in assumed)
            why = f"{base_name(entry)} needs {names} on it, which was assumed; {why}"
        yield Gap(f"the {variable} that {base_name(launcher.path)} sets", why, bool(assumed))

    def _missing(self) -> set[str]:
        begun, runtime = self._start(NO_CHANGE)
        loads = (*begun.closures, *(load for _, load in self._provider_loads(begun, runtime)))
        return {link.name for load in loads for link in load.links if link.state == "missing"}

    def _folder_of_missing(self, but: Sequence[str]) -> str | None:
        missing, own = self._missing(), machine.kind_of(self.files, self._subject.entry or "")
        named = (path for path in self._subject.libraries if base_name(path) in missing)
        folders = (folder_of(path) for path in named if machine.kind_of(self.files, path) == own)
        return next((f for f in folders if f not in but and base_name(f) != "stubs"), None)

    def _start(self, change: Change) -> tuple[Start, Runtime | None]:
        files, entry, system = self.files, self._subject.entry, self._facts.platform.system
        if entry is None:
            return Start(None), None
        key = repr((change.environment, change.library_folders, change.preload_libraries))
        with self._lock:
            if key not in self._starts:
                environment = variables.changed(self.environment, change, system)
                shipped = self._subject.shipped(files)
                begun = start(files, entry, environment, shipped, change.preload_libraries)
                folders = folders_of(files, self._subject, begun)
                runtime = native_runtime(files, begun.ort, system, folders) if begun.ort else None
                self._starts[key] = begun, runtime
            return self._starts[key]

    def _needs(
        self, begun: Start, runtime: Runtime | None, library: str
    ) -> Iterator[tuple[str, Needs]]:
        if runtime is None:
            yield library, Needs(()).of_missing(library)
            return
        yield library, Needs(begun.closures).of_ort(library)
        for key, load in self._provider_loads(begun, runtime):
            yield key, Needs((*begun.closures, load)).of_provider(library)

    def _provider_loads(
        self, begun: Start, runtime: Runtime | None
    ) -> Iterator[tuple[str, Closure]]:
        """By provider, or for a plugin by path, since its provider may not be known yet."""
        if begun.process is None or runtime is None:
            return
        files, process, system = self.files, begun.process, self._facts.platform.system
        required = {providers.describe(name).name for name in self._settings.request.require}
        for name in runtime.provider_libraries:
            if name in required or not required:
                yield name, link_provider(files, process, runtime, system, name)
        for plugin in self._plugins:
            yield plugin.library, link_plugin(files, process, runtime, system, "", plugin)

    def _gaps(self, begun: Start) -> Iterator[Gap]:
        user = os.path.basename(begun.user or "")
        if self._is_foreign:
            why = "it is built for another machine; --root checks it within that machine's files"
            yield Gap("the system's libraries that it needs", why)
        if self._subject.kind == "library" and begun.route in ("linked", "opened"):
            why = "its RPATH and its libraries count too, so check that program if you can"
            yield Gap(f"the program that loads {os.path.basename(self._facts.path)}", why)
        if begun.route == "beside" and begun.user:
            why = f"it would not be found by its name alone, so {user} must open it by its path"
            yield Gap(f"that {user} {FINDS_THIS_ORT}", f"{why}; {TRY_RUN}")
        if begun.route == "static":
            why = f"it is linked into {user} statically, which no probe can load; {TRY_RUN}"
            yield Gap("ORT itself", why, required=True)
        elif begun.route is None and begun.user:
            why = f"{user} does not tell which ORT it opens; give that library, or the environment"
            why += " that a frozen Python program was built from"
            yield Gap("ORT itself", f"{why}; {TRY_RUN}", required=True)
        elif begun.route and self._is_extension and self._settings.request.scope != "static":
            why = "only Python can load an extension: install the wheel, and check that environment"
            yield Gap("that ORT runs", why, required=True)
        elif begun.route and self._python is None and self._settings.request.scope != "static":
            platform = self._facts.platform
            kind = " ".join(filter(None, (platform.system, platform.machine, platform.libc)))
            why = f"no Python here can load a library for {kind}, so the files were only read"
            hint = "--probe-python names one" if platform.system == host.HOST_SYSTEM else ""
            hints = "; ".join(filter(None, (why, hint, "--static asks for no more")))
            yield Gap("that ORT runs", hints, required=True)


def _may_meet(shared: SharedProcess | None) -> Iterator[Gap]:
    """Files alone do not show whether two copies of ORT end up in one process."""
    if shared is None:
        return
    may_be_refused = any(user.is_addon and user.missing_versions for user in shared.users)
    if may_be_refused or any(user.is_assumed for user in shared.api_sharers):
        why = f"only the running program shows that; {TRY_RUN}"
        yield Gap("that its copies of ORT never meet in one process", why, required=True)


def _refuse_python_options(settings: Settings) -> None:
    if settings.request.preload:
        raise InputError("--preload imports Python modules, and this target is not Python")
    if not as_bool(settings.request.options.get("enable_mem_reuse", "true")):
        raise InputError("--option enable_mem_reuse: ORT's C API has no such switch")
