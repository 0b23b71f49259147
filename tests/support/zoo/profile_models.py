"""Models for the operator table."""

import torch
from torch import nn

from tests.support.zoo.exporting import Function, lower, model


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.widen = nn.Linear(32, 64)
        self.narrow = nn.Linear(64, 32)
        self.norm = nn.LayerNorm(32)

    def forward(self, x):
        hidden = self.narrow(self.widen(x).relu())
        return self.norm(hidden).cumsum(1)  # the line that the tests look for


@model
def with_fallbacks(folder):
    """Twice a delegate call, a layer norm and a cumulative sum; with an ETRecord."""
    program = lower(nn.Sequential(Block(), Block()), torch.randn(8, 32), xnnpack=True, etrecord=True)
    program.get_etrecord().save(str(folder / "with_fallbacks.etrecord"))
    return program


@model
def traced_loop(folder):
    """Calls aten::sin five times from one instruction."""
    from torch._higher_order_ops.map import map as for_each_row

    return lower(Function(lambda rows: for_each_row(lambda row: row.sin(), rows)), torch.randn(5, 16))


@model
def delegated_external(folder):
    """XNNPACK's weights are in weights.ptd."""
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower
    from executorch.exir.passes.external_constants_pass import delegate_external_constants_pass_unlifted

    example = (torch.randn(1, 8),)
    tagged = torch.export.export(nn.Linear(8, 8), example).module()
    delegate_external_constants_pass_unlifted(tagged, lambda _: "weights")
    edge = to_edge_transform_and_lower(
        torch.export.export(tagged, example), partitioner=[XnnpackPartitioner()]
    )
    program = edge.to_executorch()
    program.write_tensor_data_to_file(str(folder))
    return program
