"""Changes to a captured program that keep its results, and leave more of it to the delegate."""

from typing import Any

import torch

_ATTENTION = torch.ops.aten.scaled_dot_product_attention.default


def with_plain_attention(program: Any) -> tuple[Any, bool]:
    """Also says whether any attention was rewritten.

    PyTorch's own decomposition guards against rows that are masked whole, with `where`, `eq` and `any`,
    which stay on CPU kernels. Only a mask that the model passes can have such a row, so those calls stay.
    """
    graph = program.graph_module.graph
    calls = [node for node in graph.nodes if node.target is _ATTENTION]
    if not calls or not all(_is_unmasked(*node.args[3:], **node.kwargs) for node in calls):
        return program, False
    return program.run_decompositions({_ATTENTION: _attend}), True


def with_constants_folded(program: Any) -> Any:
    """Such as interpolated position embeddings, relative biases and frozen batch norms."""
    from executorch.exir.passes.constant_prop_pass import constant_prop_pass

    # Without its in-place operators, which would otherwise change the weights as they are folded.
    program = program.run_decompositions({})
    earlier = set(program.constants)
    program = constant_prop_pass(program)
    # A folded permutation keeps its strides, which XNNPACK would take for a layout of images.
    targets = program.graph_signature.inputs_to_lifted_tensor_constants
    for node in program.graph.find_nodes(op="placeholder"):
        if (target := targets.get(node.name)) and target not in earlier:
            program.constants[target] = program.constants[target].clone(memory_format=torch.contiguous_format)
            node.meta["val"] = node.meta["val"].clone(memory_format=torch.contiguous_format)
    return program


def _is_unmasked(attn_mask: Any = None, dropout_p: float = 0.0, *_: Any, **options: Any) -> bool:
    return attn_mask is None and not dropout_p and not options.get("enable_gqa")


def _attend(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    scores = (query * (query.shape[-1] ** -0.5 if scale is None else scale)) @ key.transpose(-2, -1)
    if is_causal:
        rows, columns = (torch.arange(size) for size in scores.shape[-2:])
        scores = scores + (columns > rows[:, None]).to(scores.dtype) * torch.finfo(scores.dtype).min
    return scores.softmax(-1) @ value
