"""A large file."""

import torch
from torch import nn

from tests.support.zoo.exporting import lower, model


@model
def gigabyte(folder):
    layers = (part for _ in range(64) for part in (nn.Linear(2048, 2048), nn.LayerNorm(2048)))
    return lower(nn.Sequential(*layers), torch.randn(1, 2048), xnnpack=True)
