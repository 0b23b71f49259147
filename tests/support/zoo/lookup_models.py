"""Models whose memory is mostly one weight."""

import numpy as np
import torch
from torch import nn

from tests.support.zoo.exporting import lower, model

ROWS = torch.arange(0, 16384, 2048).view(1, 8)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(16384, 256)
        self.head = nn.Linear(256, 16384, bias=False)
        self.head.weight = self.table.weight

    def forward(self, tokens):
        return self.head(self.table(tokens))


class Repeated(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(512, 512)

    def forward(self, x):
        for _ in range(3):
            x = self.layer(x).cumsum(1)
        return x


@model
def lone_table(folder):
    """16 MiB that are only looked up. rows.npy names a row in every 2 MiB."""
    np.save(folder / "rows.npy", ROWS.numpy())
    return lower(nn.Embedding(16384, 256), ROWS)


@model
def tied_table(folder):
    """16 MiB, which a CPU kernel looks up and XNNPACK multiplies by; with an ETRecord."""
    program = lower(Tied(), ROWS, xnnpack=True, etrecord=True)
    program.get_etrecord().save(str(folder / "tied_table.etrecord"))
    return program


@model
def repeated_layer(folder):
    """Three delegate calls that share 1 MiB of weights."""
    return lower(Repeated(), torch.randn(1, 512), xnnpack=True)
