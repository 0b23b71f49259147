"""A task: each module's own harm to the final output, and what keeping the worst of them wins back.

A module is quantized alone, in a model that is otherwise exact, so it inherits no error.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import _pytree as pytree

from device_agents.contract import Json
from orchestrator.catalogue.samples import DIAGNOSIS
from orchestrator.export.keeping import KEPT_PRECISIONS, Rule
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker import backends, quantizing
from orchestrator.export.worker.capturing import program_of
from orchestrator.export.worker.causes import step
from orchestrator.export.worker.eager_samples import causal_model_of
from orchestrator.export.worker.modules import modules_by_name
from orchestrator.export.worker.probes import Probe, probes_of_calls, probes_of_passages
from orchestrator.export.worker.roundings import PartlyQuantized, Rounding, roundings_in
from orchestrator.export.worker.sampling import with_tensors
from orchestrator.export.worker.sources import Example
from orchestrator.export.worker.stages import Load

_MOST_WORK = 2e12  # multiplications: about a minute of one core
_WORK_OF_A_WEIGHT = 15  # fetching one takes as long as that many of them
_WORK_FOR_THREADS = 1e8  # in a smaller call, threads mostly wait for each other
_FEWEST_PROBES = 2
_KEPT_COUNTS = (1, 2, 3, 5, 8)


class _Mix(NamedTuple):
    """What is quantized in one run."""

    roundings: Sequence[Rounding]
    precisions: Mapping[str, str]  # by layer


def run(work: Path, request: ExportRequest, load: Load, path: Path) -> None:
    with step(work, "loading the model"):
        model = causal_model_of(request)
    example, probes = probes_of_passages(model, path) if model else probes_of_calls(load(), request, path)
    with step(work, "quantizing each module alone"), torch.no_grad():
        (work / DIAGNOSIS).write_text(json.dumps(diagnose(example, request, probes)))


def diagnose(example: Example, request: ExportRequest, probes: Sequence[Probe]) -> Json:
    precisions, program = quantizing.layer_precisions(example, request), program_of(example)
    if quantizing.is_by_graph(example, request):
        is_transformer = backends.is_transformer(program.graph)
        module, _ = quantizing.quantize_graph(program, example, request, is_transformer, fold=False)
    else:
        module = program.module(check_guards=False)
    layers = modules_by_name(example.module, request)
    trials = _Trials(PartlyQuantized(module, {name: layers[name] for name in precisions}, request), example)
    whole = _Mix(roundings_in(module.graph, request), precisions)
    names = list(dict.fromkeys([*(rounding.module for rounding in whole.roundings), *precisions]))

    # What was chosen on some samples is tried on others, or chance would look like a gain.
    ranking, trying = trials.affordable(probes, runs=len(names) / 2 + 4 * len(_KEPT_COUNTS))
    noises = dict(zip(names, trials.noises([_alone(whole, name) for name in names], ranking), strict=True))
    names.sort(key=lambda name: -noises[name])
    total, work = sum(noises.values()) or 1.0, trials.work_shares()
    remedies = {rules: mix for rules, mix in _remedies(whole, noises, work, request) if any(mix)}
    noise, *left = trials.noises([whole, *remedies.values()], trying)
    return {
        "measure": "kl_divergence" if probes[0].tokens else "noise",
        "by_module": [
            {"module": name, "harm": noises[name] / total, "alone": noises[name]} for name in names
        ],
        "work": work,
        "samples": [sample for probe in trying for sample in probe.samples],
        "whole": noise,
        "remedies": [
            {"modules": [rule.pattern for rule in rules], "precision": rules[0].precision, "left": one}
            for rules, one in zip(remedies, left, strict=True)
        ],
    }


def _alone(whole: _Mix, module: str) -> _Mix:
    own = {name: precision for name, precision in whole.precisions.items() if name == module}
    return _Mix([rounding for rounding in whole.roundings if rounding.module == module], own)


def _remedies(
    whole: _Mix, noises: Mapping[str, float], work: Mapping[str, float], request: ExportRequest
) -> Iterator[tuple[tuple[Rule, ...], _Mix]]:
    """The most harmful few, and the few that are most harmful for their work."""
    floats = KEPT_PRECISIONS.get(request.backend, ())[:1]
    for precision in (*floats, *["int8"] * (request.quantize == "8da4w")):
        able = [name for name in noises if name and noises[name] and whole.precisions.get(name) != precision]
        for costs in (dict.fromkeys(able, 1.0), {name: work.get(name, 0) + 0.1 / len(able) for name in able}):
            order = sorted(able, key={name: -noises[name] / costs[name] for name in able}.__getitem__)
            for count in (count for count in _KEPT_COUNTS if count <= (len(able) + 1) // 2):
                held = (one.holders for one in whole.roundings if one.module in order[:count])
                rules = [Rule(name, precision) for name in sorted(set(order[:count]).union(*held) - {""})]
                outermost = tuple(
                    one for one in rules if sum(each.covers(one.pattern) for each in rules) == 1
                )
                yield outermost, _keeping(whole, outermost)


def _keeping(whole: _Mix, rules: Sequence[Rule]) -> _Mix:
    def is_kept(module: str) -> bool:
        return any(rule.covers(module) for rule in rules)

    precisions = {
        name: rules[0].precision if is_kept(name) else own for name, own in whole.precisions.items()
    }
    return _Mix(
        [rounding for rounding in whole.roundings if not all(map(is_kept, rounding.holders))],
        {name: precision for name, precision in precisions.items() if not precision.startswith("fp")},
    )


class _Trials:
    def __init__(self, model: PartlyQuantized, example: Example) -> None:
        self._model, self._example = model, example

    def affordable(self, probes: Sequence[Probe], runs: float) -> tuple[Sequence[Probe], Sequence[Probe]]:
        """Two sets, which are the same only where there is a single probe."""
        self._model.exact(self._inputs(probes[0]))
        each = sum(self._model.work.values()) + _WORK_OF_A_WEIGHT * self._model.weights
        if each < _WORK_FOR_THREADS:
            torch.set_num_threads(1)
        chosen = probes[: 2 * max(_FEWEST_PROBES, int(_MOST_WORK / max(1, each * runs)))]
        return chosen[::2], chosen[1::2] or chosen

    def work_shares(self) -> dict[str, float]:
        return {name: one / sum(self._model.work.values()) for name, one in self._model.work.items() if one}

    def noises(self, mixes: Sequence[_Mix], probes: Sequence[Probe]) -> list[float]:
        """For each, the worst output's noise over its signal, or a language model's KL divergence."""
        sums: Any = 0
        for probe in probes:
            inputs = self._inputs(probe)
            exact = self._model.exact(inputs)
            sums += np.array([_errors(self._model.quantized(inputs, *mix), exact, probe) for mix in mixes])
        errors, signals = np.moveaxis(sums, -1, 0)
        return [float(one) for one in (errors / np.where(signals > 0, signals, 1)).max(axis=1)]

    def _inputs(self, probe: Probe) -> list[Any]:
        return list(pytree.tree_leaves(with_tensors(self._example, probe.tensors)))


def _errors(actual: list[Any], exact: list[Any], probe: Probe) -> list[tuple[float, float]]:
    """Each output's error, and what that is divided by."""
    if probe.tokens:
        own, other = (one[0][0, : probe.tokens].log_softmax(-1) for one in (actual, exact))
        divergence = (other.exp() * (other - own)).nan_to_num(0.0).sum(dtype=torch.float64)
        return [(max(float(divergence), 0.0), probe.tokens)]
    return [
        (energy(one.double() - other.double()), energy(other))
        for one, other in zip(actual, exact, strict=True)
    ]


def energy(values: Any) -> float:
    """An infinity is how a model rules a class out."""
    return float(values.double().nan_to_num(0.0, 0.0, 0.0).square().sum())
