"""The key fact and the fix for each cause, from what the log tells."""

from __future__ import annotations

import re
from collections.abc import Callable

from ortdoctor.diagnose.logs import package_fixes
from ortdoctor.diagnose.logs.answer import Answer, Question
from ortdoctor.diagnose.logs.names import names_in
from ortdoctor.diagnose.logs.particulars import particulars_in
from ortdoctor.diagnose.logs.plain_fixes import PLAIN_FIXES
from ortdoctor.diagnose.logs.ranking import may_be_freed_name
from ortdoctor.diagnose.logs.stack import builds_of
from ortdoctor.facts.catalog import providers
from ortdoctor.facts.catalog.builds import GPU_PACKAGE, builds
from ortdoctor.facts.catalog.cuda import nvidia_library
from ortdoctor.facts.catalog.releases import release
from ortdoctor.facts.report import Fix
from ortdoctor.facts.snapshot.target import CPU

_SHIPPING_ORT = {
    "rust": "set ORT_DYLIB_PATH to the full path of ORT's library, or ship it beside the program",
    "go": "call SetSharedLibraryPath with the full path of ORT's library for this platform",
    "node": "ship all of node_modules/onnxruntime-node/bin with the application: mark the package "
    "as external in the bundler, and in Electron unpack it from the asar",
    "dotnet": "reference the NuGet package Microsoft.ML.OnnxRuntime in the application's own "
    "project, build for x64 or arm64 and not AnyCPU, and on Windows install the Visual C++ runtime",
    "java": "use ORT's jar for this platform; on Windows, use a recent JDK and Visual C++ runtime",
    "c++": "put the folder of ORT's library on LD_LIBRARY_PATH, or link with an RPATH; on Windows, "
    "copy the DLL beside the program",
    "android": "ship ORT's Android library in the APK, for the ABI of the device or the emulator",
}
_KERNELS_ELSEWHERE = {
    "ConvInteger": "quantise the weights as QUInt8, not QInt8, or leave Conv nodes unquantised",
    r"ai\.onnx\.contrib|com\.microsoft\.extensions": "register the library of "
    "onnxruntime-extensions with register_custom_ops_library",
}
# As ONNX and C++ name them, and as compilers mangle them.
_NUMPY_TYPES = {
    **dict.fromkeys(("float", "f"), "float32"),
    **dict.fromkeys(("double", "d"), "float64"),
    **dict.fromkeys(("int", "i"), "int32"),
    **dict.fromkeys(("__int64", "l", "x"), "int64"),
    **dict.fromkeys(("unsignedchar", "h"), "uint8"),
    "MLFloat16": "float16",
}
_TYPE = r"[^,]{0,80}?(?:tensor\((\w+)|(MLFloat16)|TypeI([a-z])E|Type<(\w+)>|\((null))"
_TENSORRT = "TensorrtExecutionProvider"


def answer_for(cause: str, question: Question) -> Answer:
    """The signature's own advice is for the cause that it lists first."""
    symptom = question.symptom
    answer = _BY_CAUSE.get(cause, lambda _: Answer())(question)
    fixes = list(answer.fixes)
    if symptom.advice and cause == symptom.causes[0]:
        fixes.append(Fix(symptom.advice if symptom.note else _as_clause(symptom.advice)))
    plain = PLAIN_FIXES.get(cause) or f"see `ortdoctor explain {cause}`"
    particulars = particulars_in(cause, question.words)
    key_facts = [*names_in(cause, question), *particulars.key_facts, *answer.key_facts]
    return Answer(key_facts, [*particulars.fixes, *(fixes or [Fix(plain)])])


def _as_clause(advice: str) -> str:
    """Other fixes are worded to follow "fix:"."""
    return re.sub(r"^[A-Z](?=[a-z]* )", lambda match: match[0].lower(), advice).removesuffix(".")


