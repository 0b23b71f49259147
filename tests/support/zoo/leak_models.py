"""A model whose weights can be searched for, in each place where a program keeps them."""

from unittest.mock import patch

import torch
from executorch.backends.xnnpack.xnnpack_preprocess import XnnpackBackend
from executorch.exir._serialize._flatbuffer_program import _program_to_flatbuffer

from tests.support.zoo.exporting import lower, model

MARK = b"wei>ght>mar>ked>"  # four floats of a usual size


def marked(*shape):
    count = torch.Size(shape).numel() // 4
    return torch.frombuffer(bytearray(MARK * count), dtype=torch.float32).reshape(shape).clone()


class Marked(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.project = torch.nn.Linear(64, 64)
        self.project.weight.data = marked(64, 64)  # named data
        self.register_buffer("angles", marked(1, 64))  # a CPU kernel's constant

    def forward(self, x):
        return torch.atan2(self.project(x), self.angles)


@model
def marked_weights(folder):
    """Its delegate's blob is inline, and ends in weights as other backends' and older exporters' do.

    inline_constants.pte is the same program in the old layout, which has no segments.
    """
    compile_blob = XnnpackBackend.preprocess

    def with_weights(*arguments):
        compiled = compile_blob(*arguments)
        compiled.processed_bytes += MARK * 16
        return compiled

    with patch.object(XnnpackBackend, "preprocess", with_weights):
        program = lower(Marked(), torch.randn(1, 64), xnnpack=True, extract_delegate_segments=False)
    (folder / "inline_constants.pte").write_bytes(_program_to_flatbuffer(program.executorch_program).data)
    return program
