"""Recognises a language model in a `.pte`, and how it is called."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from device_agents.contract import Json
from orchestrator.formats.program import Allocation, Method, Other, Program, Tensor, Value
from orchestrator.formats.storage import carried_state, has_own_arenas, lookup_bytes

ENCODER, DECODER = "encoder", "decoder"
_METHOD_PAIRS = (("prefill", "decode"), ("prefill", "forward"), ("forward", "forward"))
_INDEX_DTYPES = ("int64", "int32")
_LOGIT_DTYPES = ("float32", "float16", "bfloat16")

Convention = Literal["executorch", "optimum", "no_cache"]


@dataclass(frozen=True)
class Undrivable:
    """A language model from which the runner cannot generate."""

    reason: str


@dataclass(frozen=True)
class TokenMethod:
    name: str
    tokens: int  # in one call: at most if `dynamic`, and otherwise exactly
    dynamic: bool


@dataclass(frozen=True)
class LanguageModel:
    convention: Convention
    prefill: TokenMethod
    decode: TokenMethod
    context_tokens: int
    vocabulary: int
    kv_cache_bytes: int | None  # None where a delegate keeps the cache to itself
    weight_bytes: int
    lookup_bytes: int  # the weights of which a token reads only one row
    shared_arenas: tuple[int, ...] = ()  # those that hold the cache of two methods, counted from 0
    has_encoder: bool = False  # its last outputs are the decoder's arguments after the position

    @property
    def chunk_tokens(self) -> int:
        return self.prefill.tokens

    def decode_bytes(self, position: float) -> int | None:
        """The least that a decode step reads: the weights, and the cache as far as it is filled."""
        if self.has_encoder:  # the file does not say which weights are whose
            return None
        cache = (self.kv_cache_bytes or 0) * position / self.context_tokens
        return self.weight_bytes - self.lookup_bytes + round(cache)

    def job(self) -> Json:
        """The runner's `language_model`."""
        return {
            "prefill": {"method": self.prefill.name, "dynamic": self.prefill.dynamic},
            "decode": {"method": self.decode.name, "dynamic": self.decode.dynamic},
            "context_tokens": self.context_tokens,
            "shared_arenas": list(self.shared_arenas),
            **({"encoder": ENCODER} if self.has_encoder else {}),
        }


def recognise(program: Program, external_bytes: int = 0) -> LanguageModel | Undrivable | None:
    """None for any other kind of model. `external_bytes` are the weights in its `.ptd` files."""
    pair = next((names for names in _METHOD_PAIRS if all(name in program.methods for name in names)), None)
    methods = [program.methods[name] for name in pair or ()]
    if decoder := None if methods else _decoder_alone(program):
        methods = [decoder, decoder]
    # Encoders have `get_max_seq_len` too, so without these only a cache tells a language model.
    declared = "use_kv_cache" in program.methods or "get_max_context_len" in program.methods
    if not declared and not (methods and not _signature_fault(methods[0]) and _keeps_cache(methods[0])):
        return None
    if not methods:
        parts = ", ".join(sorted(name for name, method in program.methods.items() if method.instructions))
        return Undrivable(f"it has no `forward`, nor `prefill` and `decode`, but the methods {parts}")
    prefill, decode = methods
    context = _constant(program, "get_max_context_len") or _constant(program, "get_max_seq_len")
    if (
        fault := _signature_fault(prefill)
        or _signature_fault(decode)
        or _cache_fault(program, prefill, decode)
    ):
        return Undrivable(fault)
    if not context or context < 2:
        return Undrivable(
            "it gives its context's length in neither `get_max_context_len` nor `get_max_seq_len`"
        )
    context = min(context, _window_that_ends(program, decode) or context)
    if fault := _length_fault(prefill, decode, context):
        return Undrivable(fault)
    return replace(_describe(program, prefill, decode, context, external_bytes), has_encoder=bool(decoder))


def _window_that_ends(program: Program, decode: Method) -> int | None:
    """optimum-executorch may give a sliding layer a cache of one window, and index it by the plain position.

    A ring, which goes on past its end, takes the position's remainder.
    """
    window, state = _constant(program, "sliding_window"), carried_state(decode)
    if not window or any(name.startswith(("aten::remainder", "aten::fmod")) for name in decode.operators):
        return None
    caches = (
        one for one in decode.values if isinstance(one, Tensor) and (one.allocation or one.name) in state
    )
    return window if any(window in cache.shape[1:-1] for cache in caches) else None


def _decoder_alone(program: Program) -> Method | None:
    """An encoder-decoder's decoder, without the arguments that its encoder gives."""
    encoder, decoder = program.methods.get(ENCODER), program.methods.get(DECODER)
    if not (encoder and decoder and (taken := decoder.inputs[2:])):
        return None
    given = [_show([encoder.values[index]]) for index in encoder.outputs[-len(taken) :]]
    fits = given == [_show([decoder.values[index]]) for index in taken]
    return replace(decoder, inputs=decoder.inputs[:2]) if fits else None


