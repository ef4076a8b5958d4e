"""What ORT says about a model and its inputs."""

from ortdoctor.diagnose.signatures.symptom import (
    CHECK_MODEL,
    RUN,
    signature,
)

BAD_INPUT = signature(
    r"Unexpected input data type|Invalid rank for input|Got invalid dimensions for input"
    r"|Invalid (?:Feed )?Input Name|Invalid input name|are missing from input feed"
    r"|Model requires \d+ inputs",
    "ORT refuses the inputs that it was given",
    "input-mismatch",
    RUN,
)
# A kernel says this of any input that it lacks, even one that the model itself should supply.
MISSING_INPUT = signature(
    r"Missing Input:",
    "a node does not get one of its inputs",
    "input-mismatch model-node-fails",
    RUN,
)
NO_LOCALE = signature(
    r"Failed to construct locale with name:([\w.@-]{1,40}):",
    "a locale that the model needs is absent",
    "locale-missing",
    CHECK_MODEL,
)
ESCAPES = signature(
    r"escapes (?:both )?model directory",
    "the model's external data lies outside its folder",
    "model-unreadable",
    CHECK_MODEL,
)
NOT_A_MODEL = signature(
    r"Protobuf parsing failed|ModelProto does not have a graph|No graph was found in",
    "the file is not a whole model",
    "model-unreadable",
    CHECK_MODEL,
)
NO_EXTERNAL_DATA = signature(
    r"External data path does not exist|cannot get file size|Invalid fd was supplied"
    r"|are out of bounds or can not be read in full",
    "the model's external data is missing or cut short",
    "model-unreadable",
    CHECK_MODEL,
)
NO_MODEL_FILE = signature(
    r"NO_SUCHFILE : Load model",
    "the model file is not there",
    "model-unreadable",
)
TOO_NEW = signature(
    r"max supported IR version|is till opset \d+",
    "the model is newer than this ORT",
    "model-too-new",
    CHECK_MODEL,
)
INVALID_GRAPH = signature(
    r"This is an invalid model|INVALID_GRAPH :|is not a graph input, initializer"
    r"|the pre-allocated size does not match|source and destination buffer size mismatch",
    "ORT finds the graph invalid",
    "model-invalid model-optimizer-fails",
    CHECK_MODEL,
)
DIVIDES_BY_ZERO = signature(
    r"Integer division by zero(?<!ZeroDivisionError: integer division by zero)"
    r"|Integer modulo by zero(?<!ZeroDivisionError: integer modulo by zero)",
    "a node divides an integer by zero",
    "model-node-fails",
    CHECK_MODEL,
)
FAILS_TO_PREPARE = signature(
    r"Exception during initialization",
    "ORT fails while it prepares the model",
    "model-optimizer-fails model-invalid model-node-fails",
    CHECK_MODEL,
    vague=True,
)
NODE_FAILS = signature(
    r"Non-zero status code returned while running",
    "a node of the model fails",
    "model-node-fails model-optimizer-fails",
    CHECK_MODEL,
    vague=True,
)
NO_KERNEL = signature(
    r"Could not find an implementation for|is not a registered function/op",
    "ORT has no kernel for one of the model's operators",
    "model-node-fails",
    CHECK_MODEL,
)
BAD_TENSOR_DATA = signature(
    r"UnpackTensor|corrupted protobuf",
    "a tensor in the model has more or less data than its shape calls for",
    "model-invalid",
    CHECK_MODEL,
    vague=True,
)
