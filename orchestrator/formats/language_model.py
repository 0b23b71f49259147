"""Recognises a language model in a `.pte`, and how it is called."""

from dataclasses import dataclass, replace
from typing import Literal

from device_agents.contract import Json
from orchestrator.formats.encoders import Encoder, Parts, parts_of
from orchestrator.formats.memory_use import carried_state, has_own_arenas, lookup_bytes
from orchestrator.formats.program import Allocation, Method, Program, Tensor
from orchestrator.formats.signatures import FLOAT_DTYPES, constant, count, is_row_of_indices, show

ENCODER, DECODER = "encoder", "decoder"
_METHOD_PAIRS = (("prefill", "decode"), ("prefill", "forward"), ("forward", "forward"))
_SAMPLER = "sampler"  # optimum-executorch's argmax, which the runner does itself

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
    position: int = 1  # that argument's place

    def job(self) -> Json:
        return {"method": self.name, "dynamic": self.dynamic, "position": self.position}


@dataclass(frozen=True)
class LanguageModel:
    convention: Convention
    prefill: TokenMethod
    decode: TokenMethod
    context_tokens: int
    vocabulary: int
    kv_cache_bytes: int | None  # None where a delegate keeps the cache to itself
    weight_bytes: int | None  # None where the file also holds other methods' weights
    lookup_bytes: int  # the weights of which a token reads only one row
    shared_arenas: tuple[int, ...] = ()  # those that hold the cache of two methods, counted from 0
    encoder: Encoder | None = None
    embedding: TokenMethod | None = None  # where the decoder takes embeddings
    start_token: int | None = None
    is_ring: bool = False  # its cache wraps around, over the entries of earlier tokens
    ring_window: int | None = None  # a longer chunk would overwrite entries that it needs

    @property
    def chunk_tokens(self) -> int:
        return min(self.prefill.tokens, self.ring_window or self.prefill.tokens)

    @property
    def helpers(self) -> set[str]:
        """Methods that are too slight for a result of their own."""
        return {_SAMPLER, *([self.embedding.name] if self.embedding else ())}

    def decode_bytes(self, position: float) -> int | None:
        """The least that a decode step reads: the weights, and the cache as far as it is filled."""
        if self.weight_bytes is None:
            return None
        cache = (self.kv_cache_bytes or 0) * position / self.context_tokens
        return self.weight_bytes - self.lookup_bytes + round(cache)

    def job(self) -> Json:
        """The runner's `language_model`."""
        return {
            "prefill": self.prefill.job(),
            "decode": self.decode.job(),
            "context_tokens": self.context_tokens,
            "shared_arenas": list(self.shared_arenas),
            "ring": self.is_ring,
            **({"encoder": self.encoder.name} if self.encoder else {}),
            **({"embedding": self.embedding.job()} if self.embedding else {}),
        }


def recognise(program: Program, external_bytes: int = 0) -> LanguageModel | Undrivable | None:
    """None for any other kind of model. `external_bytes` are the weights in its `.ptd` files."""
    if pair := next((names for names in _METHOD_PAIRS if set(names) <= program.methods.keys()), None):
        return _recognise(program, program.methods[pair[0]], program.methods[pair[1]], external_bytes)
    if parts := parts_of(program):
        found = _recognise(program, parts.decoder, parts.decoder, external_bytes)
        return _in_parts(program, found, parts) if isinstance(found, LanguageModel) else found
    if alone := next(iter(_each_alone(program, external_bytes).values()), None):
        return alone
    if not _is_declared(program):
        return None
    return Undrivable(f"none of its methods takes tokens and gives logits: {', '.join(_computing(program))}")


def generating_methods(program: Program, external_bytes: int = 0) -> dict[str, LanguageModel]:
    """By each method that prefills or decodes. Any may generate alone, as an adapter's does."""
    usual = recognise(program, external_bytes)
    if not isinstance(usual, LanguageModel):
        paired = {name for pair in _METHOD_PAIRS for name in pair}
        return {name: one for name, one in _each_alone(program, external_bytes).items() if name not in paired}
    return {**_each_alone(program, external_bytes), usual.prefill.name: usual, usual.decode.name: usual}


def _each_alone(program: Program, external: int) -> dict[str, LanguageModel]:
    methods = (program.methods[name] for name in _computing(program))
    # Where the program has a cache, a method without one is something else, such as an embedding.
    cached = constant(program, "use_kv_cache") != 0
    taking = (method for method in methods if len(method.inputs) == 1 + cached)
    found = {method.name: _recognise(program, method, method, external) for method in taking}
    return {name: one for name, one in found.items() if isinstance(one, LanguageModel)}


def _computing(program: Program) -> list[str]:
    return [name for name, method in program.methods.items() if method.instructions]


def _is_declared(program: Program) -> bool:
    """Encoders have `get_max_seq_len` too, so without these only a cache tells a language model."""
    return "use_kv_cache" in program.methods or "get_max_context_len" in program.methods


