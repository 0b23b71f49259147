"""The few samples on which the modules are tried, in a seeded order, and the model that takes them."""

import math
import random
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import torch

from orchestrator.backends import DEFAULT
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker.sampling import calls_in
from orchestrator.export.worker.sources import Example
from orchestrator.formats.stored_arrays import stored_arrays
from orchestrator.formats.token_distributions import NO_TOKEN

_MOST_SAMPLES = 64
_MOST_TOKENS = 64


class Probe(NamedTuple):
    """One call."""

    tensors: list[Any]
    samples: list[int]  # their indices
    tokens: int = 0  # that a language model predicts in it


def probes_of_calls(example: Example, request: ExportRequest, path: Path) -> tuple[Example, list[Probe]]:
    sizes = [len(call.samples) for call in calls_in(path, example, request)]
    rows = sizes[0]
    places = _chosen(len(sizes), max(2, math.ceil(_MOST_SAMPLES / rows)))
    found = {
        place: Probe(call.tensors, [place * rows + row for row in range(sizes[place])])
        for place, call in enumerate(calls_in(path, example, request))
        if place in places
    }
    probes = [found[place] for place in places]
    return _without_padding(example, probes) if _ignores_padding(example, request) else (example, probes)


def probes_of_passages(model: Any, path: Path) -> tuple[Example, list[Probe]]:
    ids = stored_arrays(path)["input_ids"]
    places, found = _chosen(ids.shape[0], _MOST_SAMPLES), {}
    for place, piece in enumerate(ids.pieces(1)):
        if place in places:
            tokens = torch.from_numpy(piece[:, :_MOST_TOKENS])
            found[place] = Probe([tokens.clamp(min=0)], [place], int((tokens != NO_TOKEN).sum()) - 1)
    probes = [found[place] for place in places]
    return Example(model, tuple(probes[0].tensors), facts={"generation": {}}), probes


def _chosen(count: int, most: int) -> list[int]:
    return random.Random(0).sample(range(count), min(count, most))


def _ignores_padding(example: Example, request: ExportRequest) -> bool:
    """As a checkpoint that classifies text does, where no range was set on padded samples."""
    is_text = example.input_names == ("input_ids", "attention_mask")
    is_dynamic = request.backend == DEFAULT and not request.calibration
    return is_text and is_dynamic and "SequenceClassification" in example.facts.get("architecture", "")


def _without_padding(example: Example, probes: list[Probe]) -> tuple[Example, list[Probe]]:
    """Sentences are short, so this leaves time for several times as many."""
    used = torch.cat([probe.tensors[1] for probe in probes]).any(0)
    length = int(used.nonzero().max()) + 1 if used.any() else len(used)
    cut = [probe._replace(tensors=[one[:, :length].clone() for one in probe.tensors]) for probe in probes]
    return replace(example, args=tuple(cut[0].tensors)), cut
