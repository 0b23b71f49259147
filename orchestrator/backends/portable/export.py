from typing import Any

from orchestrator.backends.exporting import Exporter
from orchestrator.backends.xnnpack.export import int8_quantizer


class PortableExporter(Exporter):
    def int8_quantizer(self, graph: Any, for_transformer: bool) -> tuple[Any, str]:
        return int8_quantizer(graph, for_transformer)


EXPORTER = PortableExporter
