"""Runs the provider probe."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from ortdoctor.collect.gpu.jit_cache import with_cache
from ortdoctor.collect.inspection import Inspection
from ortdoctor.facts.catalog.cuda import NVIDIA_PROVIDERS
from ortdoctor.facts.catalog.session_options import parsed
from ortdoctor.facts.snapshot.change import NO_CHANGE, Change, changed_request
from ortdoctor.facts.snapshot.target import Plugin

if TYPE_CHECKING:  # too slow to import before the first probe starts
    from ortdoctor.facts.snapshot.runs import ProviderRun


def probe_request(
    inspection: Inspection, provider: str, plugins: Sequence[Plugin], change: Change
) -> dict[str, Any]:
    """What `probes.provider.prepare` needs. A child registers only its own provider's plugin."""
    request = changed_request(inspection.settings.request, provider, change)
    own = [plugin for plugin in plugins if provider in plugin.providers][-1:]
    return {
        "provider": provider,
        "options": parsed(request.options),
        "provider_options": request.options_of(provider),
        "plugins": [[provider, plugin.library, plugin.preloads] for plugin in own],
    }


def run_provider(
    inspection: Inspection, provider: str, plugins: Sequence[Plugin], change: Change = NO_CHANGE
) -> ProviderRun | None:
    request = probe_request(inspection, provider, plugins, change)
    if provider in NVIDIA_PROVIDERS:
        change = with_cache(change, inspection.target.environment)
    with inspection.nvidia_gpu if provider in NVIDIA_PROVIDERS else nullcontext():
        child = inspection.start("provider", request, change)
    from ortdoctor.collect.provider_events import read_run, unless_starved

    return unless_starved(read_run(provider, child)) if child else None
