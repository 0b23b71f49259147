"""Models for the memory pass. Each `plan_*` has ExecuTorch's own picture of its plan beside it."""

import json
import operator

import torch
from executorch.exir import memory
from executorch.util.activation_memory_profiler import create_tensor_allocation_info, generate_memory_trace
from torch import nn
from torch._higher_order_ops.map import map as map_rows

from tests.support.zoo.exporting import Function, lower, model


def with_upstream_plan(folder, program):
    """Writes upstream.json, and in threads.json which of its threads each of our steps is.

    Upstream has a thread for every node of the graph at which something is live, instruction or not.
    """
    generate_memory_trace(program, str(folder / "upstream.json"), enable_memory_offsets=True)
    graph = program.exported_program().graph
    shown = [
        node for node, live in zip(graph.nodes, create_tensor_allocation_info(graph), strict=True) if live
    ]
    steps = [0] + [thread for thread, node in enumerate(shown) if is_instruction(node) or node.op == "output"]
    (folder / "threads.json").write_text(json.dumps(steps))
    return program


def is_instruction(node):
    if node.target is memory.view:
        return not node.meta["spec"].is_static_shape_tensor
    return node.op == "call_function" and node.target not in (memory.alloc, operator.getitem)


class Branchy(nn.Module):
    """Views, a residual, lists of tensors, and kernels with outputs that nothing reads."""

    def __init__(self):
        super().__init__()
        self.convolution = nn.Conv2d(4, 4, 3, padding=1)
        self.norm = nn.LayerNorm(64)

    def forward(self, image, unused, bias):
        features = torch.relu(self.convolution(image)) + image
        pooled = torch.max_pool2d(features, 2).view(4, 64)
        left, right = self.norm(pooled).split(32, dim=1)
        return torch.cat([right + bias, left], dim=1).view(-1), pooled


class Accumulator(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(32, 32))

    def forward(self, x):
        self.total.add_(torch.tanh(x))
        return self.total * 2


def encoder():
    layer = nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0, batch_first=True)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)


@model
def plan_branchy(folder):
    return with_upstream_plan(
        folder, lower(Branchy(), torch.randn(1, 4, 16, 16), torch.randn(64), torch.randn(32))
    )


@model
def plan_delegated(folder):
    """Delegate calls, some with several outputs, among CPU kernels."""
    return with_upstream_plan(folder, lower(encoder(), torch.randn(1, 8, 32), xnnpack=True))


@model
def plan_stateful(folder):
    return with_upstream_plan(folder, lower(Accumulator(), torch.randn(32, 32)))


@model
def plan_dynamic(folder):
    module = Function(lambda x: torch.tanh(x).view(-1).cos().view(-1, 4) + 1)
    rows = torch.export.Dim("rows", min=2, max=16)
    return with_upstream_plan(folder, lower(module, torch.randn(16, 8), dynamic_shapes=(({0: rows},),)))


@model
def with_condition(folder):
    def choose(x):
        return torch.cond(x.abs().sum() >= 0, lambda y: y.sin().cos(), lambda y: y.exp().tanh(), (x,)) + 1

    return lower(Function(choose), torch.randn(64))


@model
def with_loop(folder):
    return lower(Function(lambda x: map_rows(lambda row: row.sin().cos(), x) + 1), torch.randn(3, 64))


def two_layers(width):
    layers = nn.Sequential(nn.Linear(width, width), nn.Linear(width, width))
    return lower(layers, torch.randn(1, width), xnnpack=True)


@model
def heavy_weights(folder):
    """Two layers of 4 MiB, which XNNPACK packs into memory of its own."""
    return two_layers(1024)


@model
def light_weights(folder):
    """Two layers of 1 MiB, for an emulated device."""
    return two_layers(512)


@model
def probe(folder):
    """Calls memory_probe::act, which tests/support/memory/probe_kernel.cpp implements, as instruction 1."""
    library = torch.library.Library("memory_probe", "DEF")
    library.define("act(Tensor x) -> Tensor")
    library.define("act.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
    library.impl("act", lambda x: x + 1, "CompositeExplicitAutograd")
    return lower(Function(lambda x: torch.ops.memory_probe.act(x.sin()).cos()), torch.randn(4)).buffer
