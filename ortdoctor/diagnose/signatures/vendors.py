"""What the vendors' own libraries say, as ORT's providers pass it on."""

from ortdoctor.diagnose.signatures.symptom import CHECK_MODEL, RUN, check_command, signature

_TENSORRT = "TensorrtExecutionProvider"
_OPENVINO = "OpenVINOExecutionProvider"

ENGINE_OF_OTHER_RELEASE = signature(
    r"Error Code \d{1,2}: Serialization|Engine deserialization failed|Version tag does not match",
    "TensorRT cannot read an engine, which another release of TensorRT has built",
    "library-wrong-major option-causes-failure library-mixed",
    check_command(_TENSORRT),
    "Delete the engine cache (trt_engine_cache_path).",
    provider=_TENSORRT,
    needs_ort=True,
)
OUTSIDE_PROFILE = signature(
    r"does not satisfy any optimization profiles|satisfyProfile|Profile shapes validation failed"
    r"|provide all the dynamic shape inputs with associated profiles",
    "an input's shape lies outside TensorRT's profile, or has none",
    "option-causes-failure input-mismatch",
    RUN,
    "Give trt_profile_min_shapes, trt_profile_opt_shapes and trt_profile_max_shapes for every "
    "dynamic input, and delete the engine cache.",
    provider=_TENSORRT,
    needs_ort=True,
)
PLUGIN_ABSENT = signature(
    r"getPluginCreator could not find plugin",
    "TensorRT has no layer or plugin for one of the model's operators",
    "model-node-fails",
    f"{CHECK_MODEL} --require tensorrt",
    "Name the plugin's library in trt_extra_plugin_lib_paths, or run the model with CUDA in place "
    "of TensorRT.",
    provider=_TENSORRT,
    needs_ort=True,
    vague=True,
)
DECRYPTION_IS_ON = signature(
    r"TensorRT EP could not (?:open shared library|find decryption)",
    "TensorRT's option trt_engine_decryption_enable is on, and its library does not load",
    "option-causes-failure",
    RUN,
    "Turn that option off. In C and C++, zero the struct of options before you fill it in.",
    provider=_TENSORRT,
)
OPENVINO_LACKS_DEVICE = signature(
    r"Specified device - .{1,20} is not available|name is not registered in the (?:OpenVINO|Infer)"
    r"|Failed to create plugin .{0,200}for device|Invalid device selected|No available devices"
    r"|\[OpenVINO\] Device \S{1,30} is not available",
    "OpenVINO does not find the device that was asked for",
    "no-device option-causes-failure",
    check_command(_OPENVINO),
    "Install Intel's driver for it, and in a container pass /dev/dri or /dev/accel. Or set "
    "device_type to CPU.",
    provider=_OPENVINO,
    needs_ort=True,
    vague=True,
)
OPENCL_RUNS_OUT = signature(
    r"CL_OUT_OF_(?:RESOURCES|HOST_MEMORY)|CL_MEM_OBJECT_ALLOCATION|Exceeded max size of memory obj",
    "Intel's GPU has no room for the model, or its driver has reset it",
    "out-of-memory driver-fails",
    RUN,
    "Use a smaller model or batch, and update Intel's OpenCL driver.",
    provider=_OPENVINO,
    needs_ort=True,
)
OPENVINO_FAILS = signature(
    r"\[OpenVINO-EP\] (?:Exception|Unknown exception|Output names mismatch|Input names mismatch)"
    r"|Exception from src[\\/]+(?:inference|plugins|core|frontends)|compilation failed at OV NPU",
    "OpenVINO cannot compile or run the model",
    "model-node-fails no-device",
    f"{CHECK_MODEL} --require openvino",
    provider=_OPENVINO,
    needs_ort=True,
    vague=True,
)
PROVIDER_NOT_LOADED = signature(
    r"ExecutionProvider_(?:OpenVINO|MIGraphX|Rocm|Dnnl|CANN|VitisAI)\w{0,3}: Failed to load shared"
    r"|is set but (?:ROCM|OpenVINO library) wasn't able to be loaded",
    "ORT cannot load that provider's library, or the vendor's libraries that it needs",
    "library-missing provider-not-in-build library-off-path",
    RUN,
    "Use a build of ORT that has the provider, and put the vendor's libraries of the release that "
    "it was built for on the library path.",
    vague=True,
)
