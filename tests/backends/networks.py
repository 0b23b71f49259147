"""What these tests export."""

import torch
from torch import nn


class Wrapped(nn.Module):
    """Neither QNN nor Vulkan has this operator."""

    def forward(self, x):
        return torch.fmod(x, 64.0)


class Network(nn.Module):
    def __init__(self, width, between):
        super().__init__()
        self.stem, self.act, self.odd = nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), between
        self.body = nn.Conv2d(16, width, 3, padding=1)
        self.pool, self.head = nn.AdaptiveAvgPool2d(1), nn.Linear(width, 10)

    def forward(self, x):
        x = self.odd(self.act(self.stem(x)))
        return self.head(self.pool(self.act(self.body(x))).flatten(1))


def _with_input(width, between):
    return Network(width, between).eval(), (torch.randn(1, 3, 16, 16),)


def split():
    return _with_input(32, Wrapped())


def wider():
    return _with_input(48, Wrapped())


def pooled():
    return _with_input(32, nn.Sequential(Wrapped(), nn.MaxPool2d(3, 2, padding=1)))
