"""A task: the user's samples as the model takes them, with what eager PyTorch makes of each."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import torch

from device_agents.errors import UsageError
from orchestrator.export.labels import Classes
from orchestrator.export.request import ExportRequest
from orchestrator.export.samples import PREPARED
from orchestrator.export.worker.causes import step
from orchestrator.export.worker.modules import as_array, state_restored, tensors_in
from orchestrator.export.worker.sampling import ANSWERS, Call, calls_in, is_numpy, with_tensors
from orchestrator.export.worker.sources import Example
from orchestrator.export.worker.stages import Load
from orchestrator.formats import token_distributions
from orchestrator.formats.stored_arrays import ArrayWriter, stored_arrays

_NAMES = "sample_names"


def run(work: Path, request: ExportRequest, load: Load, path: Path) -> None:
    with step(work, "loading the model"):
        model = causal_model_of(request)
    example = None if model else load()
    with step(work, "running the samples"), torch.no_grad(), ArrayWriter(work / PREPARED) as writer:
        if example:
            _write_calls(writer, example, request, path)
        else:
            _write_passages(writer, model, request, path)


def causal_model_of(request: ExportRequest) -> Any:
    """Only a checkpoint needs transformers."""
    if request.source.kind not in ("hub", "hub_folder"):
        return None
    from orchestrator.export.worker.passages import causal_model

    return causal_model(request)


def _write_calls(writer: ArrayWriter, example: Example, request: ExportRequest, path: Path) -> None:
    names = example.argument_names
    given = stored_arrays(path) if is_numpy(path) else {}
    answers = {key: array for key, array in given.items() if ANSWERS.fullmatch(key) and key not in names}
    calibration = calls_in(Path(request.calibration), example, request, False) if request.calibration else ()
    calibrated = {_digest(sample) for call in calibration for sample in call.samples}
    count = shared = cut = 0
    labels, sample_names = [], []
    for call in calls_in(path, example, request):
        writer.add(dict(zip(names, (_rows(tensor, call) for tensor in call.tensors), strict=True)))
        if not answers.keys() - {"label"}:
            args, kwargs = with_tensors(example, call.tensors)
            with state_restored(example.module.buffers()):  # as on the device, each starts afresh
                outputs = [one.clone() for one in tensors_in(example.module(*args, **kwargs))]
            keys = [f"output_{place}" for place in range(len(outputs))] if len(outputs) > 1 else ["output"]
            writer.add({key: _rows(output, call) for key, output in zip(keys, outputs, strict=True)})
        count, cut = count + len(call.samples), cut + call.cut
        shared += sum(_digest(sample) in calibrated for sample in call.samples) if calibrated else 0
        labels += call.labels
        sample_names += call.names
    for key, array in answers.items():
        if not array.shape or array.shape[0] != count:
            raise UsageError(
                f"`{key}` in {path} is not one for each of its {count} samples", "Save it again."
            )
        for piece in array.pieces(1):
            writer.add({key: piece})
    if set(labels) - {Classes.NONE}:
        writer.whole["label"] = np.array(labels, np.int64)
    if sample_names:
        writer.whole[_NAMES] = np.array(sample_names)
    if shared:
        writer.whole["overlap"] = np.array(f"{shared} of the {count} samples are also in --calibration")
    if cut:
        writer.whole["truncated"] = np.array(f"{cut} of the {count} samples were cut to the input's length")


def _rows(tensor: Any, call: Call) -> Any:
    batch = len(call.tensors[0]) if call.rows else None
    if batch is not None and tensor.shape[:1] == (batch,):
        return as_array(tensor[: call.rows])
    if batch not in (None, 1):
        remedy = "Give each array a first axis of whole batches, or a --shape that starts with 1."
        raise UsageError(f"an output has no row for each of a batch's {batch} samples", remedy)
    return as_array(tensor[None])


def _digest(sample: list[Any]) -> bytes:
    return hashlib.sha256(b"".join(as_array(tensor).tobytes() for tensor in sample)).digest()


def _write_passages(writer: ArrayWriter, model: Any, request: ExportRequest, path: Path) -> None:
    from orchestrator.export.worker.passages import passages_in

    names = []
    for name, tokens in passages_in(path, model, request):
        [logits] = model(tokens[tokens != token_distributions.NO_TOKEN][None])
        surprise = torch.nn.functional.cross_entropy(logits[:-1], tokens[1 : len(logits)], reduction="none")
        padding = ((0, len(tokens) - len(logits)), (0, 0))
        ids, logs = (np.pad(one, padding)[None] for one in token_distributions.compact(logits.numpy()))
        writer.add(
            {
                "input_ids": tokens.numpy()[None],
                token_distributions.TOKEN_IDS: ids,
                token_distributions.LOG_PROBABILITIES: logs,
                "reference_nll": surprise.double().sum().numpy()[None],
            }
        )
        names.append(name)
    if not names:
        raise UsageError(f"{path} holds no passage of two tokens or more", "Check the path.")
    if all(names):
        writer.whole[_NAMES] = np.array(names)
