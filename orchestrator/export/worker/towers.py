"""CLIP and SigLIP in two methods, `image_encoder` and `text_encoder`. Each gives its embeddings."""

from dataclasses import replace
from typing import Any

import torch

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import parse_shapes, show_shapes
from orchestrator.export.request import ExportRequest
from orchestrator.export.worker import hub_inputs
from orchestrator.export.worker.sources import Example

IMAGE_ENCODER, TEXT_ENCODER = "image_encoder", "text_encoder"
_FAMILIES = ("clip", "siglip")
_MISSTATED_END = 2  # CLIP's first checkpoints give this for their end token, which is their last


class Tower(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, features: str) -> None:
        super().__init__()
        self.model = model
        self.features = features

    def forward(self, source: Any) -> Any:
        return getattr(self.model, self.features)(source).pooler_output


def has_towers(config: Any, kind: Any) -> bool:
    return config.model_type in _FAMILIES and hasattr(kind, "get_text_features")


def tower_inputs(request: ExportRequest, config: Any, options: Json) -> tuple[Any, Any]:
    """Pixels and tokens. Neither family needs a mask: CLIP's text is causal, and SigLIP's is padded."""
    text, asked = config.text_config, parse_shapes(request.shape) if request.shape else ()
    by_rank = {len(shape): shape for shape in asked}
    if len(by_rank) < len(asked) or by_rank.keys() - {2, 4}:
        raise UsageError(
            f"it takes no input of shape {request.shape}",
            "Give the images' shape, the texts', or both, like 1x3x224x224+8x64.",
        )
    of_images = replace(request, shape=show_shapes([by_rank[4]]) if 4 in by_rank else None)
    pixels, _ = hub_inputs.example_inputs(of_images, config.vision_config, "pixel_values", options)
    tokens = torch.randint(3, text.vocab_size - 2, by_rank.get(2, (1, text.max_position_embeddings)))
    if config.model_type == "clip":
        tokens[:, -1] = text.vocab_size - 1 if text.eos_token_id == _MISSTATED_END else text.eos_token_id
    return pixels["pixel_values"], tokens


def towers_example(model: Any, pixels: Any, tokens: Any, facts: Json) -> Example:
    reader = Tower(model, "get_text_features").eval()
    with torch.no_grad():
        text = Example(reader, (tokens,), input_names=("input_ids",), outputs=reader(tokens))
    scores = (name for name in ("logit_scale", "logit_bias") if hasattr(model, name))
    return Example(
        Tower(model, "get_image_features").eval(),
        (pixels,),
        facts=facts | {"method": IMAGE_ENCODER},
        input_names=("pixel_values",),
        getters={name: getattr(model, name).item() for name in scores},
        others={TEXT_ENCODER: text},
        further=[(TEXT_ENCODER, text)],
    )
