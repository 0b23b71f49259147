"""Tiny random language models in parts, with adapters, or with a flaw. Beside most is `eager.json`."""

import json

import torch
from executorch.exir.passes import MemoryPlanningPass
from torch import nn
from torch.export import Dim, export

from tests.support.zoo.exporting import model
from tests.support.zoo.language_models import (
    CONTEXT,
    GETTERS,
    LENGTH,
    VOCABULARY,
    WIDTH,
    Toy,
    lower_methods,
    save_eager,
    toy,
    widen_weights,
    zeros,
)

ROWS, PLACEHOLDER = 6, 95
OPTIMUM = {"get_max_seq_len": CONTEXT, "use_kv_cache": True}


class Method(nn.Module):
    """`function(module, *inputs)` as a forward pass."""

    def __init__(self, module, function):
        super().__init__()
        self.module, self.function = module, function

    def forward(self, *args):
        return self.function(self.module, *args)


def decode(module, embeddings, position, cached=True):
    positions = torch.arange(embeddings.shape[1]) + position[:1]
    history = module.cache if cached else torch.zeros(CONTEXT, WIDTH)
    history.index_put_((positions,), embeddings[0] * module.places(positions) * 10)
    logits = module.head(torch.sin(module.earlier[positions] @ history))
    return logits[None] if module.every_row else logits[-1:]


def in_parts(folder, encoder, source, getters, every_row=False, shapes=None):
    """`encoder` is its name and its function. The picture or the sound goes before the prompt."""
    module, (name, encode) = Toy(every_row), encoder
    module.sense = widen_weights(nn.Linear(8, WIDTH))
    encoded = encode(module, source[:1] if shapes else source).reshape(1, -1, WIDTH)

    def last_logits(tokens):
        embeddings = torch.cat([encoded, module.words(tokens)], dim=1)
        return decode(module, embeddings, zeros(1), cached=False).reshape(-1, VOCABULARY)[-1]

    save_eager(folder, last_logits)
    position = (torch.arange(3), {0: LENGTH}) if every_row else (zeros(1), None)
    few = Dim("few", max=5)  # as in ExecuTorch's LLaVA, whose embedding takes fewer tokens than its decoder
    methods = {
        name: export(Method(module, encode), (source,), dynamic_shapes=shapes),
        "token_embedding": export(module.words, (zeros(1, 3),), dynamic_shapes=({1: few},)),
        "text_decoder": export(
            Method(module, decode),
            (torch.zeros(1, 3, WIDTH), position[0]),
            dynamic_shapes=(({1: LENGTH}, position[1]),),
        ),
    }
    return lower_methods(methods, getters, memory_planning_pass=MemoryPlanningPass(alloc_graph_input=False))


def picture(folder):
    """Saved as a PNG of the encoder's own size, and returned with its channels first."""
    from PIL import Image

    pixels = torch.randint(256, (4, 4, 3), dtype=torch.uint8)
    Image.fromarray(pixels.numpy()).save(folder / "picture.png")
    return pixels.permute(2, 0, 1).contiguous()


@model
def vlm_executorch(folder):
    """Its encoder takes bytes, and its only getter is that of ExecuTorch's LLaVA."""
    encoder = "vision_encoder", lambda module, pixels: module.sense(pixels.float().view(1, ROWS, 8) / 255)
    return in_parts(folder, encoder, picture(folder), {"get_max_seq_len": CONTEXT})


