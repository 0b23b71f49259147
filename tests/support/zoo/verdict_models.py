"""Rivals that take the same input, and give the same answer or a wrong one."""

import torch

from tests.support.zoo.exporting import Function, lower, model

SHAPE = (64, 64)


@model
def doubling(folder):
    return lower(Function(lambda x: x + x), torch.rand(SHAPE))


@model
def slow_doubling(folder):
    """Spends most of its time in `sin`, to no effect."""
    return lower(Function(lambda x: x + x + 0 * x.sin().sin().sin()), torch.rand(SHAPE))


@model
def long_sines(folder):
    """One inference outlasts several of the kernel's time slices."""
    return lower(Function(lambda x: x.sin().sin().sin()), torch.rand(1536, 1536))


@model
def tripling(folder):
    return lower(Function(lambda x: x * 3), torch.rand(SHAPE))


@model
def dividing_by_zero(folder):
    return lower(Function(lambda x: x / (x - x)), torch.rand(SHAPE))
