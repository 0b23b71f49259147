"""Twenty layers in one delegate call, and the same with one of them a quarter wider."""

from collections import OrderedDict

import torch
from torch import nn

from tests.support.zoo.exporting import model
from tests.support.zoo.layer_models import with_names


def twenty_layers(folder, wider):
    """Each wide layer feeds a narrow one, whose work grows by the same share but is a ninth as large."""
    blocks = [
        nn.Sequential(OrderedDict(conv1=nn.Conv2d(32, width, 3, padding=1), conv2=nn.Conv2d(width, 32, 1)))
        for width in (80 if index == wider else 64 for index in range(10))
    ]
    image = torch.randn(1, 32, 16, 16).to(memory_format=torch.channels_last)
    return with_names(folder, nn.Sequential(*blocks), image)


@model
def twenty_layers_even(folder):
    return twenty_layers(folder, None)


@model
def twenty_layers_one_wider(folder):
    return twenty_layers(folder, 6)