@model
def vlm_optimum(folder):
    """Its getters tell how to prepare a picture, and which token marks its place."""
    mean, deviation = [0.1, 0.5, 0.7], [0.2, 0.3, 0.4]
    pixels = (picture(folder) / 255 - torch.tensor(mean).view(3, 1, 1)) / torch.tensor(deviation).view(
        3, 1, 1
    )
    encoder = "vision_encoder", lambda module, pixels: module.sense(pixels.view(2, ROWS // 2, 8))
    getters = OPTIMUM | {"image_mean": mean, "image_std": deviation, "vision_token_id": PLACEHOLDER}
    return in_parts(folder, encoder, pixels[None], getters, every_row=True)


@model
def alm_optimum(folder):
    """Takes up to ten clips of sound, which would overfill its context."""
    import numpy as np

    clips = torch.randn(2, ROWS, 8)
    np.savez(folder / "sound.npz", clips[:1])
    encoder = "audio_encoder", lambda module, clips: module.sense(clips).flatten(0, 1)[None]
    shapes = (({0: Dim("clips", min=1, max=10)},),)
    return in_parts(folder, encoder, clips, OPTIMUM, every_row=True, shapes=shapes)


@model
def whisper_optimum(folder):
    """`text_decoder(token, hidden, position)`, and a `sampler`."""
    import numpy as np

    module, sound = Toy(every_row=True), torch.randn(1, ROWS, WIDTH)
    np.savez(folder / "sound.npz", sound)

    def attend(module, tokens, hidden, position, cached=True):
        return decode(module, module.words(tokens) + hidden.mean(1, keepdim=True), position, cached)

    save_eager(folder, lambda tokens: attend(module, tokens, sound.tanh(), zeros(1), cached=False)[0, -1])
    methods = {
        "encoder": export(nn.Tanh(), (sound,)),
        "text_decoder": export(Method(module, attend), (zeros(1, 1), sound, zeros(1))),
        "sampler": export(
            Method(None, lambda _, logits: logits.argmax(-1)), (torch.zeros(1, 1, VOCABULARY),)
        ),
    }
    return lower_methods(methods, {"get_max_seq_len": CONTEXT, "decoder_start_token_id": 7})


@model
def llm_adapters(folder):
    """Two methods that each generate alone. `eager.json` is that of `lora_forward`."""
    modules = {"base_forward": Toy(), "lora_forward": toy(folder)}
    return lower_methods(
        {name: export(one, (zeros(1, 1), zeros(1))) for name, one in modules.items()}, GETTERS
    )


@model
def llm_ring(folder):
    """Its first layer sees three tokens in a ring of six, so a chunk of five overwrites what it needs."""
    module = Toy()
    module.register_buffer("ring", torch.zeros(6, WIDTH))

    def local(module, tokens, start=None):
        positions, words = torch.arange(tokens.shape[1]), module.words(tokens[0])
        if start is None:
            is_seen = (module.earlier - module.earlier.tril(-3))[positions][:, positions]
            return decode(module, (is_seen @ words)[None], zeros(1), cached=False)
        positions = positions + start
        ages = (positions[:, None] + 6 - torch.arange(6)) % 6
        is_seen = ((ages < 3) & (ages <= positions[:, None])).float()
        return decode(module, (is_seen @ module.ring.index_put_((positions % 6,), words))[None], start)

    save_eager(folder, Method(module, local))
    shapes = (({1: LENGTH}, None),)
    return lower_methods(
        export(Method(module, local), (zeros(1, 3), zeros(1)), dynamic_shapes=shapes), GETTERS
    )


@model
def llm_executorch_ring(folder):
    """From ExecuTorch's own ring cache, whose window of four is shorter than a chunk."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from executorch.examples.models.llama.source_transformation import custom_kv_cache

    sizes = {"dim": WIDTH, "hidden_dim": WIDTH, "n_layers": 2, "n_heads": 2, "vocab_size": VOCABULARY}
    sizes |= {"max_seq_len": CONTEXT, "max_context_len": CONTEXT}
    llama = widen_weights(
        construct_transformer(ModelArgs(**sizes, use_kv_cache=True, enable_dynamic_shape=True))
    )
    custom_kv_cache.replace_kv_cache_with_ring_kv_cache(llama, [4, 0])

    def one_at_a_time(tokens):
        return [llama(tokens[:, [n]], {"input_pos": torch.tensor([n])}) for n in range(tokens.shape[1])][-1]

    save_eager(folder, one_at_a_time)
    shapes = ({1: LENGTH}, {"input_pos": None})
    return lower_methods(
        export(llama, (zeros(1, 3), {"input_pos": zeros(1)}), dynamic_shapes=shapes), GETTERS
    )


@model
def llm_short_window(folder):
    """As optimum-executorch's Gemma 3: its cache holds one window, and its getter promises more."""
    module = Toy()
    module.register_buffer("window", torch.zeros(1, 16, WIDTH))

    def step(module, token, position):
        module.window.index_copy_(1, position, module.words(token))
        return module.head(module.window.sum(1))

    return lower_methods(
        export(Method(module, step), (zeros(1, 1), zeros(1))), OPTIMUM | {"sliding_window": 16}
    )


@model
def llm_pruned(folder):
    """The logits of the tokens that it has dropped are minus infinity."""
    module = Toy()
    dropped = torch.where(torch.arange(VOCABULARY) % 3 == 0, -torch.inf, 0.0)
    module.register_forward_hook(lambda _module, _inputs, logits: logits + dropped)
    return lower_methods(export(module, (zeros(1, 3), zeros(1)), dynamic_shapes=({1: LENGTH}, None)), GETTERS)


@model
def hub_long_contexts(folder):
    """Beside a placeholder, checkpoints whose behaviour changes with the length, or that see pictures."""
    import transformers as hub

    layer = {
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = layer | {"vocab_size": VOCABULARY, "num_key_value_heads": 1, "max_position_embeddings": 200}
    text |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    vision = layer | {"image_size": 16, "patch_size": 4}
    local = {"sliding_window": 24, "layer_types": ["sliding_attention", "full_attention"], "head_dim": 16}
    gemma = hub.Gemma3Config(
        text_config=text | local | {"num_hidden_layers": 2}, vision_config=vision, mm_tokens_per_image=4
    )
    factors = {"short_factor": [1.0] * 8, "long_factor": [4.0] * 8, "original_max_position_embeddings": 32}
    phi = hub.Phi3Config(
        rope_parameters={"rope_type": "longrope", **factors}, original_max_position_embeddings=32, **text
    )
    smol = hub.SmolVLMConfig(
        text_config=text, vision_config=vision, image_token_id=PLACEHOLDER, pad_token_id=0
    )
    networks = {
        "gemma3": hub.Gemma3ForConditionalGeneration(gemma),
        "phi3": hub.Phi3ForCausalLM(phi),
        "smolvlm": hub.SmolVLMForConditionalGeneration(smol),
    }
    for name, network in networks.items():
        widen_weights(network).save_pretrained(folder / name)
    (folder / "smolvlm/preprocessor_config.json").write_text(json.dumps({"image_mean": [0.4, 0.5, 0.6]}))
    return lower_methods(export(nn.ReLU(), (torch.rand(2),)), None)
