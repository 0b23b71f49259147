"""Finds the nodes of a delegate's stored graph that each of XNNPACK's operators carries out.

XNNPACK fuses, drops and splits nodes when it loads a graph, but a value that survives keeps its number.
"""

import math
from collections.abc import Iterator

from device_agents.contract import Json
from orchestrator.backends.xnnpack.work import is_product
from orchestrator.formats.xnnpack import PRODUCTS, Graph, Node

# XNNPACK folds these into a neighbour, which may belong to another module.
_FOLDED = ("reshape", "convert", "copy", "clamp", "transpose", "pad")


def lineage(stored: Graph, running: Json) -> dict[str, list[Node]]:
    """By operator, with the nodes that do its main work alone. One whose match fails a check is left out."""
    operators = running["operators"]
    shapes = {value["id"]: value["shape"] for value in running["values"]}
    surviving = {number for operator in operators for number in operator["outputs"]}
    producers = {node.output: node for node in stored.nodes}
    matched: dict[str, list[Node]] = {}
    of_consumer: dict[int, list[Node]] = {}
    for operator in reversed(operators):
        output = operator["outputs"][0]
        if output not in stored.values:  # a step that XNNPACK put before another, such as packing its input
            nodes = of_consumer.get(output, [])
        elif math.prod(shapes[output]) <= math.prod(stored.values[output].shape):
            nodes = _main_nodes(operator["name"], list(_fused(output, producers, surviving)))
        else:
            nodes = []
        of_consumer.update(dict.fromkeys(operator["inputs"], nodes))
        if nodes:
            matched[operator["name"]] = nodes
    return matched


def _fused(output: int, producers: dict[int, Node], surviving: set[int]) -> Iterator[Node]:
    """Backwards from a value, as far as those that other operators make."""
    pending, seen = [output], {output}
    while pending:
        if node := producers.get(pending.pop()):
            yield node
            earlier = set(node.inputs) - surviving - seen
            seen |= earlier
            pending += earlier


def _main_nodes(name: str, nodes: list[Node]) -> list[Node]:
    products = [node for node in nodes if node.kind in PRODUCTS]
    if len(products) != is_product(name):
        return []
    return products or [node for node in nodes if node.kind not in _FOLDED] or nodes[:1]
