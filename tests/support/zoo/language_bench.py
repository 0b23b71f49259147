"""A language model whose decode step reads 8 MB of weights, and the same with 3% more."""

from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from torch import nn
from torch.export import export

from tests.support.zoo.exporting import model
from tests.support.zoo.language_models import GETTERS, LENGTH, VOCABULARY, WIDTH, Toy, zeros


def with_feed_forward(hidden):
    module = Toy(every_row=True)
    sizes = (WIDTH, 256, hidden, 256, VOCABULARY)
    module.head = nn.Sequential(*map(nn.Linear, sizes, sizes[1:])).requires_grad_(False)
    program = export(module, (zeros(1, 3), zeros(1)), dynamic_shapes=({1: LENGTH}, None))
    lowered = to_edge_transform_and_lower(
        program, partitioner=[XnnpackPartitioner()], constant_methods=GETTERS
    )
    return lowered.to_executorch()


@model
def decode_100(folder):
    return with_feed_forward(3936)


@model
def decode_103(folder):
    return with_feed_forward(4056)  # with the other layers, 2,109,440 products against 2,048,000
