"""A backend's part in an export."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from orchestrator.backends.nodes import Partition, add_partitions
from orchestrator.formats.etrecord import MethodOrigins, operator_name


class Exporter:
    converts_to_fp16 = False  # it takes an fp32 graph, and chooses its own precision
    wants_plain_graph = False  # with attention as matrix products, folded constants and respelt operators

    def __init__(self, half: bool, chip: str | None) -> None:
        self.half = half  # what is not quantized is computed in fp16
        self.chip = chip
        self.refusals: dict[tuple[str, str], str] = {}  # by debug handle and operator
        self.partitions: list[Partition] = []

    def int8_quantizer(self, graph: Any, for_transformer: bool) -> tuple[Any, str]:
        """The quantizer, and the name of its scheme."""
        raise NotImplementedError

    def partitioners(self) -> list[Any]:
        return []

    def transform_passes(self) -> list[Any]:
        return []

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Fills `refusals` and `partitions` while the programs are lowered."""
        yield

    def to_edge(self, programs: Mapping[str, Any], getters: Any, extended: bool) -> Any:
        """With `extended`, the programs have operators outside the core set."""
        from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower

        return to_edge_transform_and_lower(
            dict(programs),
            transform_passes=self.transform_passes(),
            partitioner=self.partitioners(),
            constant_methods=getters,
            compile_config=EdgeCompileConfig(_check_ir_validity=False) if extended else None,
            generate_etrecord=True,
        )

    def add_what_it_saw(self, origins: MethodOrigins) -> None:
        """After `watching`."""
        add_partitions(origins, self.partitions)
        for handle in (str(handle) for handle in origins["handles"].values() if isinstance(handle, int)):
            for name in origins["nodes"][handle]["operators"] if handle in origins["nodes"] else ():
                if reason := self.refusal(handle, name):
                    origins["nodes"][handle].setdefault("refusals", {})[name] = reason

    def refusal(self, handle: str, operator: str) -> str | None:
        """Why it left an operator on a CPU kernel."""
        return self.refusals.get((handle, operator))

    def note_refusal(self, node: Any, reason: str) -> None:
        name = operator_name(getattr(node.target, "__name__", ""))
        self.refusals.setdefault((str(node.meta.get("debug_handle")), name), reason)
