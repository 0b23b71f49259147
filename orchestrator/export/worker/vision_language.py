"""SmolVLM and Idefics3 in three methods: `vision_encoder`, `token_embedding` and `text_decoder`."""

from typing import Any

import torch
from transformers.image_processing_base import ImageProcessingMixin

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.export.worker import language_model, references
from orchestrator.export.worker.sources import Example
from orchestrator.formats.encoders import PLACEHOLDERS, TEXT_DECODER, TOKEN_EMBEDDING, VISION_ENCODER
from orchestrator.formats.pictures import PREPARATION

_USUAL_PREPARATION = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3}
_LEAST_TEXT = 8  # tokens that the context must hold beside the picture's


class VisionEncoder(torch.nn.Module):  # type: ignore[misc]
    """One whole tile. transformers' own method looks for padding first, which no export can follow."""

    def __init__(self, model: Any, size: int) -> None:
        super().__init__()
        self.model = model
        embeddings, blank = model.model.vision_model.embeddings, torch.zeros(1, 3, size, size)
        patches = size // embeddings.patch_size
        placed = embeddings(blank, torch.ones(1, patches, patches, dtype=torch.bool))
        self.register_buffer("positions", (placed - self._patches(blank)).contiguous())

    def _patches(self, pixel_values: Any) -> Any:
        return self.model.model.vision_model.embeddings.patch_embedding(pixel_values).flatten(2).mT

    def forward(self, pixel_values: Any) -> Any:
        tower = self.model.model.vision_model
        hidden = tower.encoder(inputs_embeds=self._patches(pixel_values) + self.positions)[0]
        return self.model.model.connector(tower.post_layernorm(hidden))


class TokenEmbedding(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Any) -> Any:
        return self.model.get_input_embeddings()(tokens)


def vision_language_example(
    model: Any, tokenizer: Any, context: int, facts: Json, preparation: Json
) -> Example:
    model.requires_grad_(False)
    model.set_attn_implementation({"vision_config": "eager"})
    size, placeholder = model.config.vision_config.image_size, model.config.image_token_id
    blotches = torch.rand(1, 3, 8, 8) * 2 - 1
    pixels = torch.nn.functional.interpolate(blotches, (size, size), mode="bilinear")
    encoder, embedding = VisionEncoder(model, size).eval(), TokenEmbedding(model).eval()
    picture = encoder(pixels)
    rows = picture.shape[1]
    if context < rows + _LEAST_TEXT:
        raise UsageError(
            f"a picture takes {rows} tokens of the context",
            f"Give --context-length {rows + _LEAST_TEXT} or more.",
        )

    def embedded(tokens: list[int]) -> Any:
        return torch.cat([picture, embedding(torch.tensor([tokens]))], dim=1)

    sentence = references.sentence(tokenizer, model.config.get_text_config().vocab_size)
    sentence = [token for token in sentence if token != placeholder]
    marked = torch.tensor([[placeholder] * rows + sentence])
    expected = model(input_ids=marked, pixel_values=pixels[None], use_cache=False).logits[:, -1]
    if not references.agree(language_model.last_logits(model, embedded(sentence)), expected):
        raise UsageError("its parts give other logits than the whole model", language_model.OWN_EXPORT)
    decoder = language_model.decoder_example(model, tokenizer, context, facts, sentence, embedded)
    generation = decoder.facts["generation"]
    for reference in (generation, *generation["longer"]):
        reference["encoder_at"] = 0
    tokens = Example(embedding, (torch.tensor([sentence[:2]]),), dynamic_shapes=decoder.dynamic_shapes[:1])
    return Example(
        encoder,
        (pixels,),
        facts=decoder.facts | {"method": VISION_ENCODER},
        input_names=("pixel_values",),
        outputs=picture,
        decoder_logits=decoder.decoder_logits,
        attention=decoder.attention,
        getters={**(decoder.getters or {}), **preparation, PLACEHOLDERS[VISION_ENCODER]: placeholder},
        tokenizer=decoder.tokenizer,
        others={TOKEN_EMBEDDING: tokens, TEXT_DECODER: decoder},
    )


def picture_preparation(location: str, options: Json) -> Json:
    """As getters, so that `--image` needs only the `.pte`."""
    try:
        stored, _ = ImageProcessingMixin.get_image_processor_dict(location, **options)
    except OSError as error:
        print(f"No image processor: {error}")
        stored = {}
    return _USUAL_PREPARATION | {key: stored[key] for key in PREPARATION if stored.get(key) is not None}
