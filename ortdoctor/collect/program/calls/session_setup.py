"""What a program puts into its OrtSessionOptions: settings, and the providers that it appends."""

from __future__ import annotations

import re
from copy import deepcopy
from dataclasses import dataclass, field

from ortdoctor.collect.program.calls.call import Call
from ortdoctor.collect.program.calls.functions import APPEND
from ortdoctor.facts.catalog import providers
from ortdoctor.support.secret_names import may_name_a_secret, words_of

# For each setter: the name that --option has for it, its default, and the words for its values.
_SETTERS: dict[str, tuple[str, int, dict[int, str]]] = {
    "SetSessionExecutionMode": ("execution_mode", 0, {1: "parallel"}),
    "SetSessionGraphOptimizationLevel": (
        "graph_optimization_level",
        99,
        {0: "disable_all", 1: "basic", 2: "extended", 3: "layout"},
    ),
    "SetIntraOpNumThreads": ("intra_op_num_threads", 0, {}),
    "SetInterOpNumThreads": ("inter_op_num_threads", 0, {}),
}
_SWITCHES = {"MemPattern": "enable_mem_pattern", "CpuMemArena": "enable_cpu_mem_arena"}
_PROVIDER_IN_NAME = re.compile(rf"{APPEND}_(\w+?)(?:_V2)?$|(?:Create|Update)(\w+)ProviderOptions")
# The structs of these begin with the number of the device.
_HAS_DEVICE_ID = ("CUDA", "Tensorrt", "ROCM", "MIGraphX", "CANN")


@dataclass
class Setup:
    options: dict[str, str] = field(default_factory=dict)
    appended: dict[str, dict[str, str]] = field(default_factory=dict)  # with their own options
    refused: dict[str, str] = field(default_factory=dict)  # with ORT's error
    is_complete: bool = True  # or else it has providers whose names were not seen


class Setups:
    def __init__(self) -> None:
        self._by_address: dict[int, Setup] = {}
        self._device_names: dict[int, str] = {}
        # A program that is refused a provider often starts again, with new options.
        self._unclaimed: dict[str, str] = {}

    def returned(self, call: Call, result: int, error: str | None) -> None:
        name = call.function
        if name == "EpDevice_EpName":
            self._device_names[call["device"]] = call.text(result)
        elif name in ("CreateSessionOptions", "CloneSessionOptions") and not error:
            source = self._by_address.get(call["options"]) if call.has("options") else None
            self._by_address[call.pointer(call["result"])] = deepcopy(source) or Setup()
        elif provider := self.provider_of(call):
            self._note_provider(call, provider, error)
        elif call.has("options") and not error and (setup := self._by_address.get(call["options"])):
            _note_setting(setup, call)

    def for_forked_child(self) -> Setups:
        return deepcopy(self)

    def releasing(self, address: int) -> None:
        self._by_address.pop(address, None)

    def for_new_session(self, address: int) -> Setup:
        setup = self._by_address.get(address) or Setup(is_complete=address == 0)
        refused = {**self._unclaimed, **setup.refused}
        self._unclaimed = {}
        refused = {name: error for name, error in refused.items() if name not in setup.appended}
        return Setup(dict(setup.options), dict(setup.appended), refused, setup.is_complete)

    def provider_of(self, call: Call) -> str | None:
        """The provider that the call appends or prepares."""
        if call.function == APPEND:
            name = call.text(call["name"])
        elif call.has("devices"):
            name = self._device_names.get(call.pointer(call["devices"]), "")
        else:
            found = _PROVIDER_IN_NAME.search(call.function)
            name = (found[1] or found[2]) if found else ""
        return providers.describe(name).name if name else None

    def _note_provider(self, call: Call, provider: str, error: str | None) -> None:
        setup = self._by_address.get(call["options"]) if call.has("options") else None
        if error:
            self._unclaimed[provider] = error
            if setup:
                setup.refused[provider] = error
        elif setup:
            self._unclaimed.pop(provider, None)
            setup.appended[provider] = _provider_options(call, provider)


def _note_setting(setup: Setup, call: Call) -> None:
    name = call.function
    if name in _SETTERS:
        key, default, words = _SETTERS[name]
        number = call.integer("setting")
        setup.options.pop(key, None)
        if number != default:
            setup.options[key] = words.get(number, str(number))
    elif name.removeprefix("Disable") in _SWITCHES:
        setup.options[_SWITCHES[name.removeprefix("Disable")]] = "false"
    elif name.removeprefix("Enable") in _SWITCHES:
        setup.options.pop(_SWITCHES[name.removeprefix("Enable")], None)
    elif name == "AddSessionConfigEntry":
        setup.options.update(_without_secrets({call.text(call["key"]): call.text(call["text"])}))
    elif call.has("devices") or name.startswith("SessionOptionsSetEpSelectionPolicy"):
        setup.is_complete = False


def _provider_options(call: Call, provider: str) -> dict[str, str]:
    if call.has("keys"):
        keys, values = (call.texts(call[each], call["count"]) for each in ("keys", "values"))
        return _without_secrets(dict(zip(keys, values, strict=False)))
    if providers.describe(provider).prefix not in _HAS_DEVICE_ID:
        return {}
    if call.has("struct"):
        device = next(iter(call.numbers(call["struct"], 1, 4)), 0)
    else:
        device = call.integer("device_id")
    return {"device_id": str(device)} if device else {}


def _without_secrets(options: dict[str, str]) -> dict[str, str]:
    """A URI may have a password in it."""
    return {
        key: value
        for key, value in options.items()
        if not (may_name_a_secret(key) or "uri" in words_of(key))
    }
