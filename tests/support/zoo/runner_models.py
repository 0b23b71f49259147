"""Models that each strain one thing the runner must cope with."""

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer.xnnpack_quantizer import (
    XNNPACKQuantizer,
    get_symmetric_quantization_config,
)
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import nn
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from tests.support.zoo.exporting import Function, lower, model

DTYPES = ("float32", "float64", "float16", "bfloat16", "bool", "uint8", "int8", "int16", "int32", "int64")


def unplanned():
    return MemoryPlanningPass(alloc_graph_input=False, alloc_graph_output=False)


@model
def every_dtype(folder):
    """Returns a copy of each input."""
    examples = [torch.ones(64, dtype=getattr(torch, name)) for name in (*DTYPES, "complex64")]
    return lower(Function(lambda *inputs: tuple(x.clone() for x in inputs)), *examples)


class Lookup(nn.Module):
    def __init__(self, rows):
        super().__init__()
        self.table = nn.Embedding(rows, 4)

    def forward(self, indices):
        return self.table(indices)


@model
def two_row_table(folder):
    return lower(Lookup(2), torch.zeros(1, 32, dtype=torch.long))


@model
def one_row_table(folder):
    return lower(Lookup(1), torch.zeros(1, 32, dtype=torch.long))


@model
def integer_division(folder):
    return lower(
        Function(torch.remainder), torch.ones(32, dtype=torch.long), torch.ones(32, dtype=torch.long)
    )


class LookupAndDivide(Lookup):
    def forward(self, indices, divisors):
        return self.table(indices), torch.remainder(indices, divisors)


@model
def zeros_and_ones(folder):
    """Its first input must be all 0, and its second must hold no 0."""
    return lower(LookupAndDivide(1), torch.zeros(32, dtype=torch.long), torch.ones(32, dtype=torch.long))


class ShiftedLookup(Lookup):
    def forward(self, indices):
        return self.table(indices - 1000)


@model
def large_indices_only(folder):
    return lower(ShiftedLookup(2), torch.full((4,), 1000))


class QuantizedLookup(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.ones(4, 4, dtype=torch.int8))
        self.register_buffer("scales", torch.ones(4))

    def forward(self, indices):
        return torch.ops.quantized_decomposed.embedding_byte(
            self.table, self.scales, None, -128, 127, indices
        )


@model
def quantized_table(folder):
    """Its kernel aborts on a bad index, where most return an error."""
    return lower(QuantizedLookup(), torch.zeros(4, dtype=torch.long))


@model
def channels_last(folder):
    """Doubles its input, and returns it in both layouts."""
    example = torch.randn(2, 3, 4, 5).to(memory_format=torch.channels_last)
    return lower(Function(lambda x: (x + x, (x + x).contiguous())), example)


class Scale(nn.Module):
    def forward(self, x, factor, offset, flag, nothing, mode, scalar, empty):
        return x * factor + offset + scalar, torch.cat([empty, x]), factor, None


@model
def mixed_arguments(folder):
    return lower(Scale(), torch.randn(4), 3, 0.5, True, None, "fast", torch.tensor(1.0), torch.zeros(0))


@model
def unplanned_io(folder):
    """Adds 1 to its input in place, and returns twice that."""
    return lower(Function(lambda x: x.add_(1) * 2), torch.randn(8), memory_planning_pass=unplanned())


class Strict(Lookup):
    """Looks up row 0 or 1 if its input is as it was given, and a row that is not there otherwise."""

    def forward(self, x):
        row = self.table(x.long())
        large = torch.exp(x + 10)
        for _ in range(4):
            large = large + large
        return row, large


@model
def reused_input_memory(folder):
    return lower(Strict(2), torch.rand(64))


class StrictInPlace(Lookup):
    def forward(self, x):
        row = self.table(x.long())
        x.add_(100)
        return row


@model
def mutated_unplanned_input(folder):
    return lower(StrictInPlace(2), torch.rand(8), memory_planning_pass=unplanned())


@model
def dynamic_rows(folder):
    rows = torch.export.Dim("rows", max=12)
    return lower(nn.Linear(4, 2), torch.randn(3, 4), xnnpack=True, dynamic_shapes=({0: rows},))


class Cache(nn.Module):
    """Keeps its own position, so it is full after five calls."""

    def __init__(self):
        super().__init__()
        self.register_buffer("cache", torch.zeros(8, 4))
        self.register_buffer("position", torch.tensor([3]))

    def forward(self, x):
        self.cache.index_put_((self.position,), x)
        self.position.add_(1)
        return self.cache.sum(0), self.position + 0


@model
def filling_cache(folder):
    return lower(Cache(), torch.randn(1, 4), passes=[InitializedMutableBufferPass(["position"])])


@model
def control_flow(folder):
    def branch(x):
        return torch.cond(x.sum() > 0, lambda x: x + x, lambda x: x * x, (x,))

    return lower(Function(branch), torch.randn(4))


def quantize(module, example):
    quantizer = XNNPACKQuantizer().set_global(get_symmetric_quantization_config())
    prepared = prepare_pt2e(torch.export.export(module.eval(), (example,)).module(), quantizer)
    prepared(example)
    return torch.export.export(convert_pt2e(prepared), (example,))


@model
def quantized_delegate(folder):
    exported = quantize(nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()), torch.rand(1, 3, 8, 8))
    return to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]).to_executorch()


@model
def quantized_kernels(folder):
    """Calls the quantized CPU kernels, which the SDK links only on request."""
    library = torch.library.Library("quantized_decomposed", "FRAGMENT")
    arguments = "Tensor input, float scale, int zero_point, int quant_min, int quant_max, ScalarType dtype, *"
    for name, extra in (
        ("quantize_per_tensor", ""),
        ("dequantize_per_tensor", "ScalarType? out_dtype=None, "),
    ):
        if "out" not in getattr(torch.ops.quantized_decomposed, name).overloads():
            library.define(f"{name}.out({arguments}, {extra}Tensor(a!) out) -> Tensor(a!)")
    return to_edge_transform_and_lower(quantize(nn.Linear(4, 4), torch.rand(1, 4))).to_executorch().buffer


@model
def two_data_files(folder):
    """One .ptd for its XNNPACK weights, and one for its CPU kernel's."""
    example = (torch.randn(1, 8),)
    module = torch.export.export(nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8)), example).module()
    delegate_external_constants_pass_unlifted(module, lambda node: "delegated")
    edge = to_edge_transform_and_lower(
        torch.export.export(module, example), partitioner=[XnnpackPartitioner()]
    )
    program = edge.to_executorch(ExecutorchBackendConfig(external_constants=True))
    program.write_tensor_data_to_file(str(folder))
    return program
