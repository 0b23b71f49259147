"""For conventions.py: writes one case's model.pte, its encoder's source.npz and its expected.json.

Where an exporter would download its model or a sample, it is handed a tiny one. The rest is its own code.
"""

import json
import os
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np
import torch

sys.modules["kernels"] = None  # optimum's transformers fails to import beside it

import transformers as hub  # noqa: E402

VOCABULARY, MARK, CONTEXT, GENERATED = 256, 255, 128, 12
LAYER = {"hidden_size": 128, "intermediate_size": 256, "num_hidden_layers": 2, "num_attention_heads": 2}
TEXT = LAYER | {"vocab_size": VOCABULARY, "num_key_value_heads": 2, "max_position_embeddings": CONTEXT}
VISION = LAYER | {"model_type": "clip_vision_model", "image_size": 16, "patch_size": 8}


def prompt_of(length):
    return [(7 * place + 3) % 250 + 3 for place in range(length)]


def widened(model):
    """With the usual small weights, a random model repeats one token whatever it is given."""
    for weight in (one for one in model.parameters() if one.ndim > 1):
        torch.nn.init.normal_(weight, std=1.5 * weight[0].numel() ** -0.5)
    return model.eval()


def expect(last_logits, prompt, source=None, by="eager PyTorch"):
    tokens = []
    for _ in range(GENERATED):
        tokens.append(int(last_logits(torch.tensor([prompt + tokens])).flatten()[-VOCABULARY:].argmax()))
    assert len(set(tokens)) > 3, f"{tokens} would not show a wrong call"
    if source is not None:
        np.savez("source.npz", source.numpy())
    return {"prompt_ids": prompt, "token_ids": tokens, "from": by}


def executorch_llama(windows=None):
    from executorch.examples.models.llama.export_llama_lib import export_llama
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from executorch.examples.models.llama.source_transformation import custom_kv_cache
    from executorch.extension.llm.export.config.llm_config import LlmConfig

    sizes = {"dim": 64, "hidden_dim": 128, "n_layers": 2, "n_heads": 2, "vocab_size": VOCABULARY}
    lengths = {"max_seq_len": CONTEXT, "max_context_len": CONTEXT}
    arguments = ModelArgs(**sizes, **lengths, use_kv_cache=True, enable_dynamic_shape=True)
    model = widened(construct_transformer(arguments))
    torch.save(model.state_dict(), "weights.pth")
    Path("params.json").write_text(json.dumps(sizes))
    config = LlmConfig()
    config.base.checkpoint, config.base.params, config.export.output_name = (
        "weights.pth",
        "params.json",
        "model.pte",
    )
    config.export.max_context_length = CONTEXT
    config.export.max_seq_length = 2 * max(windows) if windows else CONTEXT  # a call must fit the ring
    config.model.use_kv_cache = config.model.use_sdpa_with_kv_cache = config.backend.xnnpack.enabled = True
    config.model.local_global_attention = windows
    export_llama(config)
    if windows:
        custom_kv_cache.replace_kv_cache_with_ring_kv_cache(model, windows)

    def one_at_a_time(tokens):
        return [model(tokens[:, [n]], {"input_pos": torch.tensor([n])}) for n in range(tokens.shape[1])][-1]

    return expect(one_at_a_time, prompt_of(100))


def executorch_local_attention():
    return executorch_llama([16, 0])


def llava():
    config = hub.LlavaConfig(
        text_config=TEXT, vision_config=VISION, image_token_index=MARK, image_seq_length=4
    )
    return widened(hub.LlavaForConditionalGeneration(config))


