"""A Hugging Face checkpoint as its own class, with inputs of the size that it is really given."""

import inspect
from dataclasses import replace
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.installation import install_command
from orchestrator.export.hub import downloaded_commit
from orchestrator.export.request import ExportRequest, Source
from orchestrator.export.worker import hub_inputs, towers
from orchestrator.export.worker.lengths import for_lengths
from orchestrator.export.worker.sources import Example
from orchestrator.export.worker.suggestion import own_function

# The attention of transformers' other implementations decomposes into operators that no delegate takes.
ATTENTION = "eager"
_RESULTS = ("logits", "pred_boxes", "start_logits", "end_logits")
_ENCODER_DECODERS = ("t5", "mt5", "whisper", "bart")
_VISION_LANGUAGE = ("smolvlm", "idefics3")
_TOWERS = {"vision_config": "the vision tower", "audio_config": "the audio tower"}


class PlainCall(torch.nn.Module):  # type: ignore[misc]
    """Takes plain tensors, and returns the predictions, or else the last hidden state."""

    def __init__(self, model: Any, names: tuple[str, ...]) -> None:
        super().__init__()
        self.model = model
        self.names = names

    def forward(self, *inputs: Any) -> Any:
        outputs = self.model(**dict(zip(self.names, inputs, strict=True)), return_dict=True)
        results = [outputs[name] for name in _RESULTS if name in outputs]
        return tuple(results) if len(results) > 1 else outputs[0]


def from_hugging_face(request: ExportRequest) -> Example:
    source = request.source
    options: dict[str, Any] = {"revision": source.revision, "trust_remote_code": False}
    try:
        config = transformers.AutoConfig.from_pretrained(source.location, **options)
        kind = own_class(config)
        build = _causal if is_causal(config, kind) or _sees(config, kind) else _other
        build = _towers if towers.has_towers(config, kind) else build
        return build(request, config, kind, options)
    except ImportError as error:
        missing = " ".join(str(error).split()).partition(". ")[0]
        extra = "timm" if "timm" in str(error).casefold() else "export"
        raise UsageError(missing, f"Install the {extra} extra: {install_command(extra)}") from error


def _causal(request: ExportRequest, config: Any, kind: Any, options: dict[str, Any]) -> Example:
    from orchestrator.export.worker import language_model, vision_language

    language_model.check_options(request)
    if request.shape or request.calibration:
        raise UsageError(
            "a language model takes neither --shape nor --calibration",
            "Use --prompt-tokens and --context-length.",
        )
    context = language_model.context_length(config.get_text_config(), request.context_length)
    sees, location = _sees(config, kind), request.source.location
    model, facts = load(request.source, kind if sees else transformers.AutoModelForCausalLM, options)
    tokenizer = language_model.load_tokenizer(location, **options)
    if sees:
        preparation = vision_language.picture_preparation(location, options)
        return vision_language.vision_language_example(model, tokenizer, context, facts, preparation)
    # Gemma 3's picture attends to itself in both directions, which a decoder of embeddings is not told.
    if left_out := [tower for key, tower in _TOWERS.items() if getattr(config, key, None)]:
        facts["left_out"] = " and ".join(left_out)
    return language_model.causal_example(model, tokenizer, context, facts)


def _towers(request: ExportRequest, config: Any, kind: Any, options: dict[str, Any]) -> Example:
    pixels, tokens = towers.tower_inputs(request, config, options)
    model, facts = load(request.source, kind, {**options, "attn_implementation": ATTENTION})
    return replace(towers.towers_example(model, pixels, tokens, facts), attention=ATTENTION)


def _other(request: ExportRequest, config: Any, kind: Any, options: dict[str, Any]) -> Example:
    source = request.source
    generates = bool(getattr(config, "is_encoder_decoder", False))
    generates &= config.model_type not in modeling_auto.MODEL_FOR_OBJECT_DETECTION_MAPPING_NAMES
    if hasattr(config, "text_config") and kind.can_generate():
        raise UsageError(
            f"{kind.__name__} writes about pictures or sound, and is neither SmolVLM nor Idefics3",
            "Export it with optimum-executorch, and run that .pte.",
        )
    if obstacle := _obstacle(config, kind, generates):
        raise UsageError(f"{kind.__name__} {obstacle}", own_function(source, config, kind))
    inputs, seen = hub_inputs.example_inputs(request, config, kind.main_input_name, options)
    is_timm = config.model_type == "timm_wrapper"
    model, facts = load(source, kind, options if is_timm else {**options, "attn_implementation": ATTENTION})
    facts |= seen
    if generates and kind.can_generate():
        from orchestrator.export.worker.encoder_decoder import encoder_decoder_example

        return encoder_decoder_example(request, model, inputs, facts, options)
    names = tuple(inputs)
    example = Example(PlainCall(model, names).eval(), tuple(inputs.values()), facts=facts, input_names=names)
    if request.lengths:
        return for_lengths(example, request.lengths)
    return example if is_timm else replace(example, attention=ATTENTION)


def _obstacle(config: Any, kind: Any, generates: bool) -> str | None:
    if kind.main_input_name not in hub_inputs.KINDS:
        return f"takes `{kind.main_input_name}`, which is no text, image or sound"
    if hasattr(config, "text_config") and "input_ids" in inspect.signature(kind.forward).parameters:
        return "takes text together with images or sound"
    if generates and kind.can_generate():
        known = ", ".join(_ENCODER_DECODERS)
        return None if config.model_type in _ENCODER_DECODERS else f"is an encoder-decoder other than {known}"
    if generates and not kind.__name__.endswith("EncoderModel"):
        return "has a decoder without a head that gives tokens"
    return None


def own_class(config: Any) -> Any:
    """The class that the checkpoint was saved from, so that no layer is added to it."""
    for name in config.architectures or ():
        if hasattr(transformers, name):
            return getattr(transformers, name)
    if config.model_type == "timm_wrapper" and config.num_labels:
        return transformers.TimmWrapperForImageClassification
    causal = modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.get(config.model_type)
    if causal and config.model_type not in modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        return getattr(transformers, causal)
    if type(config) not in transformers.MODEL_MAPPING:
        remedy = "Build it in a function of your own, and run `orchestrate net.py:build`."
        raise UsageError(f"the checkpoint of this {config.model_type} model does not name its class", remedy)
    found = transformers.MODEL_MAPPING[type(config)]
    return found[0] if isinstance(found, tuple) else found


def is_causal(config: Any, kind: Any) -> bool:
    known = config.model_type in modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    return known and kind.can_generate() and not getattr(config, "is_encoder_decoder", False)


def _sees(config: Any, kind: Any) -> bool:
    return config.model_type in _VISION_LANGUAGE and bool(kind.can_generate())


def load(source: Source, loader: Any, options: dict[str, Any]) -> tuple[Any, Json]:
    model, found = loader.from_pretrained(
        source.location, dtype=torch.float32, output_loading_info=True, **options
    )
    commit = downloaded_commit(source) if source.kind == "hub" else None
    facts = {"revision": commit, "architecture": type(model).__name__}
    return model.eval(), facts | {"missing_weights": sorted(found["missing_keys"])}
