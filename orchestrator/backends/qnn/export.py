import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

from executorch.backends.qualcomm.partition.qnn_partitioner import QnnOperatorSupport
from executorch.backends.qualcomm.qnn_preprocess import QnnBackend
from executorch.backends.qualcomm.serialization.qc_schema import QcomChipset
from executorch.backends.qualcomm.utils import utils

from device_agents.contract import Json
from orchestrator.backends.exporting import Exporter
from orchestrator.backends.nodes import Partition, describe, listening
from orchestrator.backends.qnn.mixed import converting_at_borders, mark_floats

# By the end of the partitioner's last line on a node.
_REASONS = {
    "False": "QNN's compiler refused it with these arguments",
    "Skipped, unsupported dtype": "QNN has no such dtype",
    "Skipped, data-dependent shape": "QNN needs shapes that do not depend on the data",
}


class QnnExporter(Exporter):
    converts_to_fp16 = True

    def int8_quantizer(self, graph: Any, for_transformer: bool) -> tuple[Any, str]:
        from executorch.backends.qualcomm.quantizer.quantizer import QnnQuantizer, QuantDtype

        quantizer = QnnQuantizer(soc_model=QcomChipset[self.chip])
        # The NPU has no dynamic ranges, and no fixed 8-bit range holds a transformer's activations.
        widths = QuantDtype.use_16a8w if for_transformer else QuantDtype.use_8a8w
        quantizer.set_default_quant_config(widths, is_conv_per_channel=True, is_linear_per_channel=True)
        if self.half:
            mark_floats(quantizer)
        return quantizer, "static, 16-bit activations" if for_transformer else "static"

    def to_edge(self, programs: Mapping[str, Any], getters: Any, extended: bool) -> Any:
        options = utils.generate_htp_compiler_spec(use_fp16=self.half)
        specs = utils.generate_qnn_executorch_compiler_spec(QcomChipset[self.chip], options)
        with converting_at_borders() if self.half else nullcontext():
            return utils.to_edge_transform_and_lower_to_qnn(
                dict(programs), None, specs, constant_methods=getters, generate_etrecord=True
            )

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Events are named after the nodes that the backend's last passes leave, and have no debug handle."""
        build, is_supported = QnnBackend._build_op_wrappers, QnnOperatorSupport.is_node_supported
        said: list[str] = []

        def noting_nodes(program: Any, *arguments: Any, **options: Any) -> Any:
            partition = Partition.of(program)
            built = build(program, *arguments, **options)
            calls = [node for node in program.graph_module.graph.nodes if node.op == "call_function"]
            partition.nodes = {node.name: describe(node) for node in calls}
            _charge_layouts(calls, partition.nodes)
            self.partitions.append(partition)
            return built

        def noting_refusal(support: Any, modules: Any, node: Any) -> bool:
            said.clear()
            supported = bool(is_supported(support, modules, node))
            if not supported and node.op == "call_function":
                ending = said[-1].rpartition(" | ")[2] if said else ""
                self.note_refusal(node, _REASONS.get(ending, "QNN has no such operator"))
            return supported

        def hear(record: logging.LogRecord) -> None:
            said.append(record.getMessage())
            if record.levelno >= logging.WARNING:
                print(said[-1])

        with (
            patch.object(QnnBackend, "_build_op_wrappers", staticmethod(noting_nodes)),
            patch.object(QnnOperatorSupport, "is_node_supported", noting_refusal),
            listening(QnnOperatorSupport.__module__, hear),
        ):
            yield


def _charge_layouts(calls: list[Any], described: Mapping[str, Json]) -> None:
    """A change of layout that the backend adds for one module alone is that module's cost."""
    for node in calls:
        modules = {described.get(user.name, {}).get("module") for user in node.users}
        if described[node.name]["module"] is None and "permute" in node.name and len(modules) == 1:
            described[node.name]["module"] = modules.pop()


EXPORTER = QnnExporter
