"""Which of the log's blocks hold which weights, as they were loaded or as a delegate packed them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from orchestrator.analysis.memory.columns import Array
from orchestrator.analysis.memory.log import Kind, Log, Source
from orchestrator.readings.weights import Weight, Weights, place_of

_SMALLEST_PACKED = 64 << 10  # below it, XNNPACK's own tables can be as large as a weight
_MOST_PADDING = 1.25  # packing adds biases and scales, and fills up its last tile


def name_weights(log: Log, created: Array, released: Array, weights: Weights) -> dict[int, str]:
    """By block."""
    return dict((*_loaded(log, created, weights), *_packed(log, created, released, weights)))


def _loaded(log: Log, created: Array, weights: Weights) -> Iterator[tuple[int, str]]:
    """Just before each load, the runner logs the file and the offset."""
    requests = log.positions(Kind.ALLOCATOR_USE)
    blocks = np.flatnonzero(
        (log.records["source"][created] == Source.CONSTANT_SEGMENT) & (created > log.start)
    )
    for block, request in zip(blocks, np.searchsorted(requests, created[blocks]) - 1, strict=True):
        asked = log.records[requests[request]]
        name = weights["loads"].get(place_of(int(asked["source"]), int(asked["address"])))
        if name and log.records["size"][created[block]] >= asked["size"]:
            yield int(block), f"weights of {name}"


def _packed(log: Log, created: Array, released: Array, weights: Weights) -> Iterator[tuple[int, str]]:
    """XNNPACK does not say what it allocates for. A block is named only where sizes and counts both fit."""
    sizes = log.records["size"][created]
    lasting = (released == len(log.records)) & (log.records["source"][created] == Source.DIRECT)
    blocks = np.flatnonzero(lasting & (sizes >= _SMALLEST_PACKED))
    markers = log.markers_before(created[blocks])
    seen: set[str] = set()
    for delegate, marker in enumerate(log.delegate_inits):
        own = weights["packed"].get(str(delegate), [])
        by_size: dict[int, list[int]] = defaultdict(list)
        for block in blocks[markers == marker]:
            fitting = (
                one["bytes"] for one in own if 1 <= sizes[block] / max(one["bytes"], 1) <= _MOST_PADDING
            )
            by_size[max(fitting, default=0)].append(int(block))
        for size, alike in by_size.items():
            every = [one for one in own if one["bytes"] == size]
            packed = every if len(every) == len(alike) else _not_yet_cached(every, seen)
            if len(packed) == len(alike):
                names = (f"packed weights of {one['name']}" for one in packed)
                yield from zip(alike, names, strict=True)
        seen.update(one["place"] for one in own)


def _not_yet_cached(weights: Sequence[Weight], seen: set[str]) -> list[Weight]:
    """With its weight cache on, XNNPACK packs each weight once."""
    return list({one["place"]: one for one in weights if one["place"] not in seen}.values())
