"""What people's own export scripts leave behind."""

import copy
from collections import OrderedDict

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.devtools import generate_etrecord
from executorch.exir import to_edge_transform_and_lower
from torch import nn

from tests.support.zoo.exporting import lower, model


class Branching(nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[1] >= 16 else -x


class Folding(nn.Module):
    def forward(self, x):
        return x.view(1, -1, 8).sum(-1)


@model
def bounded_programs(folder):
    """Beside a placeholder, programs with a lower bound and with a step, and samples."""
    sizes = {"long": torch.export.Dim("n", min=16, max=64), "eights": 8 * torch.export.Dim("n", max=8)}
    for (name, size), module in zip(sizes.items(), (Branching(), Folding()), strict=True):
        program = torch.export.export(module, (torch.randn(1, 32),), dynamic_shapes=({1: size},))
        torch.export.save(program, folder / f"{name}.pt2")
    np.savez(folder / "rows.npz", input=torch.randn(6, 8).numpy())
    return lower(nn.ReLU(), torch.randn(2))


@model
def twins(folder):
    """Beside a placeholder, models of one structure with other names and weights, and their ETRecords."""

    def normed():
        norm = nn.BatchNorm2d(4)
        nn.init.normal_(norm.weight)
        return nn.Conv2d(3, 4, 3, bias=False), norm

    def linear():
        return nn.Linear(8, 8), nn.Linear(8, 4)

    kinds = {"linear": (linear, (2, 8)), "fused": (normed, (1, 3, 8, 8)), "portable": (linear, (2, 8))}
    for kind, (layers, shape) in kinds.items():
        for side in ("own", "twin"):
            network = nn.Sequential(OrderedDict((f"{side}{n}", layer) for n, layer in enumerate(layers())))
            program = lower(network, torch.randn(shape), xnnpack=kind != "portable", etrecord=True)
            (folder / f"{kind}_{side}.pte").write_bytes(program.buffer)
            program.get_etrecord().save(str(folder / f"{kind}_{side}.etrecord"))
            if (kind, side) == ("linear", "own"):
                captured = torch.export.export(network, (torch.randn(shape),))
                edge = to_edge_transform_and_lower(captured, partitioner=[XnnpackPartitioner()])
                generate_etrecord(str(folder / "late.etrecord"), copy.deepcopy(edge), edge.to_executorch())
    return lower(nn.ReLU(), torch.randn(2))
