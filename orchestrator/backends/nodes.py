"""Notes the nodes that a backend compiles, for one whose own map of debug handles is empty or wrong."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from operator import getitem
from typing import Any

from device_agents.contract import Json
from orchestrator.formats.etrecord import MethodOrigins, origin_of


@dataclass
class Partition:
    """One delegate call's graph, after the backend's own passes."""

    handles: set[int]  # of its nodes before them, by which its instruction is found
    nodes: dict[str, Json] = field(default_factory=dict)  # by the name that `Backend.node_of` gives

    @classmethod
    def of(cls, program: Any) -> "Partition":
        calls = (node for node in program.graph.nodes if node.op == "call_function")
        return cls({handle for node in calls if (handle := node.meta.get("debug_handle")) is not None})


def describe(node: Any) -> Json:
    # A pass that builds an operator anew leaves its origin only on the nodes that pick its results.
    tellers = (node, *(user for user in node.users if user.target is getitem))
    meta = next((one.meta for one in tellers if one.meta.get("nn_module_stack")), node.meta)
    stack = list(meta.get("nn_module_stack", {}).values())
    called = ";".join(meta.get("torch_fn") or ())
    origin = origin_of({"stack_trace": meta.get("stack_trace") or "", "torch_fn": called})
    results = node.meta.get("val")
    return {
        "module": stack[-1][0] if stack else None,
        "source": origin["source"],
        "torch_ops": [origin["torch_op"]] if origin["torch_op"] else [],
        "inputs": _operands([one.meta.get("val") for one in node.all_input_nodes]),
        "outputs": _operands(results if isinstance(results, list | tuple) else [results]),
    }


def add_partitions(origins: MethodOrigins, partitions: Sequence[Partition]) -> None:
    """A call that not exactly one partition fits gets no modules, which is better than wrong ones."""
    for index, handles in origins["handles"].items():
        if isinstance(handles, list):
            own = set(handles)
            fitting = [one for one in partitions if one.handles and one.handles <= own]
            # Each method counts its handles from 1, so a smaller one's partition may fit too.
            most = max((len(one.handles) for one in fitting), default=0)
            fitting = [one for one in fitting if len(one.handles) == most]
            if len(fitting) == 1:
                origins.setdefault("inner", {})[index] = deepcopy(fitting[0].nodes)


@contextmanager
def listening(logger_name: str, hear: Callable[[logging.LogRecord], None]) -> Iterator[None]:
    """Partitioners say only to their log why they leave an operator."""

    class Listener(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            hear(record)

    logger, listener = logging.getLogger(logger_name), Listener()
    level, logger.propagate = logger.level, False
    logger.setLevel(logging.DEBUG)
    logger.addHandler(listener)
    try:
        yield
    finally:
        logger.removeHandler(listener)
        logger.setLevel(level)
        logger.propagate = True


def _operands(values: Sequence[Any]) -> list[Json]:
    """Without those of a dynamic shape."""
    return [
        {"dtype": str(value.dtype).removeprefix("torch."), "shape": list(value.shape)}
        for value in values
        if hasattr(value, "shape") and all(isinstance(size, int) for size in value.shape)
    ]
