"""An encoder-decoder as two methods. `encoder` gives, after its hidden state, what `decoder` attends to."""

from typing import Any

import torch
import transformers
from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (defines torch.ops.llama)

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker import language_model
from orchestrator.export.worker.calibration import calibrated
from orchestrator.export.worker.references import REFERENCE_TOKENS, Reference, agree
from orchestrator.export.worker.sources import Example
from orchestrator.formats.encoders import DECODER, ENCODER

CONTEXT_TOKENS = (
    128  # each step attends to the whole cache, so it is no longer than a sentence or a clip needs
)
_ATTENTION = "executorch_encoder_decoder"
_CROSS_ATTENTION = ("EncDecAttention", "encoder_attn")


class _Attention:
    """Stands in for the attention of every layer. The method that is running says what it does."""

    def __init__(self, model: Any) -> None:
        decoder = model.get_decoder()
        self._in_decoder = {id(layer) for layer in decoder.modules()}
        self._cross = [
            id(layer) for name, layer in decoder.named_modules() if name.endswith(_CROSS_ATTENTION)
        ]
        self.memory: list[Any] = []  # each cross-attention's keys, transposed, and values
        self.step: tuple[Any, Any] | None = None  # the position, and the bias of each cached one

    def __call__(
        self, layer: Any, query: Any, key: Any, value: Any, *_: Any, **options: Any
    ) -> tuple[Any, None]:
        # Without the batch's axis, since the delegate would copy each tensor to take it away.
        query, key, value = query.flatten(0, 1), key.flatten(0, 1), value.flatten(0, 1)
        bias = options.get("position_bias")
        if id(layer) in self._cross:
            if self.step is None:
                self.memory += [key.mT.contiguous(), value.contiguous()]
            first = 2 * self._cross.index(id(layer))
            (transposed, value), bias = self.memory[first : first + 2], None
        elif id(layer) in self._in_decoder and self.step:
            start, bias = self.step
            transposed = _cached(layer, "k_cache", key, start, bias.shape[-1]).mT
            value = _cached(layer, "v_cache", value, start, bias.shape[-1])
        else:
            transposed = key.mT
        scaling = options.get("scaling") or query.shape[-1] ** -0.5
        scores = torch.bmm(query if scaling == 1 else query * scaling, transposed)
        weights = (scores if bias is None else scores + bias.flatten(0, 1)).softmax(-1)
        return torch.bmm(weights, value).transpose(0, 1).contiguous().unsqueeze(0), None


def _cached(layer: Any, name: str, state: Any, start: Any, context: int) -> Any:
    """The kernel takes the heads for a batch, which keeps each head's positions together."""
    heads, _, size = state.shape
    if not hasattr(layer, name):
        layer.register_buffer(name, torch.zeros(heads, context, 1, size))
    torch.ops.llama.update_cache(state.reshape(heads, 1, 1, size), getattr(layer, name), start)
    return getattr(layer, name).view(heads, context, size)


class _Method(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, attention: _Attention) -> None:
        super().__init__()
        self.model = model
        self.attention = attention

    def logits(self, token: Any, hidden: Any) -> Any:
        return self.model(encoder_outputs=(hidden,), decoder_input_ids=token, use_cache=False).logits[:, -1]


class Encoder(_Method):
    def forward(self, source: Any) -> tuple[Any, ...]:
        self.attention.memory, self.attention.step = [], None
        hidden = self.model.get_encoder()(source)[0]
        # Of this call, the export keeps only the projections that it leaves in `memory`.
        self.logits(torch.zeros(1, 1, dtype=torch.int64), hidden)
        memory, self.attention.memory = self.attention.memory, []
        return hidden, *memory


class Decoder(_Method):
    """One token, its position and the encoder's memory give the next one's logits."""

    def __init__(self, model: Any, attention: _Attention, context: int) -> None:
        super().__init__(model, attention)
        future = torch.full((context, context), torch.finfo(torch.float32).min).triu(1)
        relative = (
            one for one in model.get_decoder().modules() if getattr(one, "has_relative_attention_bias", False)
        )
        bias = sum((one.compute_bias(context, context)[0] for one in relative), future[None])
        self.register_buffer("biases", bias.transpose(0, 1).reshape(context, -1).detach())
        self.context = context

    def forward(self, token: Any, input_pos: Any, *memory: Any) -> Any:
        start = input_pos[0].item()
        torch._check(start >= 0)
        torch._check(start < self.context)
        bias = torch.nn.functional.embedding(input_pos, self.biases).view(1, -1, 1, self.context)
        self.attention.memory, self.attention.step = list(memory), (start, bias)

        def at_the_position(_: Any, args: Any, kwargs: Json) -> tuple[Any, Json]:
            return args, {**kwargs, "position_ids": kwargs["position_ids"] + input_pos}

        embedding = getattr(self.model.get_decoder(), "embed_positions", None)
        hook = embedding and embedding.register_forward_pre_hook(at_the_position, with_kwargs=True)
        try:
            return self.logits(token, torch.zeros(1, 1, self.model.config.d_model))
        finally:
            self.attention.memory, self.attention.step = [], None
            if hook:
                hook.remove()


