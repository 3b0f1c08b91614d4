"""Examples of ops that ONNX's node tests leave out, or give only in forms that cannot run."""

_TREE = (
    "nodes_falsenodeids=[2, 0, 0], nodes_featureids=[0, 0, 0], "
    'nodes_modes=["BRANCH_LEQ", "LEAF", "LEAF"], nodes_nodeids=[0, 1, 2], '
    "nodes_treeids=[0, 0, 0], nodes_truenodeids=[1, 0, 0], nodes_values=[0.5, 0.0, 0.0]"
)
_SEQUENCE = "[f32[2,3], f32[2,3]]"

EXAMPLES = [
    f"onnx::ConcatFromSequence.11({_SEQUENCE}, axis=0)",
    "onnx::MaxRoiPool.1(f32[1,3,6,7], f32[2,5], pooled_shape=[2, 3])",
    "onnx::Multinomial.7(f32[2,3], sample_size=4)",
    "onnx::Optional.15(f32[2,3])",
    "onnx::RandomNormal.1(shape=[2, 3])",
    "onnx::RandomNormalLike.1(f32[2,3])",
    "onnx::RandomUniform.1(shape=[2, 3])",
    "onnx::RandomUniformLike.1(f32[2,3])",
    "onnx::SequenceAt.11([f32[2,3], f32[4,3]], i64[]=[1])",
    f"onnx::SequenceConstruct.11({_SEQUENCE})",
    "onnx::SequenceEmpty.11(dtype=f32)",
    f"onnx::SequenceErase.11({_SEQUENCE}, i64[]=[1])",
    f"onnx::SequenceLength.11({_SEQUENCE})",
    'ai.onnx.ml::CategoryMapper.1(i64[2,3], cats_int64s=[0, 1], cats_strings=["a", "b"])',
    "ai.onnx.ml::FeatureVectorizer.1([f32[4,2], f32[4,3]], inputdimensions=[2, 3])",
    "ai.onnx.ml::Imputer.1(f32[2,3], imputed_value_floats=[1.0])",
    "ai.onnx.ml::LinearClassifier.1(f32[4,2], classlabels_ints=[0, 1, 2], "
    "coefficients=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], intercepts=[1.0, 2.0, 3.0])",
    "ai.onnx.ml::LinearRegressor.1(f32[4,2], coefficients=[1.0, 2.0], intercepts=[1.0])",
    "ai.onnx.ml::Normalizer.1(f32[2,3])",
    "ai.onnx.ml::OneHotEncoder.1(i64[2,3], cats_int64s=[0, 1, 2, 3])",
    "ai.onnx.ml::SVMClassifier.1(f32[4,2], classlabels_ints=[0, 1], "
    "coefficients=[1.0, 2.0, 3.0, 4.0], kernel_params=[1.0, 0.0, 3.0], rho=[0.5])",
    "ai.onnx.ml::SVMRegressor.1(f32[4,2], coefficients=[1.0, 2.0], "
    "kernel_params=[1.0, 0.0, 3.0], rho=[0.5])",
    "ai.onnx.ml::Scaler.1(f32[2,3], offset=[1.0], scale=[2.0])",
    "ai.onnx.ml::TreeEnsembleClassifier.3(f32[4,2], class_ids=[0, 1], class_nodeids=[1, 2], "
    f"class_treeids=[0, 0], class_weights=[1.0, 1.0], classlabels_int64s=[0, 1], {_TREE})",
    f"ai.onnx.ml::TreeEnsembleRegressor.3(f32[4,2], n_targets=1, {_TREE}, target_ids=[0, 0], "
    "target_nodeids=[1, 2], target_treeids=[0, 0], target_weights=[1.0, 2.0])",
]
