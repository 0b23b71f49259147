"""Programs that leave more than usual to whoever runs them."""

import torch
from executorch.exir import to_edge
from executorch.exir.passes import MemoryPlanningPass
from torch import nn

from tests.support.zoo.exporting import Function, lower, model
from tests.support.zoo.runner_models import QuantizedLookup


def operator_chain(count):
    """XNNPACK runs these in one call, and can fuse none of them."""
    return nn.Sequential(*(layer for _ in range(count // 2) for layer in (nn.Linear(8, 8), nn.Sigmoid())))


class Total(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(1024))

    def forward(self, x):
        return self.total.add_(x).sum()


@model
def unplanned_state(folder):
    """Its 4 KiB of state are outside the memory plan."""
    planning = MemoryPlanningPass(alloc_mutable_buffers=False)
    return lower(Total(), torch.rand(1024), memory_planning_pass=planning, emit_mutable_buffer_names=True)


@model
def large_input(folder):
    """Sums 4 MiB."""
    return lower(Function(torch.sum), torch.zeros(1 << 20))


@model
def with_getters(folder):
    """Has no `forward`, and like an LLM it has methods that only return a constant."""
    methods = {name: torch.export.export(nn.ReLU(), (torch.rand(2),)) for name in ("prefill", "decode")}
    return to_edge(methods, constant_methods={"get_length": 4, "get_ids": torch.ones(2)}).to_executorch()


@model
def one_row_quantized_table(folder):
    """Its kernel aborts on any index but 0."""
    table = QuantizedLookup()
    table.table, table.scales = table.table[:1], table.scales[:1]
    return lower(table, torch.zeros(4, dtype=torch.long))


class Growing(Total):
    def forward(self, x):
        return self.total.mul_(1e6).add_(x)


@model
def growing_state(folder):
    """Its 1,024 outputs are finite at first, and infinite from the tenth inference at the latest."""
    return lower(Growing(), torch.rand(1024))


@model
def twenty_operators(folder):
    return lower(operator_chain(20), torch.rand(1, 8), xnnpack=True)
