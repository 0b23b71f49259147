import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch

from orchestrator.backends.exporting import Exporter
from orchestrator.backends.nodes import listening


class XnnpackExporter(Exporter):
    wants_plain_graph = True

    def partitioners(self) -> list[Any]:
        from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

        return [XnnpackPartitioner()]

    def transform_passes(self) -> list[Any]:
        """A matrix product expands its operands to their own shapes, and those copies split the delegate."""
        from executorch.backends.xnnpack.utils.configs import get_transform_passes

        return list(get_transform_passes())

    def int8_quantizer(self, graph: Any, for_transformer: bool) -> tuple[Any, str]:
        return int8_quantizer(graph, for_transformer)

    @contextmanager
    def watching(self) -> Iterator[None]:
        def hear(record: logging.LogRecord) -> None:
            why: Any = record.msg
            if node := getattr(why, "node", None):
                self.note_refusal(node, why.reason)

        with listening("executorch.backends.xnnpack.partition", hear):
            yield

    def refusal(self, handle: str, operator: str) -> str | None:
        """The partitioner logs nothing about an operator that it has no rule for."""
        if operator.partition("::")[2] not in self._known:
            return "XNNPACK has no such operator"
        return super().refusal(handle, operator)

    @cached_property
    def _known(self) -> set[str]:
        return {rule.partition(".")[0] for rule in self.partitioners()[0].target_partitioner_configs}


def int8_quantizer(graph: Any, for_transformer: bool) -> tuple[Any, str]:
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


EXPORTER = XnnpackExporter
