"""What native programs and ORT's other language bindings say when they cannot load it."""

from ortdoctor.diagnose.signatures.symptom import (
    CHECK_PROGRAM,
    RUN,
    signature,
)

NODE_RELOADED = signature(
    r"Module did not self-register: '[^']{0,250}onnxruntime_binding\.node",
    "Node cannot load ORT's binding a second time",
    "node-binding-reloaded",
    RUN,
    "Upgrade onnxruntime-node, or require it in the main thread before any worker starts.",
)
NODE_BINDING_ABSENT = signature(
    r"Cannot find module '[^']{0,200}onnxruntime_binding\.node"
    r'|Could not dynamically require "[^"]{0,200}onnxruntime_binding\.node',
    "Node does not find ORT's binding",
    "library-missing wrong-architecture",
    CHECK_PROGRAM,
    "A bundler leaves it behind unless onnxruntime-node is marked as external.",
)
JAVA_FINDS_NONE = signature(
    r"no onnxruntime(?:4j_jni)? in java\.library\.path",
    "the jar has no ORT for this platform, and Java finds none",
    "wrong-architecture library-missing",
    CHECK_PROGRAM,
)
DOTNET_CANNOT_LOAD = signature(
    r"Unable to load (?:shared library|DLL) 'onnxruntime",
    ".NET cannot load ORT",
    "library-missing wrong-architecture msvc-runtime-too-old symbol-version-missing",
    CHECK_PROGRAM,
    vague=True,
)
NO_ENTRY_POINT = signature(
    r"undefined symbol: OrtGetApiBase|function 'OrtGetApiBase' not found"
    r"|expected `OrtGetApiBase` to be present",
    "what was loaded as ORT lacks its entry point",
    "files-damaged library-missing",
    CHECK_PROGRAM,
)
PROVIDER_LOADED_DIRECTLY = signature(
    r"undefined symbol: Provider_GetHost",
    "a provider library was loaded by something other than ORT",
    "provider-linked-directly",
)
API_TOO_OLD = signature(
    r"The requested API version \[\d+\] is not available"
    r"|The given version \[\d+\] is not supported",
    "the ORT library that was loaded is older than the caller needs",
    "api-version-mismatch library-shadowed",
    RUN,
)
