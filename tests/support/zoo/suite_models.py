"""Bundled programs, unusual inputs, and things to export."""

import torch
from executorch.devtools import BundledProgram
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer
from executorch.exir import to_edge
from torch import nn

from tests.support.zoo.exporting import Function, lower, model


@model
def bundled(folder):
    """Channels-last. bundled.bpte expects the right outputs, and wrong.bpte ones that are off by 1."""
    inputs = (torch.randn(1, 3, 4, 5).to(memory_format=torch.channels_last), torch.randn(1))
    module = Function(lambda image, offset: (image + image, offset > 0))
    program = lower(module, *inputs)
    scaled, positive = module(*inputs)
    for name, expected in (("bundled", scaled), ("wrong", scaled + 1)):
        suite = MethodTestSuite("forward", [MethodTestCase(list(inputs), [expected, positive])])
        bundle = serialize_from_bundled_program_to_flatbuffer(BundledProgram(program, [suite]))
        (folder / f"{name}.bpte").write_bytes(bundle)
    return program


@model
def doubled_rows(folder):
    """Doubles up to 8 rows of 3. doubled_rows.pt2 is the same program before lowering."""
    rows = {0: torch.export.Dim("rows", min=1, max=8)}
    program = torch.export.export(Doubler(), (torch.randn(4, 3),), dynamic_shapes=(rows,))
    torch.export.save(program, folder / "doubled_rows.pt2")
    return to_edge(program).to_executorch()


class Doubler(nn.Module):
    def forward(self, rows):
        return rows * 2


@model
def mixed_dtypes(folder):
    """Takes bfloat16[4], a fixed number and int32[2]."""
    module = Function(lambda values, count, indices: (values * count, indices + 1))
    return lower(module, torch.randn(4).bfloat16(), 2, torch.tensor([1, 2], dtype=torch.int32))


@model
def hub_folders(folder):
    """Beside a placeholder, tiny checkpoints as Hugging Face saves them: `image` and `text`."""
    import transformers

    image = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], image_size=32)
    transformers.ResNetForImageClassification(image).save_pretrained(folder / "image")
    sizes = {"vocab_size": 50, "hidden_size": 16, "intermediate_size": 32, "max_position_embeddings": 18}
    text = transformers.BertConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    transformers.BertModel(text).save_pretrained(folder / "text")
    return lower(nn.ReLU(), torch.randn(2))
