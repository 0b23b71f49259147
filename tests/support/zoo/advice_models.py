"""Models for advice and names. Two have a method for each known replacement: before it, and after."""

import json
from collections import OrderedDict

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from torch import nn
from torch.nn import functional

from tests.support.zoo.exporting import Function, model

CHANNELS, SIDE = 16, 16


def doubled(mode):
    return lambda x: functional.interpolate(x, scale_factor=2, mode=mode)


PAIRS = {
    "attention": (
        lambda x: functional.scaled_dot_product_attention(x, x, x),
        lambda x: (x @ x.mT / torch.tensor(SIDE**0.5)).softmax(-1) @ x,
    ),
    "keepdim": (lambda x: x.mean((2, 3)), lambda x: x.mean((2, 3), keepdim=True).flatten(1)),
    "matmul": (lambda x: x @ x, lambda x: torch.bmm(x.flatten(0, 1), x.flatten(0, 1)).view(x.shape)),
    "power": (lambda x: x.pow(3.0), lambda x: x * x * x),
    "erf": (lambda x: x * (1 + torch.erf(x * 0.5**0.5)) * 0.5, nn.GELU()),
    "group_norm": (nn.GroupNorm(4, CHANNELS), nn.BatchNorm2d(CHANNELS)),
    "interpolate": (doubled("nearest"), doubled("bilinear")),
    "softmax": (lambda x: x.softmax(1), lambda x: x.transpose(1, -1).softmax(-1).transpose(1, -1)),
    "padded_pool": (
        nn.AvgPool2d(3, 1, 1),
        lambda x: functional.avg_pool2d(functional.pad(x, (1, 1, 1, 1)), 3, 1),
    ),
    "elu": (nn.ELU(), lambda x: x.relu() + x.clamp(max=0).exp() - torch.tensor(1.0)),
}


def after_a_layer(part):
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(4, CHANNELS, 1), part if isinstance(part, nn.Module) else Function(part))


def image():
    return torch.randn(1, 4, SIDE, SIDE, generator=torch.Generator().manual_seed(0))


def with_names(folder, name, program, getters=None, **backend_config):
    edge = to_edge_transform_and_lower(
        program,
        partitioner=[XnnpackPartitioner()],
        constant_methods=getters,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        generate_etrecord=True,
    )
    final = edge.to_executorch(ExecutorchBackendConfig(**backend_config))
    final.get_etrecord().save(str(folder / f"{name}.etrecord"))
    return final


def lowered(folder, name, side):
    programs = {
        method: torch.export.export(after_a_layer(pair[side]).eval(), (image(),))
        for method, pair in PAIRS.items()
    }
    return with_names(folder, name, programs)


@model
def replaceable(folder):
    return lowered(folder, "replaceable", 0)


@model
def replaced(folder):
    """alike.json says of each method whether PyTorch gives the same outputs for both forms."""
    outputs = {name: [after_a_layer(part)(image()) for part in pair] for name, pair in PAIRS.items()}
    alike = {name: torch.allclose(*both, atol=1e-5) for name, both in outputs.items()}
    (folder / "alike.json").write_text(json.dumps(alike))
    return lowered(folder, "replaced", 1)


@model
def one_heavy_layer(folder):
    """`heavy` has 50 times the work of either layer beside it."""
    layers = OrderedDict(first=nn.Linear(10, 512), heavy=nn.Linear(512, 512), last=nn.Linear(512, 10))
    program = torch.export.export(nn.Sequential(layers).eval(), (torch.randn(64, 10),))
    return with_names(folder, "one_heavy_layer", program)


class CubingDecoder(nn.Module):
    """It cubes a wide row for each token, and has a head that costs as much for one token as for many."""

    def __init__(self):
        super().__init__()
        self.words, self.head = nn.Embedding(4096, 64), nn.Linear(64, 4096)
        self.up, self.down = nn.Linear(64, 512), nn.Linear(512, 64)
        self.register_buffer("cache", torch.zeros(64, 64))

    def forward(self, tokens, start):
        rows = self.down(self.up(self.words(tokens[0])).pow(3.0))
        history = self.cache.index_put_((torch.arange(tokens.shape[1]) + start,), rows)
        query = history[None, :1, None]
        return self.head(torch.ops.llama.custom_sdpa(query, query, query, 0, None, 0.0, True)[0, 0])


@model
def cubing_decoder(folder):
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (registers llama::*)

    example = (torch.zeros(1, 3, dtype=torch.long), torch.zeros(1, dtype=torch.long))
    shapes = ({1: torch.export.Dim("length", max=48)}, None)
    decoder = CubingDecoder().eval().requires_grad_(False)
    program = torch.export.export(decoder, example, dynamic_shapes=shapes)
    getters = {"get_max_seq_len": 48, "get_max_context_len": 64, "use_kv_cache": True}
    return with_names(folder, "cubing_decoder", program, getters)


class TwoTables(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places, self.head = nn.Embedding(256, 32), nn.Embedding(16, 32), nn.Linear(32, 8)

    def forward(self, tokens):
        return self.head(self.words(tokens) + self.places(tokens))


def captured(tables):
    return torch.export.export(tables.eval(), (torch.zeros(1, 4, dtype=torch.long),))


@model
def two_tables(folder):
    return with_names(folder, "two_tables", captured(TwoTables()))


@model
def two_tables_int8(folder):
    """The fusion that makes the quantized kernels leaves them without names."""
    import executorch.kernels.quantized  # noqa: F401
    from executorch.extension.llm.export.quantize import quantize_model_

    quantize_model_(tables := TwoTables(), qembedding_config="8w")
    return with_names(folder, "two_tables_int8", captured(tables), do_quant_fusion_and_const_prop=True)
