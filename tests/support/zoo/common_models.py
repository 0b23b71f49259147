"""Models that tests of every area use."""

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn

from tests.support.zoo.exporting import Function, lower, model


def perceptron(width=32, hidden=64):
    return nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 8))


def with_reference(folder, module, example, **options):
    """Also writes input.npy, and torch's own output.npy for it."""
    np.save(folder / "input.npy", example.numpy())
    np.save(folder / "output.npy", module.eval()(example).detach().numpy())
    return lower(module, example, **options)


@model
def mlp(folder):
    """One delegate call."""
    return with_reference(folder, perceptron(), torch.randn(4, 32), xnnpack=True)


@model
def mlp_portable(folder):
    """The same network and weights, on CPU kernels alone."""
    return with_reference(folder, perceptron(), torch.randn(4, 32))


@model
def mlp_external(folder):
    """The same again, with its weights in mlp_external.ptd."""
    program = with_reference(
        folder, perceptron(), torch.randn(4, 32), external_constants=lambda _: "mlp_external"
    )
    program.write_tensor_data_to_file(str(folder))
    return program


def matrix_products(rows):
    layers = nn.Sequential(*(nn.Linear(256, 256) for _ in range(4)))
    return lower(layers, torch.randn(rows, 256), xnnpack=True)


@model
def work_100(folder):
    return matrix_products(60)


@model
def work_110(folder):
    """A tenth more work than work_100."""
    return matrix_products(66)


@model
def work_200(folder):
    return matrix_products(120)


@model
def two_methods(folder):
    """`encode` and `decode`, the constant method `get_width`, and no `forward`."""
    methods = {
        "encode": torch.export.export(nn.Linear(16, 4), (torch.randn(1, 16),)),
        "decode": torch.export.export(nn.Linear(4, 16), (torch.randn(1, 4),)),
    }
    edge = to_edge_transform_and_lower(
        methods, partitioner=[XnnpackPartitioner()], constant_methods={"get_width": 16}
    )
    return edge.to_executorch()


@model
def non_finite(folder):
    """Six NaNs, then six infinities, for any positive input."""
    return lower(Function(lambda x: (torch.log(-x), x / torch.zeros_like(x))), torch.rand(2, 3))


@model
def missing_operator(folder):
    """Needs the kernel zoo::mystery.out."""
    library = torch.library.Library("zoo", "DEF")
    library.define("mystery(Tensor x) -> Tensor")
    library.define("mystery.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
    library.impl("mystery", lambda x: x + 1, "CompositeExplicitAutograd")
    return lower(Function(lambda x: torch.ops.zoo.mystery(x)), torch.randn(4)).buffer


@model
def missing_backend(folder):
    """Needs the backend UnknownBackend."""
    program = lower(nn.Linear(4, 4), torch.randn(1, 4), xnnpack=True)
    return program.buffer.replace(b"XnnpackBackend", b"UnknownBackend")
