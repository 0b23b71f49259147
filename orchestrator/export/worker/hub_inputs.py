"""Example inputs for a Hugging Face model. Its own processor gives their size, unless the user does."""

from typing import Any

import numpy as np
import torch
import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import Shape, parse_shapes, show_shapes
from orchestrator.export.request import ExportRequest

KINDS = ("input_ids", "pixel_values", "input_values", "input_features")
TOKENS = 128
PHOTO = (480, 640)  # for a processor that keeps the proportions
IMAGE_SIZE = 224  # where neither a processor nor the configuration names one
SOUND_SECONDS = 5
SAMPLING_RATE = 16_000

Inputs = dict[str, Any]


def example_inputs(request: ExportRequest, config: Any, name: str, options: Json) -> tuple[Inputs, Json]:
    """Also returns facts for the metadata."""
    location = request.source.location
    facts: Json = {}
    if name == "input_ids":
        usual_tokens = max(request.lengths, default=_usual_tokens(config))
        return _text(config, _asked(request, (1, usual_tokens))), facts
    if name == "pixel_values":
        usual = _image(location, config, options)
    else:
        usual, seconds = _sound(location, name, options)
    shape = _asked(request, tuple(usual.shape))
    if name != "pixel_values":
        facts["audio_seconds"] = seconds * float(np.prod(shape)) / usual.numel()
    return {name: usual if shape == usual.shape else torch.randn(shape) * usual.std() + usual.mean()}, facts


def _asked(request: ExportRequest, usual: Shape) -> Shape:
    if request.shape is None:
        return usual
    shapes = set(parse_shapes(request.shape))
    if len(shapes) > 1 or len(shape := shapes.pop()) != len(usual):
        raise UsageError(
            f"it takes no input of shape {request.shape}", f"Its usual one is {show_shapes([usual])}."
        )
    return shape


def _usual_tokens(config: Any) -> int:
    # RoBERTa's positions start at 2.
    return int(min(TOKENS, getattr(config, "max_position_embeddings", 2 * TOKENS) - 2))


def _text(config: Any, shape: Shape) -> Inputs:
    tokens = {"input_ids": torch.randint(config.vocab_size, shape)}
    if getattr(config, "is_encoder_decoder", False):
        return tokens
    return tokens | {"attention_mask": torch.ones(shape, dtype=torch.int64)}


def _image(location: str, config: Any, options: Json) -> Any:
    channels = getattr(config, "num_channels", 3)
    try:
        processor = AutoImageProcessor.from_pretrained(location, **options)
    except OSError as error:
        print(f"No image processor: {error}")
        size = getattr(config, "image_size", None) or IMAGE_SIZE
        return torch.randn(1, channels, *((size, size) if isinstance(size, int) else size))
    from PIL import Image

    # Blotches, since resizing would even out noise of single pixels.
    blotches = Image.fromarray(
        np.random.randint(256, size=(PHOTO[0] // 16, PHOTO[1] // 16, 3), dtype=np.uint8)
    )
    photo = blotches.resize(PHOTO[::-1]).convert("L" if channels == 1 else "RGB")
    return processor(photo, return_tensors="pt")["pixel_values"].contiguous()


def _sound(location: str, name: str, options: Json) -> tuple[Any, float]:
    """Also returns the seconds that it stands for. Whisper pads every sound to the same length."""
    try:
        extractor = transformers.AutoFeatureExtractor.from_pretrained(location, **options)
    except OSError as error:
        remedy = "Put its preprocessor_config.json beside its config.json."
        raise UsageError("it has no feature extractor, which says what sound it takes", remedy) from error
    rate = getattr(extractor, "sampling_rate", SAMPLING_RATE)
    seconds = getattr(extractor, "chunk_length", SOUND_SECONDS)
    sound = np.random.randn(int(seconds * rate)).astype(np.float32) / 10
    return extractor(sound, sampling_rate=rate, return_tensors="pt")[name].contiguous(), seconds
