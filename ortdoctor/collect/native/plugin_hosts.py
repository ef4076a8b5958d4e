"""Whether plugins reach their ORT when the programs in their folder open them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ortdoctor.collect.native import contents
from ortdoctor.collect.native.machine import is_program, kind_of
from ortdoctor.collect.native.start import start
from ortdoctor.facts.snapshot.linking import Closure, Link
from ortdoctor.system.files import Files
from ortdoctor.system.loader.base import Process
from ortdoctor.system.windows.loader.model import WindowsProcess

_MOST_HOSTS = 20


def plugins_at_risk(
    files: Files, binaries: Sequence[str], linkers: Sequence[str], environment: Mapping[str, str]
) -> tuple[list[str], list[str]]:
    """Those that no host leads to their ORT, and those for which it depends on how it asks."""
    plugins = [path for path in linkers if contents.is_plugin(path)]
    programs = (path for path in binaries if plugins and is_program(files, path))
    hosts = [path for path in programs if contents.loads_plugins(files, path)][:_MOST_HOSTS]
    processes = {host: start(files, host, environment).process for host in hosts}
    stranded: list[str] = []
    in_doubt: list[str] = []
    for plugin in plugins:
        own = {h: p for h, p in processes.items() if kind_of(files, h) == kind_of(files, plugin)}
        if not own:
            continue
        if all(_lacks_ort(plugin, process) for process in own.values()):
            stranded.append(plugin)
        elif all(_needs_own_folder(plugin, process) for process in own.values()):
            may_ask = any(contents.may_widen_search(files, host) for host in own)
            (in_doubt if may_ask else stranded).append(plugin)
    return stranded, in_doubt


def _lacks_ort(plugin: str, process: Process | None) -> bool:
    link = _ort_link(process.copy().open(plugin, process.program.root)) if process else None
    return link is not None and link.state == "missing"


def _needs_own_folder(plugin: str, process: Process | None) -> bool:
    """A plain LoadLibrary searches the program's folder, and not the plugin's."""
    if not isinstance(process, WindowsProcess):
        return False
    plain = _ort_link(process.copy().load(plugin, process.program.root))
    altered = _ort_link(process.copy().open(plugin, process.program.root))
    if plain is None or altered is None or altered.chosen is None:
        return False
    return plain.chosen is None or plain.chosen.path != altered.chosen.path


def _ort_link(closure: Closure) -> Link | None:
    return next((link for link in closure.links if contents.has_ort_name(link.name)), None)
