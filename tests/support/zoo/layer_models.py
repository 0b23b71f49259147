"""Models for the layers inside a delegate, and each piece of advice with the model that follows it."""

import json

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from tests.support.zoo.exporting import lower, model


def with_names(folder, module, *args, **options):
    program = lower(module, *args, xnnpack=True, etrecord=True, **options)
    program.get_etrecord().save(str(folder / f"{folder.name[1:].removesuffix('.partial')}.etrecord"))
    return program


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.conv1 = nn.Conv2d(16, width, 3, padding=1)
        self.norm = nn.BatchNorm2d(width)
        self.depthwise = nn.Conv2d(width, width, 3, padding=1, groups=width)
        self.conv2 = nn.Conv2d(width, 16, 1)

    def forward(self, x):
        return x + self.conv2(self.depthwise(self.norm(self.conv1(x)).relu()))


class Layered(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.stem = nn.Conv2d(4, 16, 3, stride=2, padding=1, groups=2)
        self.blocks = nn.Sequential(*map(Block, widths))
        self.up = nn.ConvTranspose2d(16, 8, 2, stride=2)
        self.head = nn.Linear(64, 8)

    def forward(self, x):
        rows = self.head(self.up(self.blocks(self.stem(x))).flatten(0, 1))
        return rows @ rows.mT


@model
def layered(folder):
    """flops.json has PyTorch's own count for each module."""
    module, image = Layered([32, 32, 32]).eval(), torch.randn(1, 4, 64, 64)
    with FlopCounterMode(display=False) as counter:
        module(image)
    counts = counter.get_flop_counts().items()
    flops = {name.partition(".")[2]: sum(by_operator.values()) for name, by_operator in counts}
    (folder / "flops.json").write_text(json.dumps(flops))
    return with_names(folder, module, image)


@model
def layered_wider(folder):
    return with_names(folder, Layered([32, 32, 64]), torch.randn(1, 4, 64, 64))


@model
def layered_dynamic(folder):
    """Up to 500 rows. three_rows.npz is an input."""
    np.savez(folder / "three_rows.npz", np.ones((3, 16), np.float32))
    layers = nn.Sequential(nn.Linear(16, 24), nn.Sigmoid(), nn.Linear(24, 4))
    shapes = ({0: torch.export.Dim("rows", max=500)},)
    return with_names(folder, layers, torch.randn(8, 16), dynamic_shapes=shapes)


class Attention(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.query, self.attend = nn.Linear(8, 8), attend

    def forward(self, x):
        return self.attend(self.query(x), x, x)


@model
def advised_attention(folder):
    return with_names(folder, nn.Sequential(Attention(functional.scaled_dot_product_attention)), heads())


@model
def plain_attention(folder):
    attention = Attention(lambda q, k, v: (q @ k.mT / torch.tensor(8**0.5)).softmax(-1) @ v)
    return lower(attention, heads(), xnnpack=True)


def heads():
    return torch.randn(1, 2, 48, 8)


class HandWrittenGelu(nn.Module):
    def forward(self, x):
        return x * (1 + torch.erf(x * 0.5**0.5)) * 0.5


def activated(activation, layers, width):
    return nn.Sequential(*(part for _ in range(layers) for part in (nn.Linear(width, width), activation())))


@model
def advised_fallback(folder):
    return with_names(folder, activated(HandWrittenGelu, 1, 8), torch.randn(512, 8))


@model
def delegated_gelu(folder):
    return lower(activated(nn.GELU, 1, 8), torch.randn(512, 8), xnnpack=True)


@model
def advised_calls(folder):
    return with_names(folder, activated(HandWrittenGelu, 8, 4), torch.randn(1, 4))


@model
def one_call(folder):
    return lower(activated(nn.GELU, 8, 4), torch.randn(1, 4), xnnpack=True)


def depthwise():
    return nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, groups=16))


@model
def advised_layout(folder):
    return with_names(folder, depthwise(), torch.randn(1, 16, 48, 48))


@model
def channels_last_image(folder):
    return lower(depthwise(), torch.randn(1, 16, 48, 48).to(memory_format=torch.channels_last), xnnpack=True)


def in_int8(activation):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    image = torch.randn(1, 8, 24, 24)
    layers = nn.Sequential(nn.Conv2d(8, 32, 1), activation(), nn.Conv2d(32, 8, 1)).eval()
    quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config())
    observed = prepare_pt2e(torch.export.export(layers, (image,)).module(), quantizer)
    observed(image)
    converted = convert_pt2e(observed)
    converted.eval = lambda: converted  # an exported module refuses the call
    return converted, image


@model
def advised_int8(folder):
    return with_names(folder, *in_int8(lambda: nn.PReLU(32)))


@model
def int8_throughout(folder):
    return lower(*in_int8(nn.ReLU), xnnpack=True)


@model
def advised_load(folder):
    """32 MiB of weights, which XNNPACK packs."""
    return lower(
        nn.Sequential(*(nn.Linear(1024, 1024) for _ in range(8))), torch.randn(1, 1024), xnnpack=True
    )
