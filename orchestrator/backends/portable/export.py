from typing import Any

from orchestrator.backends.exporting import Exporter, IsQuantized
from orchestrator.backends.xnnpack.export import int8_quantizer


class PortableExporter(Exporter):
    def int8_quantizer(self, graph: Any, for_transformer: bool, is_quantized: IsQuantized) -> tuple[Any, str]:
        return int8_quantizer(graph, for_transformer, is_quantized)


EXPORTER = PortableExporter
