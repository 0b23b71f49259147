"""Models whose figures depend on an app's options."""

import torch

from tests.support.zoo.exporting import lower, model


class FourCalls(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2048, 2048, bias=False)

    def forward(self, x):
        for _ in range(4):
            x = self.layer(x).erf()  # XNNPACK lacks erf, so each call has a delegate of its own
        return x


@model
def shared_weights(folder):
    """Four delegates use the same 16 MiB of weights."""
    return lower(FourCalls(), torch.randn(1, 2048), xnnpack=True)