def _library(question: Question) -> Answer:
    symptom = question.symptom
    nvidia = next(filter(None, map(nvidia_library, symptom.about)), None)
    if nvidia and nvidia.family == "driver":
        return Answer()
    if (nvidia and nvidia.family == "tensorrt") or (not nvidia and question.provider == _TENSORRT):
        return _tensorrt(question, nvidia.major if nvidia else None)
    if "(neededby" in question.words and not nvidia:
        fact = "only musl's loader words it so, and ORT is built for glibc"
        return Answer([fact], [Fix("change from Alpine to a glibc image, such as Debian's")])
    if "zlibwapi.dll" in symptom.about:
        return Answer(["cuDNN 8 needs zlib"], [Fix("put zlibwapi.dll beside cuDNN, or on PATH")])
    if "cudnn_cnn_infer64_8.dll" in symptom.about and "Errorcode126" in question.words:
        fact = "this part of cuDNN 8 needs zlib, which does not come with it"
        zlib = Fix("put zlibwapi.dll beside cuDNN, or on PATH")
        return Answer([fact], [zlib, *package_fixes.cuda_libraries(question).fixes])
    if nvidia or symptom.provider == providers.CUDA:
        return package_fixes.cuda_libraries(question)
    if symptom.provider and (stack := providers.describe(symptom.provider).stack):
        return Answer(fixes=[Fix(f"install {stack}, and put its folder on the library path")])
    if re.search(r"LoadLibraryfailedwitherror126(?!.*(?<!cuda)\.dll)", question.words):
        facts, fixes = package_fixes.cuda_libraries(question)
        return Answer(["ORT says this of a provider's library, most often CUDA's", *facts], fixes)
    if absent := _node_platform(question):
        return Answer(absent, [Fix("pin an onnxruntime-node that has it, or use onnxruntime-web")])
    if symptom.advice or any("onnxruntime" not in name for name in symptom.about):
        return Answer()
    return _ort_itself(question)


def _ort_itself(question: Question) -> Answer:
    """ORT's own library is absent, or is there and lacks what it needs."""
    facts, symptom = question.facts, question.symptom
    fixes = []
    kind = "android" if facts.system == "android" else facts.binding
    if kind is None and facts.system == "linux":
        kind = "c++"
    if kind in _SHIPPING_ORT:
        fixes.append(Fix(_SHIPPING_ORT[kind]))
    if facts.packager == "PyInstaller":
        fixes.append(Fix("build again with PyInstaller's --collect-all onnxruntime"))
    if facts.system == "windows" or "Windows error" in symptom.summary:
        runtime = Fix("install the newest Visual C++ redistributable")
        # These bindings have found ORT's file by then.
        is_found = facts.binding in ("node", "python", "java")
        fixes.insert(0 if is_found else len(fixes), runtime)
        return Answer(["ORT's library needs the Visual C++ runtime"], fixes)
    return Answer(fixes=fixes)


def _tensorrt(question: Question, major: int | None) -> Answer:
    wheels = builds_of(question.facts, GPU_PACKAGE)
    major = major or next((each.tensorrt for each in wheels), None)
    title = f"TensorRT {major}" if major else "TensorRT"
    fixes = [
        Fix("if CUDA is enough, leave TensorrtExecutionProvider out of the providers"),
        Fix(f"install {title} with CUDA and cuDNN, and put their folders on the library path"),
    ]
    return Answer([f"this provider needs {title}, which does not come with ORT"], fixes)


def _node_platform(question: Question) -> list[str]:
    """Whether the package has a binding for the platform that Node looked for."""
    match = re.search(r"napi-v\d/(darwin|linux|win32)/(x64|arm64|\w+)/", question.words)
    if match is None:
        return []
    system = {"darwin": "macos", "win32": "windows"}.get(match[1], match[1])
    machine = {"x64": "x86-64", "arm64": "aarch64"}.get(match[2])
    every = builds("onnxruntime-node", "npm")
    having = [each.version for each in every if (each.system, each.machine) == (system, machine)]
    platform = f"{match[1]}/{match[2]}"
    if not having:
        return [f"onnxruntime-node has no binding for {platform}"]
    if release(having[0]) < release(every[0].version):
        return [f"the last onnxruntime-node with a binding for {platform} is {having[0]}"]
    return []


