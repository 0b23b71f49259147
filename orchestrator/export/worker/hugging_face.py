"""Image classifiers, text encoders and causal language models from Hugging Face, with example inputs."""

from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.export.request import ExportRequest, Source
from orchestrator.export.worker.sources import Example

IMAGE_SIZE = 224  # where the model's configuration names none
TOKENS = 128


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Takes plain tensors, and returns the logits or the last hidden state."""

    def __init__(self, model: Any, names: tuple[str, ...]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: Any) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)), return_dict=True)[0]


def from_hugging_face(request: ExportRequest) -> tuple[Example, set[Path]]:
    """Also returns the files whose change calls for a new export."""
    source = request.source
    options: dict[str, Any] = {"revision": source.revision, "trust_remote_code": False}
    config = transformers.AutoConfig.from_pretrained(source.location, **options)
    if config.model_type in modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES:
        loader, inputs = transformers.AutoModelForImageClassification, _image(config)
    elif _is_text_encoder(config):
        loader, inputs = _text_loader(config), _text(config)
    elif _is_causal(config):
        return _language_model(request, config, options), _sources(source)
    else:
        raise UsageError(
            f"a {config.model_type} model is no image classifier, text encoder or causal language model",
            "Build it in a function of your own, and export file.py:function.",
        )
    model = loader.from_pretrained(source.location, dtype=torch.float32, **options)
    names = tuple(inputs)
    module = FirstOutput(model, names).eval()
    example = Example(module, tuple(inputs.values()), facts=_facts(source, model), input_names=names)
    return example, _sources(source)


def _language_model(request: ExportRequest, config: Any, options: dict[str, Any]) -> Example:
    from orchestrator.export.worker import language_model

    source = request.source
    language_model.check_options(request)
    context = language_model.context_length(config.get_text_config(), request.context_length)
    model = transformers.AutoModelForCausalLM.from_pretrained(source.location, dtype=torch.float32, **options)
    tokenizer = language_model.load_tokenizer(source.location, **options)
    return language_model.causal_example(model.eval(), tokenizer, context, _facts(source, model))


def _facts(source: Source, model: Any) -> Json:
    return {"revision": _commit(source), "architecture": type(model).__name__}


def _is_causal(config: Any) -> bool:
    known = config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    return known and not getattr(config, "is_encoder_decoder", False)


def _is_text_encoder(config: Any) -> bool:
    known = {
        *modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
        *modeling_auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES,
    }
    return config.model_type in known and not getattr(config, "is_encoder_decoder", False)


def _text_loader(config: Any) -> Any:
    """A checkpoint's classifier head is part of what it ships."""
    architecture = (config.architectures or [""])[0]
    if architecture.endswith("ForSequenceClassification"):
        return transformers.AutoModelForSequenceClassification
    if architecture.endswith("ForTokenClassification"):
        return transformers.AutoModelForTokenClassification
    return transformers.AutoModel


def _image(config: Any) -> dict[str, Any]:
    size = getattr(config, "image_size", None) or IMAGE_SIZE
    height, width = (size, size) if isinstance(size, int) else size
    return {"pixel_values": torch.randn(1, getattr(config, "num_channels", 3), height, width)}


def _text(config: Any) -> dict[str, Any]:
    # RoBERTa's positions start at 2.
    tokens = min(TOKENS, getattr(config, "max_position_embeddings", 2 * TOKENS) - 2)
    return {
        "input_ids": torch.randint(config.vocab_size, (1, tokens)),
        "attention_mask": torch.ones(1, tokens, dtype=torch.int64),
    }


def _commit(source: Source) -> str | None:
    if source.kind != "hub":
        return None
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(source.location, "config.json", revision=source.revision)
    return Path(config).parent.name if isinstance(config, str) else None


def _sources(source: Source) -> set[Path]:
    if source.kind == "hub_folder":
        suffixes = (".safetensors", ".bin", ".index.json", "tokenizer.json", "generation_config.json")
        return {source.path / "config.json", *(p for p in source.path.iterdir() if p.name.endswith(suffixes))}
    from huggingface_hub.constants import HF_HUB_CACHE

    # This file names the commit that was downloaded last.
    repository = Path(HF_HUB_CACHE, "--".join(["models", *source.location.split("/")]))
    return {repository / "refs" / (source.revision or "main")}
