"""The samples of `--calibration`: they set int8's ranges, and the first of them is the example input."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from orchestrator.export.request import ExportRequest
from orchestrator.export.worker.sampling import calls_in, with_tensors
from orchestrator.export.worker.sources import Example


@dataclass(frozen=True)
class _Samples:
    """Read again for each use, so that they need no memory."""

    example: Example
    request: ExportRequest

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        for call in calls_in(Path(str(self.request.calibration)), self.example, self.request, labelled=False):
            yield with_tensors(self.example, call.tensors)


def calibrated(example: Example, request: ExportRequest, names: Sequence[str] | None = None) -> Example:
    if request.calibration is None:
        return example
    samples = _Samples(replace(example, input_names=tuple(names or example.argument_names)), request)
    args, kwargs = next(calls := iter(samples))
    facts = example.facts | {"calibration_samples": 1 + sum(1 for _ in calls)}
    return replace(example, args=args, kwargs=kwargs, samples=samples, facts=facts)
