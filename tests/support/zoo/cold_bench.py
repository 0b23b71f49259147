"""A model too large for the cold pass to copy, and its small twin."""

import torch
from torch import nn

from tests.support.zoo.exporting import lower, model


@model
def large_layers(folder):
    """Five layers of 16 MiB."""
    return lower(
        nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(5))), torch.randn(1, 2048), xnnpack=True
    )


@model
def small_layers(folder):
    """The same operators, with next to no weights."""
    return lower(nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64)), torch.randn(1, 64), xnnpack=True)