def _recognise(
    program: Program, prefill: Method, decode: Method, external: int
) -> LanguageModel | Undrivable | None:
    if not _is_declared(program) and (_signature_fault(prefill) or not _keeps_cache(prefill)):
        return None
    context = constant(program, "get_max_context_len") or constant(program, "get_max_seq_len")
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
    return _describe(program, prefill, decode, context, external)


def _in_parts(program: Program, found: LanguageModel, parts: Parts) -> LanguageModel:
    decode = replace(found.decode, position=parts.position)
    attends = parts.embedding is None
    return replace(
        found,
        # Of the two exporters, only optimum-executorch puts a position last.
        convention=found.convention if parts.position == 1 else "optimum",
        prefill=decode,
        decode=decode,
        encoder=parts.encoder,
        embedding=_token_method(parts.embedding) if parts.embedding else None,
        start_token=constant(program, "decoder_start_token_id" if attends else "get_bos_id"),
    )


def _is_ring(method: Method) -> bool:
    """A ring, which goes on past its end, takes the position's remainder."""
    return any(name.startswith(("aten::remainder", "aten::fmod")) for name in method.operators)


def _state_tensors(method: Method) -> list[Tensor]:
    state = carried_state(method)
    return [one for one in method.values if isinstance(one, Tensor) and (one.allocation or one.name) in state]


def _window_that_ends(program: Program, decode: Method) -> int | None:
    """optimum-executorch may give a sliding layer a cache of one window, indexed by the plain position."""
    window = constant(program, "sliding_window")
    if not window or _is_ring(decode):
        return None
    return window if any(window in cache.shape[1:-1] for cache in _state_tensors(decode)) else None


def _ring_window(method: Method, context: int) -> int | None:
    """ExecuTorch's ring holds two windows, and keeps the position of each entry in a row of integers."""
    rows = (one for one in _state_tensors(method) if one.dtype == "int64" and len(one.shape) == 1)
    return min((count(row) // 2 for row in rows if 2 <= count(row) < context), default=None)


def _describe(
    program: Program, prefill: Method, decode: Method, context: int, external: int
) -> LanguageModel:
    cached, state = len(decode.inputs) > 1, carried_state(decode)
    convention: Convention = "no_cache"
    if cached:
        convention = "optimum" if count(prefill.tensor(prefill.inputs[1])) > 1 else "executorch"
    else:
        context = min(context, _token_method(prefill).tokens, _token_method(decode).tokens)
    blobs = sum(delegate.size for delegate in decode.delegates)
    shared = {
        place.memory_id - 1 for place in state if isinstance(place, Allocation) and prefill is not decode
    }
    weights = program.constant_bytes + sum(program.named_data.values()) + blobs + external
    is_ring = _is_ring(decode)
    return LanguageModel(
        convention=convention,
        prefill=_token_method(prefill),
        decode=_token_method(decode),
        context_tokens=context,
        vocabulary=_logits(decode).shape[-1],
        kv_cache_bytes=sum(state.values()) or (None if cached else 0),
        weight_bytes=weights if set(_computing(program)) <= {prefill.name, decode.name} else None,
        lookup_bytes=lookup_bytes(decode),
        shared_arenas=tuple(sorted(shared)),
        is_ring=is_ring,
        ring_window=_ring_window(prefill, context) if is_ring else None,
    )


def _signature_fault(method: Method) -> str | None:
    inputs = [method.values[index] for index in method.inputs]
    if len(inputs) > 2:
        return f"`{method.name}` takes more than tokens and a position: {show(inputs[2:])}"
    counts = [count(value) for value in inputs if isinstance(value, Tensor) and is_row_of_indices(value)]
    if not inputs or len(counts) < len(inputs) or 1 < counts[-1] < counts[0]:
        return f"`{method.name}` takes {show(inputs)}, not one row of tokens and their position"
    outputs = [method.values[index] for index in method.outputs[:1]]
    if not any(isinstance(out, Tensor) and out.dtype in FLOAT_DTYPES and count(out) > 1 for out in outputs):
        return f"`{method.name}` gives {show(outputs)}, not logits"
    return None


def _cache_fault(program: Program, prefill: Method, decode: Method) -> str | None:
    if len(prefill.inputs) != len(decode.inputs) or _logits(prefill).shape[-1] != _logits(decode).shape[-1]:
        return f"`{prefill.name}` and `{decode.name}` differ in their arguments or their vocabulary"
    state = carried_state(decode)
    if len(decode.inputs) == 1:
        return "its cache keeps its own position, so a prompt cannot be run again" if state else None
    if constant(program, "use_kv_cache") == 0:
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
    if not taken.dynamic and count(logits) < taken.tokens * logits.shape[-1]:
        return f"`{decode.name}` takes exactly {taken.tokens} tokens, and gives the logits of the last alone"
    return None


def _keeps_cache(method: Method) -> bool:
    return len(method.inputs) == 2 and bool(carried_state(method))


def _token_method(method: Method) -> TokenMethod:
    tokens = method.tensor(method.inputs[0])
    return TokenMethod(method.name, count(tokens), tokens.dynamism != "static")


def _logits(method: Method) -> Tensor:
    return method.tensor(method.outputs[0])
