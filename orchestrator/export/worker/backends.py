"""Finds a backend's exporter. Its libraries are imported only when it is used."""

from importlib import import_module
from typing import Any

from orchestrator.backends.exporting import Exporter
from orchestrator.export.keeping import rules_of
from orchestrator.export.request import ExportRequest


def exporter_of(request: ExportRequest) -> Exporter:
    half = "fp16" in (request.dtype, *(rule.precision for rule in rules_of(request.keep)))
    return exporter_named(request.backend, half, request.soc)


def exporter_named(backend: str, half: bool = False, chip: str | None = None) -> Exporter:
    exporter: Exporter = import_module(f"orchestrator.backends.{backend}.export").EXPORTER(half, chip)
    return exporter


def is_transformer(graph: Any) -> bool:
    operators = " ".join(str(node.target) for node in graph.nodes if node.op == "call_function")
    return any(name in operators for name in ("attention", "layer_norm", "rms_norm"))
