"""Tiny random language models, one for each way of calling one.

Beside each is `eager.json`: a prompt, and the first logits and greedy tokens of PyTorch without a cache.
"""

import json

import torch
from executorch.backends.xnnpack.partition.config.gemm_configs import LinearConfig
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from torch import nn
from torch.export import Dim, export

from tests.support.zoo.exporting import Function, model

VOCABULARY, WIDTH, CONTEXT, CHUNK = 96, 32, 48, 8
PROMPT_TOKENS, GENERATED_TOKENS = 19, 12
LENGTH = Dim("length", max=CHUNK)


@torch.no_grad()
def save_eager(folder, last_logits):
    tokens = torch.randint(VOCABULARY, (PROMPT_TOKENS,)).tolist()
    logits = last_logits(torch.tensor([tokens])).flatten().tolist()
    for _ in range(GENERATED_TOKENS):
        tokens.append(int(last_logits(torch.tensor([tokens])).argmax()))
    prompt, generated = tokens[:PROMPT_TOKENS], tokens[PROMPT_TOKENS:]
    assert len(set(generated)) > 3, "a model that repeats itself would hide a wrong position"
    eager = {"prompt_ids": prompt, "token_ids": generated, "logits": logits}
    (folder / "eager.json").write_text(json.dumps(eager))


def widen_weights(module):
    """With the usual small weights, attention hardly sways the tokens."""
    for weight in module.parameters():
        if weight.dim() > 1:
            nn.init.normal_(weight, std=0.3)
    return module.eval().requires_grad_(False)


def lower_methods(methods, getters, **backend_config):
    config = EdgeCompileConfig(_check_ir_validity=False, _skip_dim_order=True)
    with torch.no_grad():
        edge = to_edge_transform_and_lower(methods, constant_methods=getters, compile_config=config)
    return edge.to_executorch(ExecutorchBackendConfig(**backend_config))


def zeros(*shape, dtype=torch.long):
    return torch.zeros(shape, dtype=dtype)


@model
def llm_executorch(folder):
    """From ExecuTorch's own model and exporter, with XNNPACK and `llama::custom_sdpa`."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs
    from executorch.examples.models.llama.source_transformation import custom_kv_cache, sdpa
    from executorch.extension.llm.export.builder import LLMEdgeManager

    sizes = {"dim": WIDTH, "hidden_dim": WIDTH, "n_layers": 1, "n_heads": 2, "vocab_size": VOCABULARY}
    sizes |= {"max_seq_len": CONTEXT, "max_context_len": CONTEXT}
    plain = widen_weights(construct_transformer(ModelArgs(**sizes)))
    save_eager(folder, plain)
    cached = construct_transformer(ModelArgs(**sizes, use_kv_cache=True, enable_dynamic_shape=True)).eval()
    cached.load_state_dict(plain.state_dict(), strict=False)
    getters = {"get_max_context_len": CONTEXT, "get_vocab_size": VOCABULARY, "get_eos_ids": [2]}
    getters |= {"use_kv_cache": True, "use_sdpa_with_kv_cache": True, "enable_dynamic_shape": True}
    example = (zeros(1, 3), {"input_pos": zeros(1)})
    builder = LLMEdgeManager(
        cached, "tiny", CHUNK + 1, True, example, enable_dynamic_shape=True, metadata=getters
    )
    builder.source_transform(
        [custom_kv_cache.replace_kv_cache_with_custom_kv_cache, sdpa.replace_sdpa_with_custom_op]
    )
    builder.export().run_canonical_optimizations()
    linear_only = XnnpackPartitioner(configs=[LinearConfig])
    return builder.to_edge_transform_and_lower([linear_only]).to_executorch().export_program


@model
def llm_optimum(folder):
    """From the wrapper in transformers that optimum-executorch exports, with that exporter's getters."""
    import transformers
    from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "vocab_size": VOCABULARY}
    config = transformers.LlamaConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    llama = widen_weights(transformers.LlamaForCausalLM(config))
    save_eager(folder, lambda tokens: llama(tokens).logits[:, -1])
    llama.generation_config.cache_implementation = "static"
    program = TorchExportableModuleForDecoderOnlyLM(llama, batch_size=1, max_cache_len=CONTEXT).export(
        input_ids=zeros(1, 3),
        cache_position=torch.arange(3),
        dynamic_shapes={"input_ids": {1: LENGTH}, "cache_position": {0: LENGTH}},
    )
    getters = {"get_max_seq_len": CONTEXT, "get_vocab_size": VOCABULARY, "get_eos_id": 2}
    return lower_methods(program, getters | {"use_kv_cache": True, "enable_dynamic_shape": True})


