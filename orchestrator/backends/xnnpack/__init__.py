"""XNNPACK, on the CPU. The runner times its operators and reads its graph, in `runner/src/xnnpack`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from device_agents.contract import Json
from orchestrator.backends.interface import Backend, StoredWeight, known_origins
from orchestrator.backends.xnnpack import work
from orchestrator.backends.xnnpack.lineage import lineage
from orchestrator.catalogue.result import Result
from orchestrator.catalogue.result.trace import Profile, Work
from orchestrator.formats import xnnpack
from orchestrator.formats.etrecord import MethodOrigins, Origin
from orchestrator.formats.origins import of_another_export
from orchestrator.formats.program import Instruction
from orchestrator.formats.pte import read_xnnpack_graphs

_PRODUCT_NAMES = ("conv", "linear", "mm", "matmul")
_NO_GRAPH = "This XNNPACK does not show its graph as expected, so some operators have no shapes or module."
_CLOSED = "This runner cannot look inside XNNPACK, so its operators have no shapes, counters or module."
_TIMES_ITSELF = (
    "XNNPACK timed each of its operators even when nothing was traced. That adds under 1% to the latency "
    "of large operators, and up to 45% to that of tiny ones."
)


class Xnnpack(Backend):
    name = "xnnpack"
    id = xnnpack.BACKEND
    title = "XNNPACK"
    precisions = ("fp32", "fp16", "int8", "8da4w")
    kept_precisions = ("fp32", "int8", "8da4w")

    def stored_weights(self, model: Path, method: str) -> Iterator[StoredWeight]:
        for delegate, graph in read_xnnpack_graphs(model, method).items():
            for node in graph.nodes:
                for position, value in enumerate(graph.values[number] for number in node.inputs):
                    if value.constant:
                        packed_by = delegate if node.kind in xnnpack.PRODUCTS and position == 1 else None
                        yield StoredWeight(
                            value.constant[0], node.handle, value.dtype, value.shape, packed_by
                        )

    def qualify(self, result: Result, timed: Sequence[Json]) -> None:
        if runner := result["runner"]:
            # A runner that says nothing is one that cannot switch it off.
            told: Iterator[Literal["on", "off"]] = (launch.get("xnnpack_timing") or "on" for launch in timed)
            result["xnnpack_timing"] = next(told, None) if runner["tracer"] else "off"
        if result.get("xnnpack_timing") == "on":
            result["caveats"].append(_TIMES_ITSELF)

    def work(self, traced: Json) -> Iterator[tuple[int, str, Work]]:
        return work.inner_operators(traced)

    def is_product(self, operator: str) -> bool:
        return work.is_product(operator)

    def origins(
        self, model: Path, method: str, calls: Sequence[Instruction], traced: Json, origins: MethodOrigins
    ) -> dict[int, dict[str, list[Origin]]]:
        seen = traced.get("xnnpack_calls", ())
        graphs, found = read_xnnpack_graphs(model, method) if seen else {}, {}
        for call in seen:
            index = call["instruction"]
            if call["graph"] and (graph := graphs.get(calls[index].target)):
                _check_products(graph, origins)
                found[index] = {
                    name: known_origins(origins, (node.handle for node in nodes))
                    for name, nodes in lineage(graph, call["graph"]).items()
                }
        return found

    def notes(self, profile: Profile, traced: Json, by_layer: bool) -> Iterator[str]:
        calls = traced.get("xnnpack_calls")
        if calls and not all(call["graph"] for call in calls):
            yield _NO_GRAPH
        if calls is None and any(row["name"] == self.id and row["children"] for row in profile["operators"]):
            yield (
                "XNNPACK reports its operators in whole microseconds, rounded down. The rest of each call, "
                "with the cost of that report, is unattributed."
            )
            if by_layer:
                yield _CLOSED


def _check_products(graph: xnnpack.Graph, origins: MethodOrigins) -> None:
    """Any two models that are one delegate call have the same instructions, but not the same handles."""
    for node in graph.nodes:
        if node.kind in xnnpack.PRODUCTS and node.handle is not None:
            own = known_origins(origins, [node.handle])
            names = " ".join(name for origin in own for name in origin["operators"])
            if not any(word in names for word in _PRODUCT_NAMES):
                raise of_another_export()


BACKEND = Xnnpack()
