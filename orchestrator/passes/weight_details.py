"""Names a model's weights by the modules that use them, and finds the tables that it only looks up."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from device_agents.errors import UsageError
from orchestrator import backends
from orchestrator.formats.origins import load_origins, origins_of
from orchestrator.formats.program import Method
from orchestrator.formats.pte import read_program
from orchestrator.formats.weights import Span, WeightFile
from orchestrator.plan.model import Case
from orchestrator.readings.weights import Table, Weights, place_of

_LOOKUPS = ("aten::embedding.", "quantized_decomposed::embedding_", "torchao::_embedding_")
_SMALLEST_TIED = 64 << 10  # small tensors, such as rows of ones, are often equal by chance


@dataclass(frozen=True)
class _Use:
    file: int
    span: Span
    name: str
    shape: tuple[int, ...]
    looked_up: int | None = None  # how many of its rows
    packed_by: int | None = None  # the delegate

    @property
    def place(self) -> str:
        return place_of(self.file, self.span.offset)


def describe(case: Case) -> Weights:
    roles = ["model", *(role for role in case.files if role.startswith("data"))]
    files = [WeightFile(case.files[role].path) for role in roles]
    methods = read_program(case.files["model"].path).methods
    parts = case.job.get("language_model", {})
    others = filter(None, (parts.get("encoder"), parts.get("embedding", {}).get("method")))
    loaded = dict.fromkeys([case.method, *(case.at_step(step).method for step in case.steps), *others])
    uses = {name: list(_Uses(case, methods[name], files).all()) for name in loaded}
    every = [use for own in uses.values() for use in own]
    names = _with_ties(every, files)

    weights: Weights = {"loads": dict(names), "packed": {}, "tables": list(_tables(case, every))}
    if segment := files[0].constant_segment:
        end = segment.offset + segment.size
        inside = {
            use.place: use for use in every if use.file == 0 and segment.offset <= use.span.offset < end
        }
        if inside:
            largest = max(inside.values(), key=lambda use: use.span.size)
            more = f" and {len(inside) - 1} more" * (len(inside) > 1)
            weights["loads"][place_of(0, segment.offset)] = names[largest.place] + more
    # The runner's log counts delegates through all the methods that it loads.
    first = 0
    for name, own in uses.items():
        for use in (use for use in own if use.packed_by is not None):
            weights["packed"].setdefault(str(first + (use.packed_by or 0)), []).append(
                {"name": names[use.place], "place": use.place, "bytes": use.span.size}
            )
        first += len(methods[name].delegates)
    return weights


def _with_ties(uses: list[_Use], files: list[WeightFile]) -> dict[str, str]:
    """Each place's name. Copies of one tensor, as a tied embedding has, all get the first one's too."""
    names: dict[str, str] = {}
    firsts: dict[tuple[int, bytes], str] = {}
    for use in (use for use in uses if use.place not in names):
        is_large = use.span.size >= _SMALLEST_TIED
        first = firsts.setdefault(files[use.file].fingerprint(use.span), use.name) if is_large else use.name
        names[use.place] = use.name if first == use.name else f"{use.name} = {first}"
    return names


def _tables(case: Case, uses: list[_Use]) -> Iterator[Table]:
    by_place: dict[str, list[_Use]] = defaultdict(list)
    for use in uses:
        by_place[use.place].append(use)
    for own in (own for own in by_place.values() if all(use.looked_up for use in own)):
        used = sum(use.looked_up or 0 for use in own)
        if case.language:
            prompt = len(case.job.get("prompt_ids", ())) or case.job["prompt_tokens"]
            used = case.job.get("depth", 0) + prompt + case.job["generate_tokens"]
        yield {"name": own[0].name, "bytes": own[0].span.size, "rows": own[0].shape[0], "rows_used": used}


class _Uses:
    """Of one method. CPU kernels' come first, so that a tied weight is known by its embedding."""

    def __init__(self, case: Case, method: Method, files: list[WeightFile]) -> None:
        self._model, self._method, self._files = case.files["model"], method, files
        self._handles: dict[str, int | list[int]] = {}
        self._modules: dict[str, str | None] = {}
        with suppress(UsageError):  # the trace pass tells what is wrong with an ETRecord
            if every := load_origins(self._model):
                origins = origins_of(every, method.name, method.instructions)
                self._handles = origins["handles"]
                self._modules = {handle: origin["module"] for handle, origin in origins["nodes"].items()}

    def all(self) -> Iterator[_Use]:
        yield from self._by_kernels()
        yield from self._by_delegates()

    def _by_kernels(self) -> Iterator[_Use]:
        method, offsets = self._method, self._files[0].constant_offsets
        for position, call in enumerate(method.instructions):
            indices = method.tensor_indices(call.args)
            for index in (index for index in indices if method.tensor(index).constant):
                tensor = method.tensor(index)
                if tensor.external:
                    stored = self._stored(tensor.name)
                elif tensor.data_index < len(offsets):
                    stored = 0, Span(offsets[tensor.data_index], tensor.nbytes)
                else:
                    continue
                looked_up = None
                if call.name.startswith(_LOOKUPS) and len(tensor.shape) > 0 and index in indices[:-2]:
                    looked_up = math.prod(method.tensor(indices[-1]).shape[:-1])
                name = self._modules.get(str(self._handles.get(str(position)))) or tensor.name
                if stored:
                    yield _Use(*stored, name or _typed(tensor.dtype, tensor.shape), tensor.shape, looked_up)

    def _by_delegates(self) -> Iterator[_Use]:
        for backend in backends.of_program({delegate.backend for delegate in self._method.delegates}):
            for weight in backend.stored_weights(self._model.path, self._method.name):
                if stored := self._stored(weight.key):
                    name = self._modules.get(str(weight.handle)) or _typed(weight.dtype, weight.shape)
                    yield _Use(*stored, name, weight.shape, packed_by=weight.packed_by)

    def _stored(self, key: str | None) -> tuple[int, Span] | None:
        found = ((number, file.named[key]) for number, file in enumerate(self._files) if key in file.named)
        return next(found, None) if key else None


def _typed(dtype: str, shape: tuple[int, ...]) -> str:
    return f"{dtype}[{','.join(map(str, shape))}]"