def _newer_library(question: Question) -> Answer:
    match = re.search(r"version\[(\d{1,3})\]|expectedversion>='1\.(\d{1,3})", question.words)
    match = match or re.search(r"GetVersionStringtoreturn'1\.(\d{1,3})", question.words)
    if match is None:
        return Answer()
    wanted = f"1.{match[1] or match[2]}"
    fix = f"use the library of ORT {wanted} or later, or an older binding"
    if question.facts.system == "windows" or question.facts.binding == "dotnet":
        fix += "; put it beside the program, since Windows has an older one in System32"
    if question.facts.binding == "rust":
        fix += "; ORT_DYLIB_PATH names the one that is loaded"
    return Answer([f"the caller was built for ORT {wanted}"], [Fix(fix)])


def _model_file(question: Question) -> Answer:
    summary, facts = question.symptom.summary, question.facts
    if "is not there" in summary and facts.packager == "PyInstaller":
        fix = Fix("build again with --add-data for the model, or --collect-data for its package")
        return Answer(["the path lies in a PyInstaller bundle, which lacks the model"], [fix])
    if "is not there" in summary:
        return Answer(
            fixes=[Fix("give the model's absolute path, and download it if it is absent")]
        )
    if "external data is missing" in summary:
        fix = Fix("download the external data again, and keep it beside the model under its name")
        if facts.binding == "web":
            fix = Fix(
                "pass the file in the session option externalData, since a browser has no disk"
            )
        return Answer(fixes=[fix])
    if re.search(r"Loadmodelfrom.{0,200}[\\/]failed", question.words):
        return Answer(["the path is a folder"], [Fix("give the path of the .onnx file in it")])
    if re.search(r"Loadmodelfrom\S{0,200}?[\\/][\w-]+failed:", question.words):
        fact = "the path does not end in .onnx, so it may be a folder"
        return Answer([fact], [Fix("give the path of the .onnx file itself")])
    return Answer()


def _inputs(question: Question) -> Answer:
    words = question.words
    if types := re.search(rf"Actual:{_TYPE}[^,]{{0,30}},expected:{_TYPE}", words):
        given, wanted = (_NUMPY_TYPES.get(name, name) for name in types.groups() if name)
        fix = f"convert that input to {wanted}"
        if package_fixes.is_python(question.facts):
            fix += f", as with .astype(numpy.{wanted})"
        return Answer([f"the program feeds {given}, and the model takes {wanted}"], [Fix(fix)])
    if sizes := re.search(r"(rank|dimensions)forinput.*?Got:(\d+)Expected:(\d+)", words):
        what = "axes" if sizes[1] == "rank" else "along one axis"
        fix = "give the input the shape that session.get_inputs() lists, or export the model with "
        fact = f"the input has {sizes[2]} {what}, and the model takes {sizes[3]}"
        return Answer([fact], [Fix(fix + "dynamic axes")])
    if may_be_freed_name(question.symptom, question.facts):
        fact = "a name that is empty or garbled has been freed"
        fix = "keep the result of GetInputNameAllocated alive, or copy it into a std::string"
        return Answer([fact], [Fix(fix), Fix(PLAIN_FIXES["input-mismatch"])])
    return Answer()


