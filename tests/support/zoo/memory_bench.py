"""Models that only the memory benchmark uses."""

import torch
from torch._higher_order_ops.map import map as map_rows

from tests.support.zoo.exporting import Function, lower, model


@model
def long_loop(folder):
    """Tens of thousands of calls in one inference, each with tensors to create and destroy."""
    rows = torch.randn(3300, 4)
    return lower(Function(lambda x: map_rows(lambda row: row.sin().cos().exp().tanh(), x)), rows)
