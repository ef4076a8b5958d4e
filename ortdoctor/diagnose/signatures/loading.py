"""What the loaders say. Windows translates its texts, so there only the numbers count."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ortdoctor.diagnose.signatures.scan import Hit, Hits
from ortdoctor.diagnose.signatures.symptom import CHECK_PROGRAM, Reader, Symptom, check_command
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.cuda import nvidia_library

CUBLAS_NOT_LOADED = r"Could not load library (libcublas(?:Lt)?\.so\.\d+|cublas(?:Lt)?64_\d+\.dll)"
_CLUES = {
    "not found": r": cannot open shared object file:(?! Permission)",
    "forbidden": r": cannot open shared object file: Permission",
    "cut": r": file too short|: cannot read file data|: invalid ELF header",
    "other class": r": wrong ELF class",
    "no version": r": version [`']([\w.]{1,40})' not found",
    "no symbol": r": undefined symbol: (?!Provider_GetHost|RegisterCustomOps|OrtGetApiBase)",
    "cuDNN part": r"Unable to load any of \{(libcudnn\w+\.so)|Could not locate (cudnn\w+\.dll)",
    "cuDNN part, numbered": r"Could not load library (cudnn\w+\.dll)\. Error code (\d+)",
    "not found on macOS": r"Library not loaded: [\w@./-]{0,200}(libonnxruntime[\w.]*?\.dylib)",
    "musl": r"Error loading shared library ld-linux[\w.-]*: No such file or directory",
    "Node on Windows": r"Error: The specified module could not be found\."
    r"\\\\\?\\[^']{0,240}onnxruntime_binding\.node",
    "cuBLAS for cuDNN": CUBLAS_NOT_LOADED,
    "DLL not found": r'which depends on "([\w.+-]{1,80})" which is missing',
    "Windows error": r"LoadLibrary failed with error (\d+)|\(Error (\d+):|\[WinError (\d+)\]"
    r"|\(os error (\d+)\)",
    "HRESULT": r"0x8007(007E|007F|00C1|045A)",
    "import": r"DLL load failed while importing onnxruntime_pybind11_state",
}
_NOT_FOUND = ("library-missing", "library-off-path")
_OLD_COPY = ("library-shadowed", "symbol-missing", "windows-too-old")
_UNDEFINED = ("library-shadowed", "library-mixed", "symbol-missing")
_INITIALISER = ("a DLL failed while it started", ("msvc-runtime-too-old", "library-unloadable"))
WINDOWS_ERRORS = {
    126: ("a DLL, or one that it needs, was not found", (*_NOT_FOUND, "library-wrong-major")),
    127: ("a DLL lacks a function that another imports", _OLD_COPY),
    193: ("a DLL is no valid image for this process", ("wrong-architecture", "files-damaged")),
    998: _INITIALISER,
    1114: _INITIALISER,
}
_UNNAMED = "a library"
_LIBRARY = re.compile(r"(?:lib|onnxruntime_pybind)[\w+.-]*\.so[.\d]*$")
_PROVIDER_FILE = re.compile(r"onnxruntime_providers_\w+\.(?:so|dll)", re.IGNORECASE)
_ABOUT_ORT = re.compile(r"onnxruntime|ExecutionProvider|Couldnotloadlibrarylibcudnn", re.IGNORECASE)
# TensorFlow's loader, or a traceback's frame in a package that ORT does not need.
_SOMEONE_ELSES = re.compile(
    r"dso_loader|Couldnotloaddynamiclibrary"
    r'|-packages[\\/](?!onnxruntime|numpy)[^"]{1,150}\.py",line'
)


def _about_ort(hits: list[Hit]) -> list[Hit]:
    """Other libraries in the same process complain in the same words."""
    return [
        hit
        for hit in hits
        if _ABOUT_ORT.search(_SOMEONE_ELSES.split(hit.before)[-1] + hit.text)
        or re.match(r'(\(requiredby|\(neededby|"|[^"]*"[^"]*")[^()]*onnxruntime', hit.after)
    ]


def _library_of(hit: Hit) -> str:
    """The file that the message follows."""
    match = _LIBRARY.search(hit.before)
    return re.sub(r"^library(?=lib)", "", match[0]) if match else _UNNAMED


def _provider_of(hit: Hit, library: str = "") -> str | None:
    files = _PROVIDER_FILE.findall(hit.before)[-1:] or _PROVIDER_FILE.findall(hit.after)
    if known := providers.of_library(files[0] if files else ""):
        return known.name
    return providers.CUDA if nvidia_library(library) else None


def _symptom(hit: Hit, summary: str, causes: tuple[str, ...], library: str = "") -> Symptom:
    provider = _provider_of(hit, library)
    command = CHECK_PROGRAM if "whileloadingshared" in hit.before else check_command(provider)
    file = library or _library_of(hit)
    about = () if file == _UNNAMED else (file,)
    return Symptom(summary, causes, (hit,), provider, command, about=about)


def _not_found(hit: Hit, library: str) -> Symptom:
    nvidia = nvidia_library(library)
    causes: tuple[str, ...] = _NOT_FOUND
    if providers.library_stem(library):
        causes = ("provider-files-misplaced", "provider-not-in-build")
        if "whileloadingshared" in hit.before:
            causes = ("provider-linked-directly",)
    elif nvidia and nvidia.family == "driver":
        causes = ("driver-missing", "library-off-path")
    elif nvidia and nvidia.major:
        causes = (*_NOT_FOUND, "library-wrong-major")
    part_of = f" ({nvidia.title}{f' {nvidia.major}' if nvidia.major else ''})" if nvidia else ""
    return _symptom(hit, f"the loader does not find {library}{part_of}", causes, library)


def _posix(hits: Hits) -> Iterator[Symptom]:
    for hit in _about_ort(hits["not found"]):
        yield _not_found(hit, _library_of(hit))
    for clue, problem, causes in (
        ("forbidden", "may not be read", ("file-unreadable",)),
        ("cut", "is no whole library", ("files-damaged",)),
        ("other class", "is of the other bitness", ("wrong-architecture",)),
        ("no symbol", "needs a symbol that nothing defines", _UNDEFINED),
    ):
        for hit in _about_ort(hits[clue]):
            yield _symptom(hit, f"{_library_of(hit)} {problem}", causes)
    for hit in _about_ort(hits["no version"]):
        if nvidia_library(hit.groups[0]):  # NVIDIA's one version is the library's own name
            summary = f"what was loaded as {hit.groups[0]} is of another major"
            yield _symptom(hit, summary, ("library-wrong-major",), hit.groups[0])
            continue
        summary = f"the {_library_of(hit)} that was loaded lacks {hit.groups[0]}"
        yield _symptom(hit, summary, ("library-shadowed", "symbol-version-missing"))
    for hit in _about_ort(hits["musl"]):
        yield _symptom(
            hit, "ORT was built for glibc, and this system has musl", ("wrong-architecture",)
        )
    for hit in (*hits["cuDNN part"], *hits["cuBLAS for cuDNN"], *hits["not found on macOS"]):
        yield _not_found(hit, hit.groups[0])


def _windows(hits: Hits) -> Iterator[Symptom]:
    named = _about_ort(hits["DLL not found"])
    for hit in named:
        yield _not_found(hit, hit.groups[0])
    numbered = [(hit, int(hit.groups[0][:9])) for hit in hits["Windows error"]]
    numbered += [(hit, int(hit.groups[0], 16)) for hit in hits["HRESULT"]]
    for hit, number in numbered:
        is_ours = _ABOUT_ORT.search(hit.before + hit.after)
        if number in WINDOWS_ERRORS and is_ours and not (named and number == 126):
            summary, causes = WINDOWS_ERRORS[number]
            yield _symptom(hit, f"{summary} (Windows error {number})", causes)
    for hit in hits["cuDNN part, numbered"]:
        part, number = hit.groups[0], int(hit.groups[1][:9])
        if number in WINDOWS_ERRORS:
            summary, causes = WINDOWS_ERRORS[number]
            yield _symptom(hit, f"cuDNN cannot load {part}: {summary}", causes, part)
    for hit in hits["Node on Windows"]:
        summary = "a DLL that ORT's binding needs, often the C++ runtime, was not found"
        yield Symptom(summary, ("library-missing",), (hit,), command=CHECK_PROGRAM)
    for hit in hits["import"]:  # Python gives no number here
        causes = ("msvc-runtime-too-old", "library-missing", "windows-too-old", "files-damaged")
        yield _symptom(hit, "Windows cannot load ORT's extension module", causes)


READER = Reader(_CLUES, lambda hits: (*_posix(hits), *_windows(hits)))
