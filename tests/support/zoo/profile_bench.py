"""The model of the tracing benchmarks."""

import torch
from torch import nn

from tests.support.zoo.exporting import lower, model


@model
def small_calls(folder):
    """A transformer of 156 kernel and delegate calls, sized so that ETDumpGen slows it about 1.28x."""
    layer = nn.TransformerEncoderLayer(64, 4, 256, batch_first=True)
    encoder = nn.TransformerEncoder(layer, 6, enable_nested_tensor=False)
    return lower(encoder, torch.randn(1, 32, 64), xnnpack=True)
