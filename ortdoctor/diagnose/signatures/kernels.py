"""What a node says when its inputs do not suit it, and what the graph optimiser says."""

from ortdoctor.diagnose.signatures.symptom import CHECK_MODEL, RUN, signature

SHAPES_DO_NOT_FIT = signature(
    r"cannot be reshaped to the requested shape|Attempting to broadcast an axis by a dimension"
    r"|operand cannot broadcast on dim|MatMul dimension mismatch|GEMM: Dimension mismatch"
    r"|Non concat axis dimensions must match|Input channels C is not equal to kernel channels"
    r"|invalid expand shape|should not be greater than specified axis dim value"
    r"|exceeds the dimension size of the input tensor|K_ <= tensor_X->Shape|Invalid input shape:",
    "a node gets tensors whose shapes do not fit it",
    "model-node-fails input-mismatch",
    RUN,
    "Feed the shapes that the model was exported with. If other sizes must work, export it again "
    "with those axes dynamic: a size is probably fixed in the graph.",
    needs_ort=True,
)
INDEX_TOO_LARGE = signature(
    r"indices element out of data bounds|invalid ind(?:ex|ice) found",
    "a node gets an index that lies outside its table",
    "model-node-fails input-mismatch",
    RUN,
    "Keep the input within the model's longest sequence, and use the model's own tokenizer.",
)
BUFFER_REUSED = signature(
    r"Shape mismatch attempting to re-use buffer",
    "two dimensions that the model names alike have different sizes",
    "model-node-fails model-invalid input-mismatch",
    CHECK_MODEL,
    "Give those dimensions different names in the model, or set enable_mem_reuse to false.",
)
FUSION_FAILS = signature(
    r"Attempting to get index by a name which does not exist"
    r"|InsertedPrecisionFreeCast_.{0,200}(?:does not|is not)",
    "ORT's optimiser breaks the graph as it fuses nodes",
    "model-optimizer-fails model-invalid",
    CHECK_MODEL,
)
