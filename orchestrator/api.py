"""ptebench's Python API: run a benchmark, and load a run. Nothing else in the package is public."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

from device_agents.errors import Problem, UsageError
from orchestrator.analysis.memory import read_timeline
from orchestrator.analysis.memory.timeline import (
    MemoryAction,
    MemoryBlock,
    MemoryCategory,
    MemoryEvent,
    MemoryTimeline,
)
from orchestrator.catalogue import exit_status
from orchestrator.catalogue import result as stored
from orchestrator.catalogue.metrics import measured, metric_named
from orchestrator.catalogue.settings import SETTINGS
from orchestrator.catalogue.text import nearest
from orchestrator.config.rules import parse_budget
from orchestrator.config.setting_values import parse_choices, parse_setting
from orchestrator.execute.display import Display
from orchestrator.export.request import BACKENDS, PRECISIONS
from orchestrator.pipeline import run as pipeline
from orchestrator.pipeline.documents import current_document
from orchestrator.plan.model import Delivery
from orchestrator.plan.request import Request
from orchestrator.publish.fetch import open_run
from orchestrator.runfolder import CaseFolder, RunFolder
from orchestrator.storage.cache import trim_if_grown

__all__ = [
    "Comparison",
    "MemoryAction",
    "MemoryBlock",
    "MemoryCategory",
    "MemoryEvent",
    "MemoryTimeline",
    "Problem",
    "Result",
    "Run",
    "UsageError",
    "benchmark",
    "load_run",
]

_PathLike = str | os.PathLike[str]
_Setting = _PathLike | float | Sequence[str] | Sequence[int] | None
_AXES = {"backend": ("backends", BACKENDS), "precision": ("precisions", PRECISIONS)}


@dataclass(frozen=True)
class Result:
    """One method of one model on one device. Times are medians; a figure that was not measured is None."""

    model: str
    method: str
    device: str
    variant: Mapping[str, str]
    status: Literal["ok", "failed"]
    error: str | None
    latency_ms: float | None
    latency_ci95_ms: tuple[float, float] | None
    load_ms: float | None
    first_inference_ms: float | None
    peak_rss_bytes: int | None
    counters: Mapping[str, float | None]
    artifacts: Mapping[str, Path] = field(repr=False)
    document: Mapping[str, Any] = field(repr=False)  # its whole entry in result.json
    _folder: CaseFolder = field(repr=False, compare=False)

    @property
    def metrics(self) -> Mapping[str, float]:
        """Every metric that was measured, by its name."""
        return measured(cast(stored.Result, self.document))

    def metric(self, name: str) -> float | None:
        """By any of its names, such as `load_time`, `load` or `load_ms`."""
        return self.metrics.get(metric_named(name).name)

    def memory_timeline(self) -> MemoryTimeline | None:
        """None unless the `memory` pass finished."""
        return read_timeline(self._folder)


@dataclass(frozen=True)
class Comparison:
    model: str
    device: str
    metric: str
    ratio: float | None  # new / base
    ci95: tuple[float, float] | None
    verdict: Literal["faster", "slower", "same", "inconclusive", "missing"]


@dataclass(frozen=True)
class Run:
    run_id: str
    path: Path
    results: tuple[Result, ...]
    comparisons: tuple[Comparison, ...]
    document: Mapping[str, Any] = field(repr=False)  # the whole of result.json

    @property
    def ok(self) -> bool:
        """What exit status 0 says: all that was asked for was checked, and no regression was shown."""
        return exit_status.of_document(cast(stored.Document, self.document)) == exit_status.DONE


def benchmark(
    *targets: _PathLike,
    devices: Sequence[str] = (),
    methods: Sequence[str] = (),
    budget: Sequence[str] = (),
    inventory: _PathLike | None = None,
    out: _PathLike | None = None,
    upload: str | None = None,
    **settings: _Setting,
) -> Run:
    """Does what `orchestrate TARGETS` does, silently. `settings` are its flags, such as `threads=2`.

    A failed benchmark is a failed `Result`. Bad input raises `UsageError`, and a failed upload `Problem`.
    """
    texts = {name: _flag_text(value) for name, value in settings.items() if value is not None}
    overrides = {
        _AXES[name][0] if name in _AXES else name: _parse(name, text) for name, text in texts.items()
    }
    lists = {"devices": _several(devices), "methods": _several(methods)}
    if not all(name.strip() for names in lists.values() for name in names):
        raise UsageError("A device or a method has an empty name", "Name it, or leave it out.")
    overrides |= {name: values for name, values in lists.items() if values}
    if budget:
        overrides["budgets"] = tuple(map(parse_budget, _several(budget)))
    paths = [os.fspath(target) for target in targets]
    request = Request(paths, overrides, _path(inventory), Delivery(upload=upload))

    flags = [("device", name) for name in lists["devices"]] + [("method", name) for name in lists["methods"]]
    flags += [("budget", text) for text in _several(budget)]
    flags += [("devices", os.fspath(inventory))] if inventory else []
    flags += [(name.replace("_", "-"), text) for name, text in texts.items() if settings[name] is not False]
    command = ["orchestrate", *paths, *(f"--{flag}" + f"={text}" * (text != "True") for flag, text in flags)]

    finished = pipeline.start(request.plan(command), _path(out), Display())
    trim_if_grown()
    if finished.interrupted:
        raise KeyboardInterrupt(f"{finished.run.path} holds what was measured")
    if finished.problems:
        raise finished.problems[0]
    return _run(finished.run, finished.document)


def load_run(location: _PathLike) -> Run:
    """A run folder, `s3://BUCKET/PREFIX/RUN_ID`, or `s3://BUCKET/PREFIX@BRANCH` for that branch's latest."""
    folder = open_run(os.fspath(location))
    return _run(folder, current_document(folder))


