"""The inputs of a language model's methods, and the references that its generation is checked against."""

import io
from dataclasses import replace
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.encoders import VISION_ENCODER, Encoder
from orchestrator.formats.language_model import LanguageModel
from orchestrator.formats.program import Method, Program, Tensor
from orchestrator.formats.pte import read_program
from orchestrator.storage.derived import keep
from orchestrator.storage.hub import places_beside
from orchestrator.tensors.attach import DECODER_REFERENCE, REFERENCE, Attached, attach_inputs


def attach_for_generation(
    given: Path, program: HostFile, found: LanguageModel, method: str, settings: Settings
) -> Attached:
    """A decoder generates from what its encoder makes of the encoder's own inputs."""
    encoder = found.encoder
    if encoder and method in (encoder.name, found.decode.name):
        settings = _for_encoder(given, read_program(program.path), encoder, settings)
    if not (encoder and method == found.decode.name):
        attached = attach_inputs(given, program, method, settings)
        if not encoder and REFERENCE in attached.attachments and not settings.inputs:
            _add_logits(attached, given)
        return attached
    attached = attach_inputs(given, program, encoder.name, settings)
    attached.job = {"encoder_inputs": attached.job.get("inputs")}
    if attached.attachments.pop(REFERENCE, None) and not settings.inputs:
        _add_logits(attached, given)
    if DECODER_REFERENCE not in attached.attachments:
        attached.job["check"] = None  # eager PyTorch's tokens are those for the export's inputs
    return attached


def encoder_tokens(given: Path, program: HostFile, found: LanguageModel, settings: Settings) -> int:
    """How much of the context the picture or the sound takes. Each clip of a batch adds as much."""
    if not (found.encoder and found.encoder.tokens):
        return 0
    taken = _first_input(read_program(program.path).methods[found.encoder.name])
    if not (taken and _has_dynamic_batch(taken, found.encoder)):
        return found.encoder.tokens
    chosen = attach_for_generation(given, program, found, found.decode.name, settings).job["encoder_inputs"]
    clips: int = chosen[0]["shape"][0] if chosen and chosen[0] else taken.shape[0]
    return found.encoder.tokens * clips // taken.shape[0]


def _add_logits(attached: Attached, given: Path) -> None:
    from orchestrator.tensors.examples import decoder_reference

    if Sidecars(given).outputs.is_file() and (reference := decoder_reference(Sidecars(given))):
        attached.attachments[DECODER_REFERENCE] = reference


def _for_encoder(given: Path, program: Program, encoder: Encoder, settings: Settings) -> Settings:
    method = program.methods[encoder.name]
    taken = _first_input(method)
    if settings.image and encoder.name == VISION_ENCODER:
        if settings.inputs or settings.shape or not taken:
            raise UsageError(
                f"--image is the input of `{method.name}`, so it goes with neither --inputs nor --shape"
                if taken
                else f"`{method.name}` takes more than a picture",
                "Give its tensors with --inputs alone.",
            )
        return replace(settings, inputs=str(_pixels(Path(settings.image), given, program, taken)))
    if taken and _has_dynamic_batch(taken, encoder) and not (settings.inputs or settings.shape):
        return replace(settings, shape=show_shapes([(1, *taken.shape[1:])]))
    return settings


def _first_input(method: Method) -> Tensor | None:
    """None unless it is the only one, and a tensor."""
    only = method.values[method.inputs[0]] if len(method.inputs) == 1 else None
    return only if isinstance(only, Tensor) else None


def _has_dynamic_batch(taken: Tensor, encoder: Encoder) -> bool:
    """optimum-executorch's audio encoders take up to ten clips, which may be more than the context holds."""
    is_sound = bool(encoder.tokens) and encoder.name != VISION_ENCODER
    return is_sound and taken.dynamism != "static" and len(taken.shape) == 3 and taken.shape[0] > 1


def _pixels(picture: Path, given: Path, program: Program, taken: Tensor) -> Path:
    import numpy as np

    from orchestrator.formats.pictures import PREPROCESSOR, preparation, read_picture

    stream = io.BytesIO()
    np.savez(stream, read_picture(picture, taken, preparation(program, places_beside(given, PREPROCESSOR))))
    return keep(stream.getvalue(), ".npz").path
