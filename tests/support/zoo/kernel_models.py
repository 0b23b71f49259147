"""Models that call kernels and backends which the runner loads on demand."""

import importlib.util
import sys

import numpy as np
import torch
from executorch.exir import to_edge_transform_and_lower

from tests.support.zoo.exporting import Function, lower, model


def save_example(folder, inputs, output):
    np.savez(folder / "example.npz", *(tensor.numpy() for tensor in inputs), output=output.detach().numpy())


@model
def llm_attention(folder):
    """The reference is torch's own attention, not the kernel's twin."""
    from executorch.extension.llm.custom_ops import custom_ops  # noqa: F401  (registers llama::*)

    def attend(query, key, value):
        return torch.ops.llama.custom_sdpa(query, key, value, 0, None, 0.0, True)

    inputs = [torch.randn(1, 12, 4, 16) for _ in range(3)]
    by_head = [tensor.transpose(1, 2) for tensor in inputs]
    expected = torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True).transpose(1, 2)
    save_example(folder, inputs, expected)
    return lower(Function(attend), *inputs)


@model
def openvino_mlp(folder):
    # The package's __init__ insists on NNCF, which only its quantizer uses.
    package = importlib.util.find_spec("executorch.backends.openvino")
    sys.modules[package.name] = importlib.util.module_from_spec(package)
    from executorch.backends.openvino.partitioner import OpenvinoPartitioner
    from executorch.exir.backend.compile_spec_schema import CompileSpec

    module = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.ReLU(), torch.nn.Linear(32, 4)).eval()
    inputs = (torch.randn(2, 16),)
    save_example(folder, inputs, module(*inputs))
    partitioner = OpenvinoPartitioner([CompileSpec("device", b"CPU")])
    exported = torch.export.export(module, inputs)
    return to_edge_transform_and_lower(exported, partitioner=[partitioner]).to_executorch()