def executorch_llava():
    """Its exporter always quantizes, so ExecuTorch's own runtime gives the tokens."""
    whole, vision = llava(), MagicMock()
    _ = hub.AutoProcessor, hub.CLIPImageProcessor  # before torchvision seems to be there
    vision.transforms.v2.functional.normalize = lambda pixels, mean, spread: (pixels - mean) / spread
    names = {"torchvision": vision, "torchvision.transforms": vision.transforms}
    sys.modules.update(names | {"torchvision.transforms.v2": vision.transforms.v2})
    from executorch.examples.models.llava import export_llava, model
    from executorch.extension.pybindings.portable_lib import _load_for_executorch

    import executorch.kernels.quantized  # noqa: F401  # isort: skip

    processor = SimpleNamespace(
        crop_size={"height": 16, "width": 16}, rescale_factor=1 / 255, image_mean=0.5, image_std=0.3
    )
    whole.vision_tower, whole.multi_modal_projector = (
        whole.model.vision_tower,
        whole.model.multi_modal_projector,
    )
    whole.language_model = whole.model.language_model
    picture, prompt = torch.randint(256, (3, 12, 16), dtype=torch.uint8), prompt_of(40)
    example = model.LlavaModel.__new__(model.LlavaModel)
    vars(example).update(model=whole, image_processor=processor, use_sdpa_with_kv_cache_op=True)
    vars(example).update(max_seq_len=CONTEXT, max_context_len=CONTEXT)
    example.input = torch.tensor([prompt[:9]]), picture, torch.tensor([prompt[9:]])
    usual = model.ModelArgs
    with patch.object(
        model, "ModelArgs", lambda **given: usual(**given | {"dim": 128, "n_layers": 2, "n_heads": 2})
    ):
        Path("model.pte").write_bytes(export_llava.export_all(example).buffer)
    program = _load_for_executorch("model.pte")

    def run(method, *inputs):
        return program.run_method(method, inputs)[0].clone()

    def last_logits(tokens):
        words = (run("token_embedding", part.contiguous()) for part in tokens.split(9, dim=1))
        return run("text_decoder", torch.cat([run("vision_encoder", picture), *words], 1), torch.tensor([0]))

    return expect(last_logits, prompt, picture, "ExecuTorch's Python runtime")


def by_optimum(model, task, **options):
    from optimum.exporters.executorch import main_export

    model.save_pretrained("checkpoint")
    main_export(model_name_or_path="checkpoint", task=task, recipe="xnnpack", output_dir=".", **options)


def optimum_llama():
    model = widened(hub.LlamaForCausalLM(hub.LlamaConfig(**TEXT)))
    expected = expect(lambda tokens: model(tokens).logits, prompt_of(100))
    by_optimum(model, "text-generation", max_seq_len=CONTEXT, use_custom_sdpa=True, use_custom_kv_cache=True)
    return expected


def optimum_whisper():
    from optimum.exporters.executorch import integrations

    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 64}
    stacks = {f"{stack}_{key}": size for stack in ("encoder", "decoder") for key, size in sizes.items()}
    special = {f"{name}_token_id": 1 for name in ("pad", "bos", "eos", "decoder_start")}
    lengths = {"max_source_positions": 20, "max_target_positions": CONTEXT, "begin_suppress_tokens": None}
    config = hub.WhisperConfig(d_model=32, vocab_size=VOCABULARY, **stacks, **special, **lengths)
    model, sound = widened(hub.WhisperForConditionalGeneration(config)), torch.randn(1, 80, 40)
    model.proj_out.weight = torch.nn.Parameter(torch.randn(VOCABULARY, 32))
    model.config.tie_word_embeddings = False
    expected = expect(lambda tokens: model(sound, decoder_input_ids=tokens).logits, prompt_of(4), sound)
    processor = SimpleNamespace(feature_extractor=SimpleNamespace(feature_size=80, nb_max_frames=40))
    with patch.object(integrations.AutoProcessor, "from_pretrained", return_value=processor):
        by_optimum(model, "automatic-speech-recognition", max_seq_len=CONTEXT)
    return expected


def optimum_in_parts(model, encoder, name, source, example, rows):
    from optimum.exporters.executorch import integrations

    prompt = [*prompt_of(5), *[MARK] * rows, *prompt_of(30)]
    expected = expect(lambda tokens: model(input_ids=tokens, **{name: source}).logits, prompt, source)
    with patch.object(getattr(integrations, encoder), "prepare_export_inputs", return_value=example):
        export = partial(by_optimum, model, "multimodal-text-to-text", max_length=CONTEXT)
        export(use_custom_sdpa=True, use_custom_kv_cache=True)
    return expected


def optimum_llava():
    pixels = torch.randn(1, 3, 16, 16)
    return optimum_in_parts(llava(), "VisionExportableModule", "pixel_values", pixels, (pixels, None), 4)


def optimum_voxtral():
    hearing = LAYER | {"intermediate_size": 512, "max_source_positions": 16, "num_mel_bins": 8}
    config = hub.VoxtralConfig(audio_config=hearing, text_config=TEXT | {"head_dim": 64}, audio_token_id=MARK)
    model, sound = widened(hub.VoxtralForConditionalGeneration(config)), torch.randn(1, 8, 32)
    clips = {"input_features": {0: torch.export.Dim("clips", min=1, max=10)}}
    example = sound.repeat(2, 1, 1), clips
    return optimum_in_parts(model, "AudioExportableModule", "input_features", sound, example, 4)


if __name__ == "__main__":
    os.environ["PATH"] += os.pathsep + os.path.dirname(sys.executable)
    torch.manual_seed(0)
    with torch.no_grad():
        Path("expected.json").write_text(json.dumps(globals()[sys.argv[1]]()))
