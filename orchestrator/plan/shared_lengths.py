"""Gives the lengths of a text encoder's sweep one export, where that runs as fast as one for each would."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from device_agents.errors import Problem
from orchestrator.backends import DEFAULT
from orchestrator.catalogue.shapes import parse_shapes
from orchestrator.export.request import ExportRequest, Source
from orchestrator.plan.exports import supply_of
from orchestrator.plan.workload import Workload
from orchestrator.storage.hub import HubFile

# Those whose attention has no other part that depends on the length, such as a relative bias or a window.
_FAMILIES = ("bert", "distilbert", "roberta", "xlm-roberta", "camembert", "electra")
_PRECISIONS = ("fp32", "int8")
_CONFIG = "config.json"


def with_shared_lengths(sweep: Sequence[Workload]) -> list[Workload]:
    groups: dict[ExportRequest, dict[int, int]] = defaultdict(dict)  # each workload's length, by its place
    for place, one in enumerate(sweep):
        request = one.supply and one.supply.identity
        if isinstance(request, ExportRequest) and (length := _length(request, one)):
            groups[replace(request, shape=None)][place] = length
    shared, is_plain = list(sweep), cache(_is_plain_encoder)
    for request, lengths in groups.items():
        if len(each := sorted(set(lengths.values()))) > 1 and is_plain(request.source):
            supply = supply_of(replace(request, lengths=tuple(each)))
            for place, length in lengths.items():
                settings = replace(sweep[place].settings, shape=f"1x{length}")
                shared[place] = replace(sweep[place], supply=supply, settings=settings)
    return shared


def _length(request: ExportRequest, workload: Workload) -> int | None:
    """The user's own data is cut to a fixed length, so it keeps an export for each."""
    has_data = request.calibration or workload.settings.samples or workload.settings.inputs
    is_suited = request.backend == DEFAULT and request.precision in _PRECISIONS and not has_data
    if not (is_suited and request.shape and request.source.kind in ("hub", "hub_folder")):
        return None
    match list(set(parse_shapes(request.shape))):
        case [(1, length)] if length > 1:
            return length
    return None


def _is_plain_encoder(source: Source) -> bool:
    with suppress(Problem, OSError, ValueError, AttributeError):  # the export says what is wrong
        file = HubFile(source.location, _CONFIG, source.revision)
        path = (file.downloaded() or file.download()) if source.kind == "hub" else source.path / _CONFIG
        config = json.loads(path.read_bytes()) if path else {}
        return config.get("model_type") in _FAMILIES and not config.get("is_decoder")
    return False