def _describe(
    program: Program, prefill: Method, decode: Method, context: int, external: int
) -> LanguageModel:
    cached, state = len(decode.inputs) > 1, carried_state(decode)
    convention: Convention = "no_cache"
    if cached:
        convention = "optimum" if _count(prefill.tensor(prefill.inputs[1])) > 1 else "executorch"
    else:
        context = min(context, _token_method(prefill).tokens, _token_method(decode).tokens)
    blobs = sum(delegate.size for delegate in decode.delegates)
    shared = {
        place.memory_id - 1 for place in state if isinstance(place, Allocation) and prefill is not decode
    }
    return LanguageModel(
        convention=convention,
        prefill=_token_method(prefill),
        decode=_token_method(decode),
        context_tokens=context,
        vocabulary=_logits(decode).shape[-1],
        kv_cache_bytes=sum(state.values()) or (None if cached else 0),
        weight_bytes=program.constant_bytes + sum(program.named_data.values()) + blobs + external,
        lookup_bytes=lookup_bytes(decode),
        shared_arenas=tuple(sorted(shared)),
    )


def _signature_fault(method: Method) -> str | None:
    inputs = [method.values[index] for index in method.inputs]
    if len(inputs) > 2:
        return f"`{method.name}` takes more than tokens and a position: {_show(inputs[2:])}"
    counts = [_count(value) for value in inputs if isinstance(value, Tensor) and _is_row_of_indices(value)]
    if not inputs or len(counts) < len(inputs) or 1 < counts[-1] < counts[0]:
        return f"`{method.name}` takes {_show(inputs)}, not one row of tokens and their position"
    outputs = [method.values[index] for index in method.outputs[:1]]
    if not any(isinstance(out, Tensor) and out.dtype in _LOGIT_DTYPES and _count(out) > 1 for out in outputs):
        return f"`{method.name}` gives {_show(outputs)}, not logits"
    return None


def _cache_fault(program: Program, prefill: Method, decode: Method) -> str | None:
    if len(prefill.inputs) != len(decode.inputs) or _logits(prefill).shape[-1] != _logits(decode).shape[-1]:
        return f"`{prefill.name}` and `{decode.name}` differ in their arguments or their vocabulary"
    state = carried_state(decode)
    if len(decode.inputs) == 1:
        return "its cache keeps its own position, so a prompt cannot be run again" if state else None
    if _constant(program, "use_kv_cache") == 0:
        return f"it has no cache, so the second argument of `{decode.name}` is no position"
    if prefill is not decode and not (
        state == carried_state(prefill) and has_own_arenas(state, prefill, decode)
    ):
        return (
            f"`{prefill.name}` and `{decode.name}` have separate caches; "
            "export them with MemoryPlanningPass(share_mutable_buffers=True)"
        )
    return None


def _length_fault(prefill: Method, decode: Method, context: int) -> str | None:
    for method in (prefill, decode):
        taken = _token_method(method)
        if len(method.inputs) > 1 and not taken.dynamic and taken.tokens > context:
            return f"`{method.name}` takes {taken.tokens} tokens, which is more than its context holds"
    taken, logits = _token_method(decode), _logits(decode)
    if not taken.dynamic and _count(logits) < taken.tokens * logits.shape[-1]:
        return f"`{decode.name}` takes exactly {taken.tokens} tokens, and gives the logits of the last alone"
    return None


def _keeps_cache(method: Method) -> bool:
    return len(method.inputs) == 2 and bool(carried_state(method))


def _constant(program: Program, getter: str) -> int | None:
    method = program.methods.get(getter)
    value = method.values[method.outputs[0]] if method and method.outputs else None
    return int(value.value) if isinstance(value, Other) and isinstance(value.value, int) else None


def _token_method(method: Method) -> TokenMethod:
    tokens = method.tensor(method.inputs[0])
    return TokenMethod(method.name, _count(tokens), tokens.dynamism != "static")


def _logits(method: Method) -> Tensor:
    return method.tensor(method.outputs[0])


def _count(tensor: Tensor) -> int:
    return math.prod(tensor.shape)


def _is_row_of_indices(tensor: Tensor) -> bool:
    return tensor.dtype in _INDEX_DTYPES and tensor.shape[:-1] in ((), (1,)) and _count(tensor) > 0


def _show(values: Sequence[Value]) -> str:
    shown = [f"{v.dtype}{list(v.shape)}" if isinstance(v, Tensor) else "no tensor" for v in values[:3]]
    return ", ".join(shown + ["..."] * (len(values) > 3)) or "nothing"