def _flag_text(value: _Setting) -> str:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return ",".join(map(str, value)) if isinstance(value, list | tuple | range) else str(value)


def _parse(name: str, text: str) -> Any:
    if name not in SETTINGS and name not in _AXES:
        raise UsageError(
            f"There is no setting {name!r}", nearest(name, [*SETTINGS, *_AXES, "devices", "methods"])
        )
    try:
        return parse_choices(_AXES[name][1], text) if name in _AXES else parse_setting(name, text)
    except UsageError as error:
        raise UsageError(f"{name}: {error.message}", error.remedy) from error


def _several(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _path(given: _PathLike | None) -> Path | None:
    return None if given is None else Path(given).expanduser()


def _interval(bounds: Sequence[float] | None) -> tuple[float, float] | None:
    return (bounds[0], bounds[1]) if bounds else None


def _run(run: RunFolder, document: stored.Document) -> Run:
    path = run.path.absolute()
    folders = {case.id: CaseFolder(path, case) for case in run.plan.cases}
    results = tuple(_result(folders[entry["id"]], entry) for entry in document["results"])
    comparisons = tuple(
        Comparison(c["model"], c["device"], c["metric"], c["ratio"], _interval(c["ci95"]), c["verdict"])
        for c in document["comparisons"]
    )
    return Run(document["run_id"], path, results, comparisons, document)


def _result(folder: CaseFolder, entry: stored.Result) -> Result:
    peak = metric_named("peak_rss_bytes").of(entry)
    return Result(
        model=entry["model"],
        method=entry["method"],
        device=entry["device"],
        variant=entry["variant"],
        status=entry["status"],
        error=entry["error"],
        counters=entry["counters"],
        latency_ms=entry["latency_ms"]["median"],
        latency_ci95_ms=_interval(entry["latency_ms"]["ci95"]),
        load_ms=entry["load_ms"]["median"],
        first_inference_ms=entry["first_inference_ms"]["median"],
        peak_rss_bytes=None if peak is None else round(peak),
        artifacts={name: folder.run_path / path for name, path in entry["artifacts"].items()},
        document=entry,
        _folder=folder,
    )
