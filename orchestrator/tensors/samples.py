"""Fits a file of samples to a model, and lays it out as the runner streams it."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.formats.arrays import Array, encode
from orchestrator.formats.binding import bind, by_number
from orchestrator.formats.language_model import LanguageModel
from orchestrator.formats.memory_use import carried_state
from orchestrator.formats.program import Method, Tensor
from orchestrator.formats.stored_arrays import StoredArray, stored_arrays
from orchestrator.formats.token_distributions import DRAWN, LIKELIEST, LOG_PROBABILITIES, NO_TOKEN, TOKEN_IDS
from orchestrator.storage.derived import keep, keep_pieces
from orchestrator.tensors.decisions import decision_of
from orchestrator.tensors.examples import OUTPUT_NAME, misfit_of_shape, misfit_of_values

_NAMES, _LABEL, _MASK = "sample_names", "label", "attention_mask"
_REMARKS = ("overlap", "truncated")


@dataclass
class Samples:
    """A case's `files`, and the `quality` of its job. Neither holds anything of a sample's content."""

    files: dict[str, HostFile] = field(default_factory=dict)
    job: Json = field(default_factory=dict)


class SampleFile:
    def __init__(self, path: Path, shown: Path) -> None:
        """`shown` is what the user named, from which `path` may have been made."""
        self._arrays, self._shown = stored_arrays(path), shown
        self._digest = hashlib.sha256()  # of the samples themselves, whatever the model's dtypes
        self._samples = Samples()
        for name in _REMARKS:
            if (remark := self._arrays.get(name)) and remark.dtype.kind == "U":
                self._samples.job[name] = str(next(self._arrays.pop(name).pieces())[0])
        if names := self._arrays.pop(_NAMES, None):
            listed = [str(name) for piece in names.pieces() for name in piece]
            self._samples.job["names"] = keep(json.dumps(listed).encode(), ".json").sha256
        for name, array in self._arrays.items():
            if array.dtype.kind not in "biuf" or not array.shape:
                what = "class numbers" if name == _LABEL else "numbers, with a row for each sample"
                raise UsageError(f"`{name}` in {shown} is not an array of {what}", "Save it as one.")
        counts = {name: array.shape[0] for name, array in self._arrays.items()}
        if len(set(counts.values())) != 1 or 0 in counts.values():
            held = ", ".join(f"{name} has {count}" for name, count in counts.items()) or "it has none"
            raise UsageError(
                f"{shown} has no samples, or unlike numbers of them: {held}",
                "Give each array a row for each sample.",
            )
        self._samples.job["samples"] = next(iter(counts.values()))

    def for_method(self, method: Method, names: Sequence[str], architecture: str | None) -> Samples:
        """`names` are the export's arguments."""
        arrays, job = dict(self._arrays), self._samples.job
        label = None if _LABEL in names else arrays.pop(_LABEL, None)
        answers = [key for key in arrays if OUTPUT_NAME.fullmatch(key) and key not in names]
        references = [arrays.pop(key) for key in by_number(answers) or answers]
        self._add_inputs(method, {key: arrays[key] for key in bind(self._shown, list(arrays), names)})
        first = self._add_outputs(method, references)
        shape = first.shape if first.dynamism == "static" or not references else references[0].shape
        shape = shape[1:] if len(shape) > len(first.shape) else shape
        decision = decision_of(first.dtype, shape, architecture, references[:1], has_labels=bool(label))
        job |= {"decision": decision.rule, "kind": decision.kind, "has_state": bool(carried_state(method))}
        places = decision.places(shape) // (shape[0] if job["rows"] > 1 else 1)
        if label:
            self._add_labels(label, places if first.dynamism == "static" or references else None)
            job["classes"] = decision.classes(shape)
            self._keep("labels", label, self._encoded_labels, counts=True)
        if (
            (mask := arrays.get(_MASK))
            and decision.rule is not None
            and math.prod(mask.shape[1:]) == places > 1
        ):
            job["counted"] = places  # what a model says of padding is nobody's answer
            self._keep("counted", mask, lambda piece: encode(piece != 0, "int32"))
        return self._finished()

    def for_language_model(self, model: LanguageModel) -> Samples:
        ids, job = self._arrays.get("input_ids"), self._samples.job
        remedy = "Give `input_ids` a row of token ids for each passage, with -1 after a short one."
        if (
            ids is None
            or ids.dtype.kind not in "iu"
            or ids.shape[1:-1] not in ((), (1,))
            or len(ids.shape) < 2
        ):
            raise UsageError(f"{self._shown} holds no `input_ids` for a language model", remedy)
        job |= {"tokens": ids.shape[-1], "kind": "tokens"}
        if not 2 <= ids.shape[-1] <= model.context_tokens:
            raise UsageError(
                f"The passages of {self._shown} have {ids.shape[-1]} tokens, "
                f"and the model takes 2 to {model.context_tokens}",
                "Cut them into rows that fit, or export with a longer --context-length.",
            )
        self._samples.files["samples.tokens"] = keep_pieces(self._passages(ids, model.vocabulary), ".bin")
        if TOKEN_IDS in self._arrays:
            self._add_distributions(ids, model.vocabulary)
        elif logits := self._arrays.get("output"):
            self._compact_logits(logits, ids, model.vocabulary)
        return self._finished()

    def _finished(self) -> Samples:
        self._samples.job["identity"] = self._digest.hexdigest()[:16]
        return self._samples

    def _keep(
        self, role: str, array: StoredArray, encoded: Callable[[Array], bytes], counts: bool = False
    ) -> None:
        """With `counts`, it is part of what the samples are."""

        def pieces() -> Iterator[bytes]:
            for piece in array.pieces():
                if counts:
                    self._digest.update(piece.tobytes())
                yield encoded(piece)

        self._samples.files[f"samples.{role}"] = keep_pieces(pieces(), ".bin")

    def _add_inputs(self, method: Method, arrays: dict[str, StoredArray]) -> None:
        values = [method.values[index] for index in method.inputs]
        wanted = {place: value for place, value in enumerate(values) if isinstance(value, Tensor)}
        takes = ", ".join(f"{tensor.dtype}{list(tensor.shape)}" for tensor in wanted.values()) or "no tensor"
        remedy = f"`{method.name}` takes {takes}. Give an array of samples for each."
        if len(arrays) != len(wanted) or not wanted:
            held = f"{len(arrays)} inputs ({', '.join(arrays)})"
            raise UsageError(f"{self._shown} holds {held}, not {len(wanted)}", remedy)
        entries: list[Json | None] = [None] * len(values)
        rows = set()
        for number, ((key, array), (place, tensor)) in enumerate(
            zip(arrays.items(), wanted.items(), strict=True)
        ):
            # Samples without a batch's axis are put into batches.
            shape = (
                array.shape[1:]
                if len(array.shape) > len(tensor.shape)
                else (tensor.shape[0], *array.shape[1:])
            )
            rows.add(1 if len(array.shape) > len(tensor.shape) else tensor.shape[0])
            if misfit_of_shape(shape, tensor):
                raise UsageError(f"`{key}` in {self._shown} has shape {list(array.shape)}", remedy)

            def encoded(piece: Array, key: str = key, tensor: Tensor = tensor) -> bytes:
                if misfit := misfit_of_values(piece, tensor):
                    raise UsageError(f"`{key}` in {self._shown} {misfit}", remedy)
                return encode(piece, tensor.dtype)

            entries[place] = {"shape": list(shape)}
            self._keep(f"input.{number}", array, encoded, counts=True)
        if len(rows) > 1:
            raise UsageError(f"The arrays of {self._shown} make batches of unlike sizes", remedy)
        self._samples.job |= {"inputs": entries, "rows": rows.pop()}

    def _add_outputs(self, method: Method, references: Sequence[StoredArray]) -> Tensor:
        """Returns the first, which gives the model's decision."""
        job = self._samples.job
        own = enumerate(map(method.values.__getitem__, method.outputs))
        tensors = [(at, one) for at, one in own if at >= method.written_inputs and isinstance(one, Tensor)]
        gives = ", ".join(f"{tensor.dtype}{list(tensor.shape)}" for _, tensor in tensors) or "no tensor"
        remedy = f"`{method.name}` gives {gives}."
        if not tensors or len(references) > len(tensors):
            raise UsageError(f"{self._shown} holds {len(references)} outputs, not {len(tensors)}", remedy)
        tensors = tensors[: len(references) or None]
        if job["rows"] > 1 and any(tensor.shape[:1] != (job["rows"],) for _, tensor in tensors):
            raise UsageError(
                f"An output of `{method.name}` has no row for each sample of a batch",
                f"{remedy} Give whole batches, with the samples along one more axis.",
            )
        job["outputs"] = [{"index": index} for index, _ in tensors]
        for number, (array, (_, tensor)) in enumerate(zip(references, tensors, strict=False)):
            sizes = [[size for size in shape if size != 1] for shape in (array.shape[1:], tensor.shape)]
            if tensor.dynamism == "static" and sizes[0] != sizes[1][job["rows"] > 1 :]:
                raise UsageError(f"Output {number} of {self._shown} has shape {list(array.shape)}", remedy)
            job["outputs"][number]["elements"], job["reference"] = math.prod(array.shape[1:]), "read"
            self._keep(f"output.{number}", array, lambda piece: encode(piece, "float32"))
        return tensors[0][1]

    def _add_labels(self, label: StoredArray, places: int | None) -> None:
        job = self._samples.job
        job["labels"] = math.prod(label.shape[1:])
        if job["decision"] is None or job["labels"] != (places or job["labels"]):
            decides = f"chooses {places} for each sample" if job["decision"] is not None else "chooses none"
            raise UsageError(
                f"`label` in {self._shown} has shape {list(label.shape)}, but of classes the model {decides}",
                "Give the number of each sample's class, or leave the labels out.",
            )

    def _encoded_labels(self, piece: Array) -> bytes:
        classes = self._samples.job["classes"]
        if (strays := piece[(piece != np.round(piece)) | (piece >= (classes or 2**24))]).size:
            known = f", and the model's classes run from 0 to {classes - 1}" if classes else ""
            raise UsageError(
                f"`label` in {self._shown} holds {strays[0]}{known}",
                "Number the classes as the model does, with -1 for a sample that has none.",
            )
        return encode(piece, "int32")

    def _passages(self, ids: StoredArray, vocabulary: int) -> Iterator[bytes]:
        mask = self._arrays.get(_MASK)
        if mask and mask.shape != ids.shape:
            raise UsageError(f"`{_MASK}` in {self._shown} is not shaped as `input_ids`", "Correct it.")
        masks = mask and (row for piece in mask.pieces() for row in piece)
        predicted = 0
        for piece in ids.pieces():
            rows = piece.astype(np.int64)
            if masks:
                rows[np.array([next(masks) for _ in rows]) == 0] = NO_TOKEN
            real = rows >= 0
            if rows.max() >= vocabulary:
                raise UsageError(
                    f"{self._shown} has the token {rows.max()}, but the model's end at {vocabulary - 1}",
                    "Use the model's own tokenizer.",
                )
            if (real[..., 1:] > real[..., :-1]).any():
                raise UsageError(f"A passage of {self._shown} has padding before a token", "Pad at the end.")
            predicted += int(real[..., 1:].sum())
            self._digest.update(rows.tobytes())
            yield encode(rows, "int64")
        if not predicted:
            raise UsageError(f"No passage of {self._shown} has two tokens", "Give more text.")
        self._samples.job["predicted"] = predicted

    def _predicting(self, array: StoredArray) -> Iterator[Array]:
        """For each passage, the rows of `array` that stand after a token which has a next one."""
        width = self._samples.job["tokens"]
        with self._samples.files["samples.tokens"].path.open("rb") as passages:
            for passage in (passage for piece in array.pieces() for passage in piece):
                length = int((np.frombuffer(passages.read(8 * width), "<i8") >= 0).sum())
                yield passage.reshape(width, -1)[: max(0, length - 1)]

    def _add_distributions(self, ids: StoredArray, vocabulary: int) -> None:
        wanted = (*ids.shape, min(vocabulary, LIKELIEST + DRAWN))
        for name, dtype in ((TOKEN_IDS, "int32"), (LOG_PROBABILITIES, "float32")):
            if (array := self._arrays.get(name)) is None or array.shape != wanted:
                raise UsageError(f"`{name}` in {self._shown} is not of shape {list(wanted)}", "Leave it out.")
            pieces = (encode(rows, dtype) for rows in self._predicting(array))
            self._samples.files[f"samples.{name}"] = keep_pieces(pieces, ".bin")
        self._samples.job["reference"] = "read"
        if surprises := self._arrays.get("reference_nll"):
            self._samples.job["reference_surprise"] = sum(float(one.sum()) for one in surprises.pieces())

    def _compact_logits(self, logits: StoredArray, ids: StoredArray, vocabulary: int) -> None:
        from orchestrator.formats.token_distributions import compact

        if math.prod(logits.shape[1:]) != ids.shape[-1] * vocabulary or logits.shape[-1] != vocabulary:
            raise UsageError(
                f"`output` in {self._shown} has shape {list(logits.shape)}",
                f"Give the {vocabulary} logits after each token, or leave it out.",
            )
        for part, (name, dtype) in enumerate(((TOKEN_IDS, "int32"), (LOG_PROBABILITIES, "float32"))):
            pieces = (encode(compact(rows)[part], dtype) for rows in self._predicting(logits) if len(rows))
            self._samples.files[f"samples.{name}"] = keep_pieces(pieces, ".bin")
        self._samples.job["reference"] = "read"
