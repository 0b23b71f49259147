"""Language models in parts: a decoder that attends to an encoder, or takes a picture or sound as tokens."""

from dataclasses import dataclass, replace

from orchestrator.formats.program import Method, Program, Tensor, Value
from orchestrator.formats.signatures import FLOAT_DTYPES, constant, count, is_row_of_indices, show

ENCODER, DECODER = "encoder", "decoder"
VISION_ENCODER, TOKEN_EMBEDDING, TEXT_DECODER = "vision_encoder", "token_embedding", "text_decoder"
# By encoder, the getter of the token that marks its place in a prompt.
PLACEHOLDERS = {VISION_ENCODER: "vision_token_id", "audio_encoder": "audio_token_id"}


@dataclass(frozen=True)
class Encoder:
    name: str
    tokens: int = 0  # that its largest input adds to the prompt; none where the decoder attends to it
    placeholder: int | None = None


@dataclass(frozen=True)
class Parts:
    decoder: Method  # as if it took only tokens and their position
    encoder: Encoder | None
    position: int = 1  # that argument's real place
    embedding: Method | None = None


def parts_of(program: Program) -> Parts | None:
    decoder = program.methods.get(DECODER) or program.methods.get(TEXT_DECODER)
    if decoder is None or len(decoder.inputs) < 2:
        return None
    if embedding := program.methods.get(TOKEN_EMBEDDING):
        return _taking_embeddings(program, decoder, embedding)
    return _attending(decoder, program.methods[ENCODER]) if ENCODER in program.methods else None


def _attending(decoder: Method, encoder: Method) -> Parts | None:
    """The arguments beside the tokens and the position are the encoder's last outputs."""
    position = 1 if is_row_of_indices(decoder.values[decoder.inputs[1]]) else len(decoder.inputs) - 1
    taken = [
        decoder.values[index] for place, index in enumerate(decoder.inputs) if place not in (0, position)
    ]
    given = [encoder.values[index] for index in encoder.outputs[-len(taken) :]]
    if not taken or [show([one]) for one in taken] != [show([one]) for one in given]:
        return None
    alone = replace(decoder, inputs=(decoder.inputs[0], decoder.inputs[position]))
    return Parts(alone, Encoder(encoder.name), position)


def _taking_embeddings(program: Program, decoder: Method, embedding: Method) -> Parts | None:
    taken = decoder.values[decoder.inputs[0]]
    if not (isinstance(taken, Tensor) and taken.dtype in FLOAT_DTYPES and len(taken.shape) == 3):
        return None
    takes_tokens = len(embedding.inputs) == 1 and is_row_of_indices(embedding.values[embedding.inputs[0]])
    if not (takes_tokens and _rows(embedding, taken)):
        return None
    encoder = None
    if name := next((name for name in PLACEHOLDERS if name in program.methods), None):
        if not (rows := _rows(program.methods[name], taken)):
            return None
        encoder = Encoder(name, rows, constant(program, PLACEHOLDERS[name]))
    values: list[Value] = list(decoder.values)
    values[decoder.inputs[0]] = replace(taken, dtype="int64", shape=taken.shape[:2])
    return Parts(replace(decoder, values=tuple(values)), encoder, embedding=embedding)


def _rows(method: Method, like: Tensor) -> int:
    """How many embeddings of that kind it gives at most."""
    given = method.values[method.outputs[0]] if method.outputs else None
    if isinstance(given, Tensor) and (given.dtype, given.shape[-1:]) == (like.dtype, like.shape[-1:]):
        return count(given) // max(1, given.shape[-1])
    return 0
