"""What onnxruntime-web says. Source: its backend-impl.ts, wasm-factory.ts and wasm-core-impl.ts."""

from ortdoctor.diagnose.signatures.symptom import signature

_SERVE = (
    "Serve the ort-wasm*.wasm and .mjs files of the same onnxruntime-web release, and point "
    "ort.env.wasm.wasmPaths at their folder. Keep the package out of the bundler's optimiser."
)

WASM_NOT_FETCHED = signature(
    r"both async and sync fetching of the wasm failed|expected magic word 00 61 73 6d"
    r"|Incorrect response MIME type|failed to asynchronously prepare wasm"
    r"|dynamically imported module: .{0,200}ort-wasm|failed to match magic number"
    r"|Cannot find module '[^']{0,200}ort-wasm|cannot determine the script source URL",
    "onnxruntime-web cannot fetch its WebAssembly files",
    "library-missing",
    "",
    _SERVE,
)
NO_WEB_GPU = signature(
    r"Failed to get GPU adapter|is not supported in current environment",
    "this browser offers no WebGPU or WebNN device",
    "no-device",
    "",
    "Add 'wasm' to executionProviders, or use a browser that has WebGPU, on a secure origin.",
)
BACKEND_NOT_BUNDLED = signature(
    r"\] backend not found",
    "the ORT package that was imported has no such backend",
    "provider-not-in-build",
    "",
    "Import the entry point that has it, such as onnxruntime-web/webgpu, or onnxruntime-node.",
)
NO_SIMD = signature(
    r"WebAssembly SIMD is not supported in the current environment",
    "this browser has no WebAssembly SIMD",
    "cpu-unsupported",
    "",
    "Use a newer browser, or onnxruntime-web 1.18, the last with a build that needs no SIMD.",
)
WASM_MEMORY = signature(
    r"failed to allocate a buffer of size|could not allocate memory(?<=Memory\(\): could not "
    r"allocate memory)",
    "the model does not fit in WebAssembly's memory",
    "out-of-memory",
    "",
    "Use a smaller or quantised model, or keep its weights as external data.",
)
NO_BACKEND = signature(
    r"no available backend found",
    "no backend of onnxruntime-web could start",
    "library-missing no-device",
    "",
    _SERVE,
    vague=True,
)
WEBGL_LACKS_OPERATOR = signature(
    r"cannot resolve operator '(\w{1,60})' with opsets|int64 is not supported",
    "the WebGL backend lacks an operator or a type that the model uses",
    "model-node-fails",
    "",
    "Use the 'webgpu' or 'wasm' backend, which have far more operators.",
)
WEBGPU_KERNEL_FAILS = signature(
    r"\[WebGPU\] Kernel \"\[(\w{1,60})\]",
    "WebGPU's kernel for {0} fails",
    "model-node-fails",
    "",
    "Upgrade onnxruntime-web, or run this model with the 'wasm' backend.",
)
ONE_THREAD = signature(
    r"this will not work unless you enable crossOriginIsolated",
    "the page is not cross-origin isolated, so ORT runs on one thread",
    "option-overridden",
    "",
    "Send the headers Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: "
    "require-corp.",
    warning=True,
)
WASM_OF_OTHER_RELEASE = signature(
    r"LinkError: WebAssembly|is not a function|is not defined",
    "onnxruntime-web's script and its .wasm file do not fit each other",
    "library-mixed",
    "",
    _SERVE,
    only_with=r"ort-wasm|no available backend found",
)
WASM_FAILS = signature(
    r"failed to call OrtRun\(\)|RuntimeError: (?:Aborted\(|memory access out of bounds)"
    r"|An error occurred during model execution",
    "onnxruntime-web fails inside WebAssembly, and gives no reason",
    "model-node-fails out-of-memory input-mismatch",
    "",
    "Set ort.env.logLevel to 'verbose' and ort.env.debug to true, or run the model in Python, to "
    "get the reason. A smaller model or input helps if memory is short.",
    vague=True,
)
WEBGL_CANNOT_LOAD = signature(
    r"Model\.loadFromOnnxFormat",
    "the WebGL backend cannot load the model",
    "model-node-fails model-invalid",
    "",
    "Use the 'webgpu' or 'wasm' backend, which have far more operators.",
    vague=True,
)
IMPORT_IS_EMPTY = signature(
    r"of undefined \(reading '(?:InferenceSession|wasm)'\)"
    r"|Can't resolve 'onnxruntime-(?:web|common)|\"onnxruntime-web\" does not provide",
    "the import of ORT's JavaScript package gives nothing",
    "ort-not-installed",
    "",
    "Write import * as ort from 'onnxruntime-web', in code that runs in the browser and not on "
    "the server.",
)