class Toy(nn.Module):
    """The least that depends on each earlier token and on its position. It exports in a second."""

    def __init__(self, every_row=False):
        super().__init__()
        self.every_row = every_row
        self.words, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(CONTEXT, WIDTH)
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.register_buffer("cache", torch.zeros(CONTEXT, WIDTH))
        self.register_buffer("earlier", torch.ones(CONTEXT, CONTEXT).tril())
        widen_weights(self)

    def forward(self, tokens, start=None):
        positions = torch.arange(tokens.shape[1]) + (0 if start is None else start)
        seen = self.words(tokens[0].long()) * self.places(positions) * 10
        if start is None:
            history = torch.zeros(CONTEXT, WIDTH).index_put((positions,), seen)
        else:
            history = self.cache.index_put_((positions,), seen)
        logits = self.head(torch.sin(self.earlier[positions] @ history))
        return logits[None] if self.every_row else logits[-1:]


def toy(folder, every_row=False):
    module = Toy(every_row)
    save_eager(folder, lambda tokens: module(tokens).reshape(-1, VOCABULARY)[-1])
    return module


GETTERS = {"get_max_seq_len": CHUNK, "get_max_context_len": CONTEXT, "use_kv_cache": True}
UNCACHED = {"get_max_seq_len": CONTEXT, "use_kv_cache": False}


@model
def llm_static(folder):
    """Takes one token at a time."""
    return lower_methods(export(toy(folder), (zeros(1, 1), zeros(1))), GETTERS)


@model
def llm_padded(folder):
    """Takes exactly eight tokens, and gives the logits of each."""
    return lower_methods(export(toy(folder, every_row=True), (zeros(1, CHUNK), zeros(1))), GETTERS)


@model
def llm_int32(folder):
    example = (zeros(1, 3, dtype=torch.int32), zeros(1, dtype=torch.int32))
    return lower_methods(export(toy(folder), example, dynamic_shapes=({1: LENGTH}, None)), GETTERS)


@model
def llm_half_logits(folder):
    """Most of its logits are negative."""
    module = Toy()
    module.register_forward_hook(lambda _module, _inputs, logits: (logits - 3).half())
    save_eager(folder, module)
    return lower_methods(export(module, (zeros(1, 1), zeros(1))), GETTERS)


@model
def llm_no_cache(folder):
    whole = ({1: Dim("length", max=CONTEXT - 1)},)
    return lower_methods(export(toy(folder), (zeros(1, 3),), dynamic_shapes=whole), UNCACHED)


@model
def llm_no_cache_static(folder):
    return lower_methods(export(toy(folder, every_row=True), (zeros(1, CONTEXT),)), UNCACHED)


def two_methods(folder, **planning):
    module = toy(folder)
    lengths = {"prefill": CHUNK, "decode": 1}
    methods = {name: export(module, (zeros(1, length), zeros(1))) for name, length in lengths.items()}
    config = {"memory_planning_pass": MemoryPlanningPass(**planning), "emit_mutable_buffer_names": True}
    return lower_methods(methods, GETTERS, **config)


@model
def llm_two_methods(folder):
    """`prefill` takes exactly eight tokens and `decode` one. Their cache is in an arena that they share."""
    return two_methods(folder, share_mutable_buffers=True)


@model
def llm_unplanned_cache(folder):
    """The same, with a cache that the caller provides by name."""
    return two_methods(folder, alloc_mutable_buffers=False)


@model
def llm_separate_caches(folder):
    """Cannot generate: `decode` does not see what `prefill` stored."""
    return two_methods(folder)


@model
def llm_with_images(folder):
    """Cannot generate from tokens alone."""
    module = toy(folder)
    seeing = Function(lambda tokens, start, image: module.head(module.words(tokens[0])) + image.sum() + start)
    return lower_methods(export(seeing, (zeros(1, 1), zeros(1), torch.rand(1, 3, 4, 4))), GETTERS)


@model
def hub_language_model(folder):
    """Beside a placeholder, checkpoints as Hugging Face saves them. Only `llama` has a tokenizer."""
    import tokenizers
    import transformers

    shared = {
        "vocab_size": VOCABULARY,
        "hidden_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    shared |= {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    configs = {
        "llama": transformers.LlamaConfig(
            intermediate_size=WIDTH, num_key_value_heads=1, max_position_embeddings=CONTEXT, **shared
        ),
        "gpt2": transformers.GPT2Config(n_positions=CONTEXT, **shared),
        "bloom": transformers.BloomConfig(**shared),
    }
    for name, config in configs.items():
        widen_weights(transformers.AutoModelForCausalLM.from_config(config)).save_pretrained(folder / name)
    words = ["<unk>", "Once", "upon", "a", "time", ",", "in", "small", "village", "by", "the", "sea"]
    words += [f"word{number}" for number in range(len(words), VOCABULARY)]
    ids = {word: number for number, word in enumerate(words)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(ids, unk_token="<unk>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder / "llama")
    return lower_methods(export(nn.ReLU(), (torch.rand(2),)), None)
