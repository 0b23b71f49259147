import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from executorch.backends.vulkan.partitioner.vulkan_partitioner import (
    VulkanPartitioner,
    VulkanSupportedOperators,
)
from executorch.backends.vulkan.serialization.vulkan_graph_builder import VkGraphBuilder
from executorch.backends.vulkan.vulkan_preprocess import VulkanBackend

from orchestrator.backends.exporting import Exporter
from orchestrator.backends.nodes import Partition, describe
from orchestrator.backends.vulkan import node_name


class VulkanExporter(Exporter):
    converts_to_fp16 = True

    def partitioners(self) -> list[Any]:
        return [VulkanPartitioner({"force_fp16": self.half})]

    def int8_quantizer(self, graph: Any, for_transformer: bool) -> tuple[Any, str]:
        from executorch.backends.vulkan.quantizer import vulkan_quantizer as vulkan

        config = vulkan.get_symmetric_quantization_config(is_dynamic=False, weight_bits=8)
        return vulkan.VulkanQuantizer().set_global(config), "weights"

    @contextmanager
    def watching(self) -> Iterator[None]:
        """The builder renumbers the debug handles, so its own map of them leads to other nodes."""
        preprocess, build = VulkanBackend.preprocess, VkGraphBuilder.process_call_function_node
        owners: dict[str, str | None] = {}

        def noting_partition(program: Any, specs: Any) -> Any:
            self.partitions.append(Partition.of(program))
            owners.clear()
            owners.update(_owners_of_weights(program))
            return preprocess(program, specs)

        def noting_node(builder: Any, node: Any) -> None:
            build(builder, node)
            call, described = builder.chain[-1], describe(node)
            if described["module"] is None:
                described["module"] = _module_by_weight(node, owners)
            self.partitions[-1].nodes[node_name(call.name, call.node_id)] = described

        def noting_refusal(_: Any, node: Any, reason: str) -> None:
            self.note_refusal(node, f"Vulkan: {reason}")

        with (
            patch.object(VulkanBackend, "preprocess", staticmethod(noting_partition)),
            patch.object(VkGraphBuilder, "process_call_function_node", noting_node),
            patch.object(VulkanSupportedOperators, "log_skip", noting_refusal),
        ):
            yield


def _owners_of_weights(program: Any) -> dict[str, str | None]:
    """The module that reads each weight, by its placeholder's name. None if several do."""
    owners = {}
    for name in program.graph_signature.inputs_to_parameters:
        users = next(node.users for node in program.graph.find_nodes(op="placeholder") if node.name == name)
        modules = {describe(user)["module"] for user in users}
        owners[name] = modules.pop() if len(modules) == 1 else None
    return owners


def _module_by_weight(node: Any, owners: dict[str, str | None]) -> str | None:
    """Fusing makes a node that has no module. Folding a batch norm also renames the weight."""
    names = (re.sub(r"_fused_bn.*", "", one.name) for one in node.all_input_nodes)
    return next((owners[name] for name in names if name in owners), None)


EXPORTER = VulkanExporter
