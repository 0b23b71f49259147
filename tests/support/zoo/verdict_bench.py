"""A model of about 1 ms, and the same with 3% more work."""

import torch
from torch import nn

from tests.support.zoo.exporting import lower, model


def matrix_products(rows):
    layers = nn.Sequential(*(nn.Linear(128, 128) for _ in range(8)))
    return lower(layers, torch.randn(rows, 128), xnnpack=True)


@model
def millisecond_100(folder):
    return matrix_products(700)


@model
def millisecond_103(folder):
    return matrix_products(721)
