"""Providers that load and then find no device, other than NVIDIA's and DirectML."""

from __future__ import annotations

from collections.abc import Iterator

from ortdoctor.diagnose.rules.base import Code, Layer, rule
from ortdoctor.diagnose.rules.common.culprits import ort_itself
from ortdoctor.diagnose.rules.common.installer import install_fix, replace_ort_fix
from ortdoctor.diagnose.rules.common.queries import said
from ortdoctor.diagnose.rules.gpu.devices import NO_DEVICE
from ortdoctor.diagnose.rules.libraries.missing import LIBRARY_MISSING
from ortdoctor.diagnose.signatures.runtime import NO_OPENVINO_DEVICE, PLUGIN_NEEDS_NEWER
from ortdoctor.facts.catalog import providers, releases
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.quotes import quoted
from ortdoctor.facts.report import Finding, Fix
from ortdoctor.facts.snapshot.root import Snapshot
from ortdoctor.facts.snapshot.runs import ProviderRun
from ortdoctor.support.paths import base_name

PLUGIN_UNSUPPORTED = Code(
    "plugin-unsupported",
    Layer.PACKAGE,
    "this ORT is too old for a plugin provider",
    """
    A plugin is registered through an API that ORT's Python package has from 1.23. Each plugin also
    has a lowest ORT of its own, which its package does not always declare.
    """,
    at_fault="image",
)

_TOO_OLD_FOR_PLUGIN = rf"API version \[\d+\] is not available|{PLUGIN_NEEDS_NEWER.pattern}"


@rule()
def no_other_device(snapshot: Snapshot) -> Iterator[Finding]:
    for run in snapshot.runs:
        provider = providers.describe(run.provider)
        if run.status not in ("fallback", "error") or run.provider in NVIDIA_PROVIDERS:
            continue
        if provider.opens and _failed_to_open(run, provider.opens[0]):
            library, package = provider.opens
            yield LIBRARY_MISSING.finding(
                f"the {provider.title} provider needs {library}, which is not installed",
                confidence="observed",
                about=[library],
                provider=run.provider,
                evidence=quoted(run, library),
                fixes=[Fix(f"install it: {package}. It also needs {provider.device}")],
            )
            continue
        complains = provider.no_device_text and said(run, provider.no_device_text)
        if complains or (run.devices == () and not run.raised):
            yield NO_DEVICE.finding(
                f"{provider.title} loads, and finds no device that it can use",
                confidence="observed",
                provider=run.provider,
                evidence=quoted(run, f"{provider.no_device_text}|^Warning: Vulkan", most=2)
                if complains
                else ["the plugin was registered, and offered ORT no device"],
                fixes=_device_fixes(snapshot, provider),
            )


@rule()
def chosen_device_absent(snapshot: Snapshot) -> Iterator[Finding]:
    """An image that is built for OpenVINO's GPU or NPU is checked where there is none."""
    for run in snapshot.runs if snapshot.request.ignores_host else ():
        if run.status == "fallback" and said(run, NO_OPENVINO_DEVICE.pattern):
            yield NO_DEVICE.finding(
                f"{providers.title(run.provider)} does not find the device that was asked for",
                confidence="observed",
                provider=run.provider,
                evidence=quoted(run, NO_OPENVINO_DEVICE.pattern),
                fixes=[Fix("check again where that device and its driver are")],
            )


@rule()
def plugin_unsupported(snapshot: Snapshot) -> Iterator[Finding]:
    runtime, version = snapshot.runtime, snapshot.ort_version
    if runtime is None:
        return
    no_api = snapshot.python and releases.before(version, releases.FIRST_WITH_PYTHON_PLUGINS)
    for plugin in runtime.plugins:
        for name in plugin.providers:
            run = snapshot.run_of(name)
            shown = plugin.distribution or base_name(plugin.library)
            if no_api or (run and run.failed and said(run, _TOO_OLD_FOR_PLUGIN)):
                least = f">{version}"
                if releases.release(version) < releases.ORT_FOR_PLUGINS:
                    least = f">={releases.dotted(releases.ORT_FOR_PLUGINS)}"
                newer = [f"{runtime.package or 'onnxruntime'}{least}"]
                yield PLUGIN_UNSUPPORTED.finding(
                    f"ORT {version} is too old for {shown}",
                    confidence="observed" if run else "suspected",
                    about=[*ort_itself(snapshot), plugin.distribution or plugin.library],
                    provider=name,
                    evidence=quoted(run, _TOO_OLD_FOR_PLUGIN),
                    fixes=[install_fix(snapshot, "upgrade ORT", newer)],
                )


def _failed_to_open(run: ProviderRun, library: str) -> bool:
    return said(run, f"{library}: cannot open shared object file: No such file")


def _device_fixes(snapshot: Snapshot, provider: providers.Provider) -> Iterator[Fix]:
    yield Fix(f"run it where there is {provider.device or 'a device that it supports'}")
    plugins = snapshot.runtime.plugins if snapshot.runtime else ()
    installed = [p.distribution for p in plugins if p.distribution and provider.name in p.providers]
    if installed and provider.library == "openvino":
        yield replace_ort_fix(
            snapshot,
            f"use {provider.distributions[0]}, which runs on other makers' x86 processors too",
            provider.distributions[0],
            also_remove=installed,
        )