def _invalid_model(question: Question) -> Answer:
    if re.search(r"has(?:in|out)putsize\d+notinrange|Unrecognizedattribute", question.words):
        fact = "the node is written for another opset than the model declares, or than ORT knows"
        fix = "upgrade ORT, or export the model again; do not change its opset's number by hand"
        return Answer([fact], [Fix(fix)])
    if "ShapeInferenceError" in question.words:
        return Answer(["the shapes that the model declares contradict what its nodes compute"])
    if not re.search(r"TypeError:.*tensor\(float16\)", question.words):
        return Answer()
    fix = "convert it again with that operator in op_block_list, or export it in float16 directly"
    return Answer(["a conversion to float16 often leaves such types"], [Fix(fix)])


def _older_copy(question: Question) -> Answer:
    summary = question.symptom.summary
    if wanted := re.search(r"lacks VERS_([\d.]+)", summary):
        fact = f"the caller was linked to ORT {wanted[1]}, and another release was loaded first"
        return Answer([fact], [Fix(f"keep one copy of ORT, of release {wanted[1]}")])
    if "GLIBCXX" in summary or "CXXABI" in summary:
        fix = "upgrade libstdc++: under conda install libstdcxx-ng, and else use a newer system"
        return Answer(["the libstdc++ that was loaded is older than ORT needs"], [Fix(fix)])
    return Answer()


def _memory(question: Question) -> Answer:
    if not re.search(r"(?i)cuda|cublas|cudnn|dml", question.words):
        return Answer()
    fix = "free the GPU of other programs, use smaller inputs, and share one session"
    return Answer(["the memory in question is the GPU's"], [Fix(fix)])


def _node_fails(question: Question) -> Answer:
    if question.error and "InsertedPrecisionFreeCast" in (question.error.node or ""):
        fact = "ORT added this Cast, since the provider has no float16 kernel for the next node"
        return Answer([fact], [Fix("use the float32 model on the CPU, or run this one on a GPU")])
    if "no kernel for" in question.symptom.summary:
        for sign, fix in _KERNELS_ELSEWHERE.items():
            if re.search(sign, question.words):
                return Answer(fixes=[Fix(fix)])
    if question.provider in (None, CPU) or question.symptom.advice:
        return Answer()
    title = providers.title(question.provider or "")
    return Answer(
        fixes=[
            Fix(f"run this model with the CPU provider in place of {title}"),
            Fix(f"upgrade ORT, or export the model with fixed shapes, which {title} may need"),
        ]
    )


def _cpp_runtime(question: Question) -> Answer:
    if question.facts.binding != "java":
        return Answer()
    fix = Fix("use a recent JDK, or remove the msvcp140.dll in its bin folder")
    return Answer(["Java loads the JDK's own msvcp140.dll before ORT asks for one"], [fix])


def _crash(question: Question) -> Answer:
    if not re.search(r"(?i)C0000005|3221225477|1073741819|accessviolation", question.words):
        return Answer()
    fact = "on Windows, ORT is known to die so when it gets an old Visual C++ runtime"
    fixes = PLAIN_FIXES["msvc-runtime-too-old"], PLAIN_FIXES["unexplained-crash"]
    return Answer([fact], [Fix(each) for each in fixes])


_BY_CAUSE: dict[str, Callable[[Question], Answer]] = {
    "library-missing": _library,
    "library-wrong-major": _library,
    "driver-too-old": package_fixes.old_driver,
    "gpu-unsupported": package_fixes.other_gpu,
    "provider-not-in-build": package_fixes.other_build,
    "conflicting-packages": package_fixes.other_build,
    "ort-not-installed": package_fixes.any_ort,
    "numpy-mismatch": package_fixes.older_numpy,
    "model-too-new": package_fixes.newer_ort,
    "no-build-available": package_fixes.no_wheel,
    "api-version-mismatch": _newer_library,
    "model-unreadable": _model_file,
    "input-mismatch": _inputs,
    "library-shadowed": _older_copy,
    "model-invalid": _invalid_model,
    "out-of-memory": _memory,
    "model-node-fails": _node_fails,
    "msvc-runtime-too-old": _cpp_runtime,
    "unexplained-crash": _crash,
}
