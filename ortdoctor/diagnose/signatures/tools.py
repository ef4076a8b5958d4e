"""What ORT's Python tools say, and the libraries that are built on them.

Sources: quantization/ and symbolic_shape_infer.py in ORT's onnxruntime/python/tools.
"""

from ortdoctor.diagnose.signatures.symptom import CHECK_MODEL, signature

SHAPES_UNKNOWN = signature(
    r"Incomplete symbolic shape inference|Unable to find data type for weight_name"
    r"|Unable to guess tensor type for tensor",
    "ORT's tool cannot infer the shape or the type of a tensor",
    "model-invalid",
    CHECK_MODEL,
    "Run quant_pre_process first, with skip_symbolic_shape=True or auto_merge=True. For a type, "
    "pass extra_options={{'DefaultTensorType': onnx.TensorProto.FLOAT}}.",
)
NO_CALIBRATION = signature(
    r"No data is collected\.|Quantization parameters are not specified for param"
    r"|No collector created and can't generate",
    "the quantiser got no calibration data for a tensor",
    "input-mismatch option-causes-failure",
    "",
    "Give it a fresh CalibrationDataReader whose get_next() returns the model's inputs, and run "
    "quant_pre_process first.",
)
QUANTISER_REFUSES = signature(
    r"quantization doesn't support data format|Only QuantFormat\.QDQ supports"
    r"|Only float type (?:quantization )?is supported\. Weights|Invalid quantization config type"
    r"|Invalid model with unknown initializers|Failed to find proper ai\.onnx domain",
    "the quantiser does not take this model with these options",
    "option-causes-failure model-invalid",
    "",
    "Quantise a float32 model that imports the ai.onnx domain once, with QuantFormat.QDQ.",
)
PACKAGE_NAME_AS_MODULE = signature(
    r"No module named '?onnxruntime[_-](?:gpu|directml|openvino)",
    "the program imports the name of a package, and not of its module",
    "module-missing",
    "",
    "Write import onnxruntime, whichever of ORT's packages is installed.",
)
RETIRED_PACKAGE = signature(
    r"No module named '(onnxruntime_tools)",
    "Python finds no {0}, a retired package of its own",
    "module-missing dependency-mismatch",
    "",
    "Import from onnxruntime.transformers, which has replaced it, or install onnxruntime-tools.",
)
WRAPPER_ABSENT = signature(
    r"No module named '(\w{2,30}[._]onnxruntime\w{0,10})'"
    r"|cannot import name '\w{1,60}' from '(optimum\.onnxruntime)",
    "Python finds no usable {0}, which is no part of ORT",
    "module-missing",
    "",
    "Install the package that has {0}, with the same Python. For Optimum, that is "
    "optimum[onnxruntime].",
)
