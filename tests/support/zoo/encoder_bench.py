"""Like layers of a transformer, with operators far shorter than a time slice, and as long as one."""

import torch
from torch import nn

from tests.support.zoo.exporting import model
from tests.support.zoo.layer_models import with_names


class Attention(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))

    def forward(self, x):
        parts = (self.query, self.key, self.value)
        query, key, value = (part(x).unflatten(1, (-1, 32)).transpose(0, 1) for part in parts)
        return self.output(((query @ key.mT).softmax(-1) @ value).transpose(0, 1).flatten(1))


class Layer(nn.Module):
    """Its norms stay on CPU kernels, between the delegate's calls."""

    def __init__(self, width):
        super().__init__()
        self.attention, self.norm = Attention(width), nn.LayerNorm(width)
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        x = self.norm(x + self.attention(x))
        return x + self.narrow(nn.functional.gelu(self.widen(x)))


def encoder(folder, layers, tokens, width):
    return with_names(folder, nn.Sequential(*map(Layer, [width] * layers)), torch.randn(tokens, width))


@model
def encoder_of_short_operators(folder):
    return encoder(folder, 12, 32, 128)


@model
def encoder_of_long_operators(folder):
    """The sizes of MiniLM-L6, with 256 tokens."""
    return encoder(folder, 6, 256, 384)
