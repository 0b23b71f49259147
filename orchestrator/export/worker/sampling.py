"""Turns the user's samples into calls of the model, one at a time."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree as pytree

from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker.modules import tensors_in
from orchestrator.export.worker.sources import Example
from orchestrator.formats.binding import bind
from orchestrator.formats.stored_arrays import StoredArray, stored_arrays

ANSWERS = re.compile(r"label|output(_?[0-9]+)?")
_NOTES = ("sample_names", "overlap", "truncated")


@dataclass
class Call:
    tensors: list[Any]  # as the model takes them. The last sample fills up the last batch
    rows: int | None  # the samples along their first axis, or None where the whole call is one
    names: list[str] = field(default_factory=list)
    labels: list[int] = field(default_factory=list)
    cut: int = 0  # samples that were longer than the input

    @property
    def samples(self) -> list[list[Any]]:
        if self.rows is None:
            return [self.tensors]
        return [[tensor[row] for tensor in self.tensors] for row in range(self.rows)]


def is_numpy(path: Path) -> bool:
    if path.is_dir():
        return False
    with path.open("rb") as stream:
        return path.suffix.casefold() in (".npz", ".npy") or stream.read(6).startswith(
            (b"\x93NUMPY", b"PK\x03")
        )


def calls_in(path: Path, example: Example, request: ExportRequest, labelled: bool = True) -> Iterator[Call]:
    likes = tensors_in((example.args, example.kwargs))
    if is_numpy(path):
        calls = _of_arrays(path, example, likes)
    elif request.source.kind in ("hub", "hub_folder"):
        from orchestrator.export.worker.processing import processed

        calls = _batched(processed(path, request, example.argument_names, likes, labelled), likes)
    else:
        raise UsageError(
            f"{path} is no .npz, and only a Hugging Face checkpoint says how to prepare other samples",
            f"Save them with numpy.savez(file, {'=..., '.join(example.argument_names)}=...).",
        )
    if (first := next(calls, None)) is None:
        raise UsageError(f"{path} holds no samples", "Check the path.")
    return itertools.chain([first], calls)


def with_tensors(example: Example, tensors: Sequence[Any]) -> tuple[Any, Any]:
    """The example's arguments and keywords, with these in place of its own tensors."""
    given = iter(tensors)
    args, kwargs = pytree.tree_map_only(
        torch.Tensor, lambda _: next(given).clone(), (example.args, example.kwargs)
    )
    return args, kwargs


def _batched(samples: Iterator[Call], likes: list[Any]) -> Iterator[Call]:
    while batch := list(itertools.islice(samples, len(likes[0]))):
        columns = zip(*(one.tensors for one in batch), strict=True)
        yield Call(
            [_filled(torch.cat(column), like) for column, like in zip(columns, likes, strict=True)],
            len(batch),
            [name for one in batch for name in one.names],
            [label for one in batch for label in one.labels],
            sum(one.cut for one in batch),
        )


def _filled(rows: Any, like: Any) -> Any:
    if rows.shape != like.shape:
        rows = torch.cat([rows, rows[-1:].expand(len(like) - len(rows), *rows.shape[1:])])
    return torch.empty_like(like).copy_(rows)


def _of_arrays(path: Path, example: Example, likes: list[Any]) -> Iterator[Call]:
    names, arrays = example.argument_names, stored_arrays(path)
    keys = [key for key in arrays if key in names or not (ANSWERS.fullmatch(key) or key in _NOTES)]
    takes = ", ".join(f"{str(like.dtype)[6:]} {show_shapes([like.shape])}" for like in likes)
    remedy = f"The model takes {takes}. Give an array of samples for each, or change --shape."
    if len(keys) != len(likes):
        raise UsageError(f"{path} holds {len(keys)} arrays of inputs, not {len(likes)}", remedy)
    chosen = [arrays[key] for key in bind(path, keys, names)]
    if example.program and example.program.range_constraints:
        likes = [_resized(like, array) for like, array in zip(likes, chosen, strict=True)]
    for array, like in zip(chosen, likes, strict=True):
        if misfit := _misfit(array, like):
            raise UsageError(f"`{array.name}` in {path} {misfit}", remedy)
    # Without a batch's axis, samples are put into batches.
    steps = [1 if one.shape[1:] == like.shape else len(like) for one, like in zip(chosen, likes, strict=True)]
    by_rows = all(len(one.shape) == like.ndim for one, like in zip(chosen, likes, strict=True))
    if len({one.shape[0] / step for one, step in zip(chosen, steps, strict=True)}) > 1:
        raise UsageError(f"The arrays of {path} hold different numbers of samples", remedy)
    for parts in zip(*(one.pieces(step) for one, step in zip(chosen, steps, strict=True)), strict=True):
        tensors = []
        for array, part, like in zip(chosen, parts, likes, strict=True):
            given = torch.from_numpy(part if part.ndim == like.ndim else part[0, ...])
            tensors.append(_filled(given, like))
            if not tensors[-1].isfinite().all():
                raise UsageError(f"`{array.name}` in {path} holds NaN or infinity", remedy)
            if not like.is_floating_point() and not given.to(like.dtype).to(given.dtype).equal(given):
                raise UsageError(f"`{array.name}` in {path} has values that the input cannot hold", remedy)
        yield Call(tensors, len(parts[0]) if by_rows else None)


def _resized(like: Any, array: StoredArray) -> Any:
    """A program with dynamic dimensions checks the shape itself."""
    if len(array.shape) == like.ndim + 1:
        return like.new_empty(array.shape[1:])
    return like.new_empty((*like.shape[:1], *array.shape[1:])) if len(array.shape) == like.ndim else like


def _misfit(array: StoredArray, like: Any) -> str | None:
    if array.dtype.kind not in ("f" if like.is_floating_point() else "biu"):
        return f"is {array.dtype.name}"
    fits = array.shape[1:] == like.shape or (
        len(array.shape) == like.ndim and array.shape[1:] == like.shape[1:]
    )
    return None if fits and array.shape else f"has shape {show_shapes([array.shape])}"
