"""The models of the latency and tracing benchmarks."""

import torch
from torch import nn

from tests.support.zoo.exporting import lower, model
from tests.support.zoo.unusual_models import operator_chain


@model
def small_calls(folder):
    """A transformer of 156 kernel and delegate calls, sized so that ETDumpGen slows it about 1.28x."""
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    return lower(encoder, torch.randn(1, 32, 64), xnnpack=True)


@model
def tiny_operators(folder):
    """One delegate call of 200 operators, each shorter than XNNPACK's timing of it."""
    return lower(operator_chain(200), torch.rand(1, 8), xnnpack=True)
