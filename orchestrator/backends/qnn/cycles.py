"""QNN's events. Each starts at 0 and ends at a count, and totals lie among the operators."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise

from orchestrator.backends.interface import Event

TOTALS = ("Accelerator (execute", "QNN (execute", "QNN (load", "QNN (finalize")
_BUSY = "Accelerator (execute) time (us)"
_OPERATOR = re.compile(r"(.+?)[: ]OpId_\d+ \(cycles\)")
_FUSING = re.compile(r"aten_(convolution|linear|add_tensor)")
_FUSED = re.compile(r"aten_(relu|hardtanh|clamp)")


def operators(reported: Sequence[Event], call: Event) -> list[Event]:
    """They divide the time that the NPU was busy by their cycles."""
    cycles: Counter[str] = Counter()
    for one in reported:
        if match := _OPERATOR.fullmatch(one.name):
            cycles[match[1]] += one.end - one.start
    # The compiler merges an activation into the operator before it, and reports nearly all under the later.
    for earlier, later in pairwise(list(cycles)):
        if 10 * cycles[earlier] < cycles[later] and _FUSING.match(earlier) and _FUSED.match(later):
            cycles[earlier], cycles[later] = cycles[earlier] + cycles[later], 0
    length = call.end - call.start
    busy = min(next((1000 * (one.end - one.start) for one in reported if one.name == _BUSY), length), length)
    edges = [
        call.start + busy * done // (cycles.total() or 1) for done in accumulate(cycles.values(), initial=0)
    ]
    return [
        Event(name, *span, count) for (name, count), span in zip(cycles.items(), pairwise(edges), strict=True)
    ]


def node_of(operator: str, nodes: Mapping[str, object]) -> str | None:
    """A node that takes several operators names them after itself, as in `aten_embedding_default_gather`."""
    while operator not in nodes:
        operator, _, ending = operator.rpartition("_")
        if not operator or ending.isdecimal():  # without its number, it would be another node
            return None
    return operator
