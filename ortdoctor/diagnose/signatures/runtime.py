"""What ORT says about its options, its devices, threads and memory."""

from ortdoctor.diagnose.signatures.symptom import (
    RUN,
    check_command,
    signature,
)
from ortdoctor.facts.catalog.providers import CUDA

# Older releases abort with these words when they cannot learn what processor they are on.
NO_LOGGER = "use DefaultLogger"

LIST_DEMANDED = signature(
    r"you are required to explicitly set the providers parameter",
    "ORT refuses a session that names no provider",
    "providers-not-listed",
    RUN,
    "Pass providers=[...] to InferenceSession.",
)
CANNOT_SET_DEVICE = signature(
    r"CUDA error executing cudaSetDevice",
    "CUDA cannot select the GPU",
    "session-after-fork devices-hidden driver-fails",
    RUN,
)
BAD_DEVICE_ID = signature(
    r"Invalid device ID: -?\d+",
    "device_id names a GPU that is not visible",
    "devices-hidden",
    check_command(CUDA),
    provider=CUDA,
)
DRIVER_MISMATCH = signature(
    r"Driver/library version mismatch",
    "NVIDIA's library and its kernel module differ",
    "driver-mismatch",
    check_command(CUDA),
)
NO_DXCORE = signature(
    r"Failed to load dxcore\.dll",
    "DirectML needs dxcore.dll, which this Windows lacks",
    "windows-too-old",
)
NO_DATA_TRANSFER = signature(
    r"no data transfer registered",
    "data is bound to a device that the session has no provider for",
    "binding-device-mismatch",
    RUN,
)
CANNOT_PIN = signature(
    r"pthread_setaffinity_np failed",
    "ORT cannot pin its threads to the CPUs that it sees",
    "thread-affinity",
    RUN,
    "Set intra_op_num_threads, and ORT pins none.",
    warning=True,
)
OPTION_TURNED_OFF = signature(
    r"Parallel execution mode does not support the \w+ Execution Provider"
    r"|is not supported while using the DML Execution Provider",
    "ORT turned off an option that the provider cannot use",
    "option-overridden",
    RUN,
    warning=True,
)
NO_CUSTOM_OPS = signature(
    r"symbol:? RegisterCustomOps",
    "a library of custom operators has no RegisterCustomOps",
    "custom-ops-unloadable",
    RUN,
)
NO_THREAD = signature(
    r"pthread_create failed|libgomp: Thread creation failed",
    "a thread cannot be started",
    "threads-refused out-of-memory",
    RUN,
)
NO_CPU_LIST = signature(
    r"Error in cpuinfo: failed to parse (the list|both lists) of",
    "ORT cannot read the list of processors",
    "cpu-info-missing",
    only_with=NO_LOGGER,
)
NO_MEMORY = signature(
    r"bad_alloc|bad allocation|MemoryError|Failed to allocate memory|Cannot allocate memory"
    r"|Memory allocation still failed|CUDA failure 2\b|_ALLOC_FAILED|out of memory",
    "memory ran out",
    "out-of-memory",
    RUN,
)
CPU_FORBIDDEN = signature(
    r"Conflicting session configuration|fallback to CPU EP has been explicitly disabled",
    "the session's options forbid the CPU, which it needs",
    "option-causes-failure",
    RUN,
)
NO_CPUINFO = signature(
    r"Error in cpuinfo: failed to parse processor information from /proc/cpuinfo",
    "ORT cannot read /proc/cpuinfo",
    "cpu-info-missing",
    only_with=NO_LOGGER,
)
NO_OPENVINO_DEVICE = signature(
    r"\[OpenVINO\] Device [GN]PU\S{0,20} is not available",
    "OpenVINO does not find the device that was asked for",
    "no-device",
)
PLUGIN_NEEDS_NEWER = signature(
    r"ORT (?:runtime )?version .{1,100} (?:too old|below|minimum)",
    "a plugin provider needs a newer ORT",
    "plugin-unsupported",
)
