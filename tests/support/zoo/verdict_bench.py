"""A model of a millisecond or two, and the same with more work. Each name ends in its work, in percent."""

import torch
from torch import nn

from tests.support.zoo.exporting import lower, model

# XNNPACK multiplies up to seven rows at a time, so half a percent more is one more tile.
ROWS, LAYERS = 1400, 8


def matrix_products(rows=ROWS, layers=LAYERS):
    stack = nn.Sequential(*(nn.Linear(96, 96) for _ in range(layers)))
    return lower(stack, torch.randn(rows, 96), xnnpack=True)


@model
def millisecond_100(folder):
    return matrix_products()


@model
def millisecond_100_5(folder):
    return matrix_products(ROWS * 1005 // 1000)


@model
def millisecond_102(folder):
    return matrix_products(ROWS * 102 // 100)


@model
def millisecond_103(folder):
    return matrix_products(ROWS * 103 // 100)


@model
def millisecond_200(folder):
    return matrix_products(layers=LAYERS * 2)


@model
def millisecond_400(folder):
    return matrix_products(layers=LAYERS * 4)
