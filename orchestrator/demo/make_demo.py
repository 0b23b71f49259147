"""Regenerates demo.pte: `python orchestrator/demo/make_demo.py`, with the `export` extra installed."""

from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn


def separable(channels_in: int, channels_out: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(channels_in, channels_in, 3, stride, padding=1, groups=channels_in),
        nn.ReLU6(),
        nn.Conv2d(channels_in, channels_out, 1),
        nn.ReLU6(),
    )


def classifier() -> nn.Module:
    """A small MobileNet. XNNPACK leaves its GroupNorm and LogSoftmax to CPU kernels."""
    return nn.Sequential(
        nn.Conv2d(3, 16, 3, stride=2, padding=1),
        nn.ReLU6(),
        separable(16, 32, 1),
        separable(32, 64, 2),
        separable(64, 64, 2),
        nn.GroupNorm(8, 64),
        separable(64, 96, 1),
        separable(96, 96, 2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(96, 10),
        nn.LogSoftmax(dim=1),
    )


def main() -> None:
    torch.manual_seed(0)
    exported = torch.export.export(classifier().eval(), (torch.randn(1, 3, 96, 96),))
    program = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()]).to_executorch()
    Path(__file__).with_name("demo.pte").write_bytes(program.buffer)


if __name__ == "__main__":
    main()
