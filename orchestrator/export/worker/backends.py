"""Each backend's partitioner and int8 quantizer. A backend's libraries are imported only when it is used."""

from typing import Any

import torch

# These take an fp32 graph and choose their own precision.
CONVERT_TO_FP16_THEMSELVES = ("coreml", "vulkan")


def partitioners(backend: str, dtype: str) -> list[Any]:
    if backend == "xnnpack":
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return [XnnpackPartitioner()]
    if backend == "vulkan":
        from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner

        return [VulkanPartitioner({"force_fp16": dtype == "fp16"})]
    if backend == "coreml":
        import coremltools
        from executorch.backends.apple.coreml.compiler import CoreMLBackend
        from executorch.backends.apple.coreml.partition import CoreMLPartitioner

        precision = coremltools.precision.FLOAT16 if dtype == "fp16" else coremltools.precision.FLOAT32
        specs = CoreMLBackend.generate_compile_specs(
            compute_precision=precision, minimum_deployment_target=coremltools.target.iOS17
        )
        return [CoreMLPartitioner(compile_specs=specs)]
    return []


def transform_passes(backend: str) -> list[Any]:
    """A matrix product expands its operands to their own shapes, and those copies split the delegate."""
    if backend != "xnnpack":
        return []
    from executorch.backends.xnnpack.utils.configs import get_transform_passes

    return list(get_transform_passes())


def int8_quantizer(backend: str, graph: Any, for_transformer: bool) -> tuple[Any, str]:
    """The quantizer, and the name of its scheme."""
    if backend == "coreml":
        return _coreml_quantizer(), "static"
    if backend == "vulkan":
        from executorch.backends.vulkan.quantizer import vulkan_quantizer as vulkan

        config = vulkan.get_symmetric_quantization_config(is_dynamic=False, weight_bits=8)
        return vulkan.VulkanQuantizer().set_global(config), "weights"
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack

    quantizer = xnnpack.XNNPACKQuantizer()
    if _has_integer_arithmetic(graph):
        # This step turns every added or multiplied constant into a float, even in an index.
        quantizer.transform_for_annotation = lambda module: module
    if not for_transformer:
        return quantizer.set_global(xnnpack.get_symmetric_quantization_config(is_per_channel=True)), "static"
    # No fixed 8-bit range holds a transformer's activations, with their outliers and masks.
    config = xnnpack.get_symmetric_quantization_config(is_per_channel=True, is_dynamic=True)
    return quantizer.set_operator_type(torch.ops.aten.linear.default, config), "dynamic"


def _has_integer_arithmetic(graph: Any) -> bool:
    arithmetic = (torch.ops.aten.add.Tensor, torch.ops.aten.mul.Tensor)
    results = (node.meta.get("val") for node in graph.nodes if node.target in arithmetic)
    return any(isinstance(result, torch.Tensor) and not result.is_floating_point() for result in results)


def is_transformer(graph: Any) -> bool:
    operators = " ".join(str(node.target) for node in graph.nodes if node.op == "call_function")
    return any(name in operators for name in ("attention", "layer_norm", "rms_norm"))


def _coreml_quantizer() -> Any:
    from coremltools.optimize.torch.quantization.quantization_config import LinearQuantizerConfig
    from executorch.backends.apple.coreml.quantizer import CoreMLQuantizer

    scheme = {
        "quantization_scheme": "symmetric",
        "activation_dtype": torch.quint8,
        "weight_dtype": torch.qint8,
        "weight_per_channel": True,
    }
    return CoreMLQuantizer(LinearQuantizerConfig.from_dict({"global_config": scheme}))
