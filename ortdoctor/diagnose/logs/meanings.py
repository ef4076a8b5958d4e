"""What the innermost message of an error means, by the kind of words that it uses.

These words are too common to search a log for. They are read only in a message that ORT raised,
and that no signature knows.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from ortdoctor.diagnose.signatures.scan import Hit
from ortdoctor.diagnose.signatures.symptom import CHECK, CHECK_MODEL, RUN, Symptom


class Meaning(NamedTuple):
    words: str  # spaces and case are ignored, since lines may be wrapped anywhere
    summary: str
    causes: str
    command: str = RUN
    advice: str = ""
    provider: str | None = None

    def fits(self, text: str) -> bool:
        return bool(re.search(self.words.replace(" ", ""), text.replace(" ", ""), re.IGNORECASE))

    def symptom(self, hit: Hit, provider: str | None = None) -> Symptom:
        causes = tuple(self.causes.split())
        provider = self.provider or provider
        return Symptom(self.summary, causes, (hit,), provider, self.command, self.advice)


_ABSENT = r"(?:not found|not exist|n't exist|no such|not find|unable to find|not available)"
_REFUSED = r"(?:invalid|unknown|unrecogni[sz]ed|unsupported|not supported|wrong|not a valid)"
_FILE = r"(?:(?<!pro)file|path|directory)"
_MEMORY = Meaning(
    r"(?:failed|unable|not) (?:to )?allocate|allocation fail|(?:not enough|insufficient) memory",
    "memory ran out",
    "out-of-memory",
)
_IN_A_NODE = (
    _MEMORY,
    Meaning(
        r"Integer overflow",
        "a tensor is too large to count, or the arena has grown past all memory",
        "out-of-memory model-node-fails input-mismatch",
    ),
    Meaning(
        rf"type.{{0,60}}(?:not supported|not implemented)|{_REFUSED}.{{0,30}}type",
        "the kernel does not take the type of its input",
        "model-node-fails input-mismatch",
        CHECK_MODEL,
        "Export that node in float32, or upgrade ORT.",
    ),
    Meaning(
        r"shape|dimension|dims|rank|axis|broadcast|sequence.?length|batch.?size|size mismatch",
        "a node gets tensors whose shapes do not fit it",
        "model-node-fails input-mismatch",
        RUN,
        "Feed the shapes that the model was exported with. If other sizes must work, export it "
        "again with those axes dynamic.",
    ),
)
_ELSEWHERE = (
    _MEMORY,
    Meaning(
        r"module 'onnxruntime[\w.]*' has no attribute",
        "ORT's Python files are of different releases",
        "conflicting-packages files-damaged",
        CHECK,
    ),
    Meaning(
        r"' has no attribute '|cannot import name|unexpected keyword argument",
        "ORT's Python code meets a package of another release than it was written for",
        "dependency-mismatch conflicting-packages model-invalid",
    ),
    Meaning(
        r"(?:not|isn't) (?:supported|enabled|available|included) in (?:this|a minimal) build",
        "this build of ORT leaves out something that the program or the model needs",
        "provider-not-in-build model-node-fails",
        RUN,
        "Use a full build of ORT that has it, not a minimal or mobile one.",
    ),
    Meaning(
        r"provider.{0,30}(?:not|isn't) (?:supported|available|enabled)",
        "the ORT that was loaded does not have that provider",
        "provider-not-in-build conflicting-packages library-shadowed",
        CHECK,
    ),
    Meaning(
        r"arena shrink list",
        "a run option shrinks the memory of a device that the session does not use",
        "option-causes-failure silent-fallback",
        RUN,
        "See that the session has the GPU provider, or take the device out of "
        "memory.enable_memory_arena_shrinkage.",
    ),
    Meaning(
        r"RegisterCustomOps|custom.?ops?.?library",
        "ORT cannot load a library of custom operators",
        "custom-ops-unloadable library-missing",
    ),
    Meaning(
        r"(?:failed|unable) to load.{0,30}library|dlopen|library.{0,80}" + _ABSENT,
        "ORT cannot load a library",
        "library-missing library-off-path provider-files-misplaced",
    ),
    Meaning(
        r"permission denied|access is denied|read-only file system|operation not permitted",
        "the system refuses ORT a file",
        "file-unreadable",
        RUN,
        "Let this user read the model, and write to any folder that an option names for a cache "
        "or an output.",
    ),
    Meaning(
        r"external.?(?:data|initializer)",
        "ORT cannot read the model's external data",
        "model-unreadable",
        CHECK_MODEL,
        "Keep the whole data file beside the model under its own name, as a file and not a link, "
        "and open the model by its path.",
    ),
    Meaning(
        rf"{_FILE}.{{0,150}}{_ABSENT}|{_ABSENT}.{{0,12}}{_FILE}"
        r"|(?:failed to|cannot|could not|unable to) open",
        "a file that ORT needs is not there",
        "model-unreadable",
    ),
    Meaning(
        rf"(?:device|adapter|[GN]PU).{{0,30}}{_ABSENT}"
        r"|no (?:suitable|supported)?(?:device|adapter)",
        "the provider does not find its device",
        "no-device devices-hidden",
    ),
    Meaning(
        rf"{_REFUSED}.{{0,40}}(?:option|config)|(?:option|config).{{0,60}}(?:{_REFUSED}|must|"
        r"should|cannot)|value for the key|exists already|can be used with only",
        "ORT refuses an option",
        "option-causes-failure",
        RUN,
        "Correct or remove the option that the message names. Names and values differ between "
        "releases.",
    ),
    Meaning(
        r"session (?:was not|has not been|has already been) initialized|before the session is"
        r"|already (?:been )?(?:registered|released|disposed)",
        "the program calls ORT in the wrong order, or twice",
        "crash-in-application option-causes-failure",
        RUN,
        "Register each provider and library once, before the session is created, and check that "
        "creating it succeeded.",
    ),
    Meaning(
        r"(?:CUDA|HIP) error executing \w{3,4}(?:Memcpy|StreamSynchronize|DeviceSynchronize)",
        "the GPU reports the fault of an earlier kernel, and the log does not show which",
        "model-node-fails out-of-memory",
        RUN,
        "Try a smaller batch. With CUDA_LAUNCH_BLOCKING=1, CUDA's error names its node.",
    ),
    Meaning(
        r"CUDNN error executing cudnnFind",
        "cuDNN finds no way to run a convolution, most often for lack of memory",
        "out-of-memory library-mixed gpu-unsupported",
        RUN,
        "Use a smaller batch, or set cudnn_conv_algo_search to HEURISTIC.",
    ),
    Meaning(
        r"failed to (?:save|write|flush|create director)|failed writing|for writing|exist already",
        "ORT cannot write a file that an option asks for",
        "option-causes-failure file-unreadable",
        RUN,
        "Point the optimised model, the cache or the profile at a folder that this user may "
        "write, and remove the file of an earlier run.",
    ),
    Meaning(
        r"could not (?:be )?parse|ORT format model|missing model IR version|unexpected end",
        "the file is not a whole model",
        "model-unreadable model-too-new",
        CHECK_MODEL,
    ),
    Meaning(
        r"opset.{0,60}(?:not|un)(?:being)?support|(?:not|un)support.{0,60}opset",
        "this ORT does not support the model's opset",
        "model-too-new model-invalid",
        CHECK_MODEL,
    ),
    Meaning(
        r"invalid model|model is invalid|duplicate|cycle|acyclic|topological|single static assign"
        r"|merging shape info|type mismatch|Type Error:|attribute|initializer"
        r"|subgraph(?!Collection)|NodeArg|Node \(.{0,100}\) (?:Op|has)",
        "ORT finds the graph invalid",
        "model-invalid model-optimizer-fails model-too-new",
        CHECK_MODEL,
    ),
    Meaning(
        r"(?:size|integer) overflow|shape is too large|Size\(\) must >=0|any negative value",
        "a tensor's shape is negative or too large",
        "input-mismatch out-of-memory",
        RUN,
        "Check the shapes that you feed. A dynamic axis is listed as -1, and needs a real size.",
    ),
    Meaning(
        r"(?:received|got|not be) null|model was not loaded|session not initialized",
        "ORT is given a null pointer, or an object that was never created",
        "null-object crash-in-application",
    ),
)


def meaning_of(message: str, *, in_node: bool) -> Meaning | None:
    return next((x for x in (_IN_A_NODE if in_node else _ELSEWHERE) if x.fits(message)), None)
