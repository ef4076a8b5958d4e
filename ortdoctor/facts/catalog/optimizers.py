"""Names that `disabled_optimizers` accepts, besides those that the running ORT logs.

Rewrite rules are never logged one by one, and the oldest releases log no optimiser at all. ORT
passes over a name that it does not know. Source: onnxruntime/core/optimizer.
"""

REWRITE_RULES = (
    "EliminateIdentity", "EliminateSlice", "UnsqueezeElimination", "EliminateDropout",
    "ExpandElimination", "CastElimination", "CastChainElimination", "PreShapeNodeElimination",
    "NoopElimination", "DivMulFusion", "FuseReluClip", "GemmSumFusion", "GemmTransposeFusion",
    "NotWhereFusion", "ConvAddFusion", "ConvMulFusion", "ConvBNFusion", "Pad_Fusion",
    "MatMul_BatchNormalization_Fusion", "ClipQuantRewrite", "ReluQuantRewrite",
    "LabelEncoderFusion",
)  # fmt: skip

OLD_TRANSFORMERS = (
    "Level1_RuleBasedTransformer", "DoubleQDQPairsRemover", "ConstantSharing",
    "CommonSubexpressionElimination", "ConstantFolding", "MatMulAddFusion", "ReshapeFusion",
    "FreeDimensionOverrideTransformer", "QDQPropagationTransformer", "TransposeOptimizer",
    "QDQS8ToU8Transformer", "QDQSelectorActionTransformer", "GemmActivationFusion",
    "MatMulIntegerToFloatFusion", "DynamicQuantizeMatMulFusion", "ConvActivationFusion",
    "GeluFusion", "LayerNormFusion", "SimplifiedLayerNormFusion", "AttentionFusion",
    "EmbedLayerNormFusion", "GatherToSplitFusion", "GatherToSliceFusion", "MatmulTransposeFusion",
    "BiasGeluFusion", "SkipLayerNormFusion", "FastGeluFusion", "QuickGeluFusion",
    "BiasSoftmaxFusion", "BiasDropoutFusion", "MatMulScaleFusion", "MatMulActivationFusion",
    "QDQFinalCleanupTransformer", "NchwcTransformer", "NhwcTransformer", "ConvAddActivationFusion",
)  # fmt: skip
