"""A causal language model as transformers runs it, and the passages of text that it is judged on."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from device_agents.errors import UsageError
from orchestrator.export.request import ExportRequest
from orchestrator.export.texts import documents_in
from orchestrator.export.worker import hugging_face, language_model
from orchestrator.export.worker.cached_decoder import use_linear_layers
from orchestrator.export.worker.processing import pretrained, tokenizer_of
from orchestrator.export.worker.sampling import is_numpy
from orchestrator.formats.stored_arrays import stored_arrays
from orchestrator.formats.token_distributions import NO_TOKEN

PASSAGE_TOKENS = 128


class AllLogits(torch.nn.Module):  # type: ignore[misc]
    """Its layers have the names and the types of the exported model's."""

    def __init__(self, request: ExportRequest, config: Any) -> None:
        super().__init__()
        options = {"revision": request.source.revision, "trust_remote_code": False}
        self.model, _ = hugging_face.load(request.source, transformers.AutoModelForCausalLM, options)
        use_linear_layers(self.model)
        self.context = language_model.context_length(config.get_text_config(), request.context_length)

    def forward(self, tokens: Any) -> Any:
        return self.model(tokens, use_cache=False).logits


def causal_model(request: ExportRequest) -> AllLogits | None:
    config = pretrained(transformers.AutoConfig, request, "configuration")
    is_causal = hugging_face.is_causal(config, hugging_face.own_class(config))
    return AllLogits(request, config).eval() if is_causal else None


def passages_in(path: Path, model: AllLogits, request: ExportRequest) -> Iterator[tuple[str | None, Any]]:
    """Each one's name, and its tokens, which are padded to one length."""
    return _of_arrays(path, model) if is_numpy(path) else _of_text(path, model, tokenizer_of(request))


def _of_arrays(path: Path, model: AllLogits) -> Iterator[tuple[None, Any]]:
    arrays = stored_arrays(path)
    array = arrays.get("input_ids", arrays.get("arr_0"))
    if array is None or len(array.shape) != 2 or array.dtype.kind not in "iu":
        raise UsageError(f"{path} holds no `input_ids`", "Give it a row of tokens for each passage.")
    if array.shape[1] > model.context:
        remedy = f"Cut them to {model.context} tokens, or give a longer --context-length."
        raise UsageError(f"the passages of {path} have {array.shape[1]} tokens", remedy)
    vocabulary = model.model.get_input_embeddings().num_embeddings
    for number, [row] in enumerate(array.pieces(1)):
        tokens = torch.from_numpy(row.astype("int64"))
        real = tokens[: int((tokens != NO_TOKEN).sum())]
        if len(real) < 2 or real.min() < 0 or real.max() >= vocabulary:
            remedy = f"Give two or more tokens below {vocabulary}, and pad only the end, with {NO_TOKEN}."
            raise UsageError(f"row {number} of {path} is no passage for this model", remedy)
        yield None, tokens


def _of_text(path: Path, model: AllLogits, tokenizer: Any) -> Iterator[tuple[str, Any]]:
    """Each passage begins as the tokenizer begins a text."""
    length, bos = min(PASSAGE_TOKENS, model.context), tokenizer.bos_token_id
    start = [bos] if tokenizer("a")["input_ids"][:1] == [bos] else []
    room = length - len(start)
    for document, blocks in documents_in(path):
        pending: list[int] = []
        number = 0
        for block in itertools.chain(blocks, [None]):
            pending += (
                []
                if block is None
                else tokenizer(block, add_special_tokens=False, verbose=False)["input_ids"]
            )
            while len(pending) >= (2 - len(start) if block is None else room):
                tokens, pending, number = start + pending[:room], pending[room:], number + 1
                yield (
                    f"{document}, passage {number}",
                    torch.tensor(tokens + [NO_TOKEN] * (length - len(tokens))),
                )