def encoder_decoder_example(
    request: ExportRequest, model: Any, inputs: Json, facts: Json, options: Json
) -> Example:
    language_model.check_options(request)
    names = tuple(inputs)
    given = calibrated(Example(model, tuple(inputs.values()), facts=facts), request, names)
    [source], facts = given.args, given.facts
    if source.shape[0] != 1:
        raise UsageError(
            "an encoder-decoder generates for one input at a time", "Give a --shape that starts with 1."
        )
    model.requires_grad_(False)
    context, prompt = _context(model.config, request.context_length), _prompt(model.generation_config)
    hidden = model.get_encoder()(source)[0]

    def eager(tokens: list[int]) -> Any:
        ids = torch.tensor([tokens])
        return model(encoder_outputs=(hidden,), decoder_input_ids=ids, use_cache=False).logits[:, -1]

    reference = Reference.of(eager, prompt, min(REFERENCE_TOKENS, context - len(prompt)))
    second = eager([*prompt, prompt[0]])
    attention = _Attention(model)
    transformers.AttentionInterface.register(_ATTENTION, attention)
    for part in model.modules():  # T5's stacks have configurations of their own
        if isinstance(part, transformers.PreTrainedModel):
            part.config._attn_implementation = _ATTENTION
    _fix_relative_biases(model.get_encoder(), hidden.shape[1])
    encoder, decoder = Encoder(model, attention).eval(), Decoder(model, attention, context).eval()
    _, *memory = encoder(source)
    for position, token in enumerate([*prompt, prompt[0]]):
        logits = decoder(torch.tensor([[token]]), torch.tensor([position]), *memory)
    if not agree(logits, second):
        raise UsageError("its decoder gives other logits over a KV cache", language_model.OWN_EXPORT)
    tokenizer = language_model.load_tokenizer(request.source.location, **options)
    generation = {"context_tokens": context, "chunk_tokens": 1, **reference.facts()}
    return Example(
        encoder,
        (source,),
        facts=facts | {"method": ENCODER, "generation": generation, "tokenizer": tokenizer is not None},
        input_names=names,
        outputs=(hidden, *memory),
        getters=language_model.getters(model, reference.logits.shape[-1], context, 1),
        tokenizer=tokenizer.to_str() if tokenizer else None,
        attention="matrix products",
        partner=(
            DECODER,
            Example(
                decoder, (torch.tensor([prompt[:1]]), torch.tensor([0]), *memory), outputs=reference.logits
            ),
        ),
    )


def _fix_relative_biases(encoder: Any, length: int) -> None:
    """They depend on the length alone, and a quantized model's constants are not folded."""
    for layer in encoder.modules():
        if getattr(layer, "has_relative_attention_bias", False):
            layer.register_buffer("fixed_bias", layer.compute_bias(length, length).contiguous())
            layer.compute_bias = lambda *_, layer=layer, **__: layer.fixed_bias


def _context(config: Any, asked: int | None) -> int:
    most = getattr(config, "max_target_positions", None) or getattr(config, "max_position_embeddings", None)
    if asked and most and asked > most:
        raise UsageError(f"it generates at most {most} tokens", f"Give --context-length {most} or less.")
    return int(asked or min(most or CONTEXT_TOKENS, CONTEXT_TOKENS))


def _prompt(settings: Any) -> list[int]:
    """Whisper is also told the language, the task and to leave the timestamps out."""
    told = (
        getattr(settings, "lang_to_id", {}).get("<|en|>"),
        getattr(settings, "task_to_id", {}).get("transcribe"),
        getattr(settings, "no_timestamps_token_id", None),
    )
    return [settings.decoder_start_token_id or 0, *(token for token in told if token is not None)]
