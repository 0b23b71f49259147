"""Changes to a captured program that keep its results, and leave more of it to the delegate."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
_ATTENTION = aten.scaled_dot_product_attention.default
_VIEWS = (aten.view.default, aten._unsafe_view.default, aten.reshape.default)
_GELU_SLOPE = 2 * math.sqrt(2 / math.pi)
_GELU_BEND = 0.044715
_HIGHEST_POWER = 6
Call = tuple[Any, ...]  # an operator and its arguments


def with_plain_attention(program: Any) -> tuple[Any, bool]:
    """Also says whether any attention was rewritten.

    PyTorch's own decomposition looks through all the scores for rows that are masked whole, with `where`,
    `eq` and `any`, which stay on CPU kernels. A look at the mask, if there is one, tells the same.
    """
    graph = program.graph_module.graph
    calls = [node for node in graph.nodes if node.target is _ATTENTION]
    if not calls or not all(_is_plain(*node.args[3:], **node.kwargs) for node in calls):
        return program, False
    return program.run_decompositions({_ATTENTION: _attend}), True


def with_constants_folded(program: Any) -> Any:
    """Such as interpolated position embeddings, relative biases and frozen batch norms."""
    from executorch.exir.passes.constant_prop_pass import constant_prop_pass

    # Without its in-place operators, which would otherwise change the weights as they are folded.
    program = program.run_decompositions({})
    earlier = set(program.constants)
    quantized = {node.target for node in program.graph.nodes if "quantize" in str(node.target)}
    program = constant_prop_pass(program, quantized)
    # A folded permutation keeps its strides, which XNNPACK would take for a layout of images.
    targets = program.graph_signature.inputs_to_lifted_tensor_constants
    for node in program.graph.find_nodes(op="placeholder"):
        if (target := targets.get(node.name)) and target not in earlier:
            program.constants[target] = program.constants[target].clone(memory_format=torch.contiguous_format)
            node.meta["val"] = node.meta["val"].clone(memory_format=torch.contiguous_format)
    return program


def respell_operators(program: Any) -> None:
    """Writes in other operators what XNNPACK would refuse, or would compute otherwise than the model."""
    for module in program.graph_module.modules():
        for node in list(module.graph.nodes) if isinstance(module, torch.fx.GraphModule) else ():
            first = getattr(node.args[0], "meta", {}).get("val") if node.target in _SPELLINGS else None
            if isinstance(first, torch.Tensor) and first.is_floating_point():
                _respell(node)
        if isinstance(module, torch.fx.GraphModule):
            module.recompile()


def infer_sizes(program: Any) -> None:
    """XNNPACK reshapes to a dynamic size only where that is written as -1."""
    for node in (node for node in program.graph.nodes if node.target in _VIEWS):
        sizes = [size if isinstance(size, int) else -1 for size in node.meta["val"].shape]
        if sizes.count(-1) == 1:
            node.args = (node.args[0], sizes)
    program.graph_module.recompile()


def _respell(node: Any) -> None:
    """The node itself becomes the last of the new ones, since the program may know it by name."""

    def call(operator: Any, *args: Any) -> Any:
        with node.graph.inserting_before(node):
            made = node.graph.call_function(operator, args)
        values = torch.fx.map_arg(args, lambda one: one.meta["val"])
        made.meta = {**node.meta, "val": operator(*values)}
        return made

    if last := _SPELLINGS[node.target](call, *node.args, **node.kwargs):
        replaced = node.all_input_nodes
        node.target, node.args, node.kwargs = last[0], last[1:], {}
        while replaced:
            one = replaced.pop()
            if one.op == "call_function" and not one.users and not one._erased:
                replaced += one.all_input_nodes
                node.graph.erase_node(one)


def _gelu(call: Callable[..., Any], x: Any, approximate: str = "none") -> Call | None:
    """XNNPACK's lowering drops `approximate`. Half of `1 + tanh(u)` is `sigmoid(2u)`."""
    if approximate != "tanh":
        return None
    bent = call(aten.mul.Tensor, call(aten.mul.Tensor, x, x), _GELU_SLOPE * _GELU_BEND)
    inner = call(aten.mul.Tensor, call(aten.add.Tensor, bent, _GELU_SLOPE), x)
    return aten.mul.Tensor, x, call(aten.sigmoid.default, inner)


def _power(call: Callable[..., Any], x: Any, exponent: Any) -> Call | None:
    """XNNPACK takes only the integer 2."""
    if exponent not in range(2, _HIGHEST_POWER + 1) or (isinstance(exponent, int) and exponent == 2):
        return None
    product = x
    for _ in range(int(exponent) - 2):
        product = call(aten.mul.Tensor, product, x)
    return aten.mul.Tensor, product, x


def _product(call: Callable[..., Any], *factors: Any) -> Call | None:
    """`x * (1 + erf(x / sqrt(2)))`, in any order and at any scale, is a GELU. XNNPACK has no `erf`."""
    for (x, scale), (gate, more) in itertools.permutations(map(_unscaled, factors)):
        terms = gate.args if getattr(gate, "target", None) is aten.add.Tensor and not gate.kwargs else ()
        for erf, one in itertools.permutations(terms, 2):
            if one == 1 and getattr(erf, "target", None) is aten.erf.default:
                inner, slope = _unscaled(erf.args[0])
                if inner is x and math.isclose(slope, 0.5**0.5, rel_tol=1e-6):
                    return aten.mul.Tensor, call(aten.gelu.default, x), 2 * scale * more
    return None


def _unscaled(node: Any) -> tuple[Any, float]:
    """What it is a constant multiple of, and that constant."""
    power = {aten.mul.Tensor: 1, aten.div.Tensor: -1}.get(getattr(node, "target", None))
    if power and isinstance(node.args[1], int | float) and node.args[1]:
        inner, scale = _unscaled(node.args[0])
        return inner, scale * node.args[1] ** power
    return node, 1.0


def _mean(
    call: Callable[..., Any], x: Any, dim: Any, keepdim: bool = False, dtype: Any = None
) -> Call | None:
    """XNNPACK averages over a picture only with `keepdim`."""
    if keepdim or dtype or x.meta["val"].ndim != 4 or sorted(one % 4 for one in dim or ()) != [2, 3]:
        return None
    return aten.flatten.using_ints, call(aten.mean.dim, x, [2, 3], True), 1


def _softmax(call: Callable[..., Any], x: Any, dim: int, dtype: Any = None) -> Call | None:
    """XNNPACK takes only the last axis. It is turned in three dimensions, since in four it goes wrong."""
    shape = list(x.meta["val"].shape)
    if dtype or dim in (-1, len(shape) - 1) or not shape or not all(isinstance(size, int) for size in shape):
        return None
    flat = call(aten.reshape.default, x, [math.prod(shape[:dim]), shape[dim], -1])
    turned = call(aten.softmax.int, call(aten.transpose.int, flat, 1, 2), -1)
    return aten.reshape.default, call(aten.transpose.int, turned, 1, 2), shape


def _average(
    call: Callable[..., Any],
    x: Any,
    kernel_size: Any,
    stride: Any = (),
    padding: Any = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Call | None:
    """XNNPACK never counts the padding."""
    if not any(padding) or not count_include_pad or ceil_mode or divisor_override or x.meta["val"].ndim != 4:
        return None
    padded = call(aten.constant_pad_nd.default, x, [padding[-1]] * 2 + [padding[0]] * 2, 0.0)
    return aten.avg_pool2d.default, padded, kernel_size, stride or kernel_size, [0, 0], False, False


def _elu(
    call: Callable[..., Any], x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1
) -> Call | None:
    if scale != 1 or input_scale != 1:
        return None
    below = call(aten.add.Tensor, call(aten.exp.default, call(aten.clamp.default, x, None, 0.0)), -1.0)
    below = below if alpha == 1 else call(aten.mul.Tensor, below, float(alpha))
    return aten.add.Tensor, call(aten.relu.default, x), below


_SPELLINGS: dict[Any, Callable[..., Call | None]] = {
    aten.gelu.default: _gelu,
    aten.pow.Tensor_Scalar: _power,
    aten.mul.Tensor: _product,
    aten.mean.dim: _mean,
    aten.softmax.int: _softmax,
    aten.avg_pool2d.default: _average,
    aten.elu.default: _elu,
}


def _is_plain(attn_mask: Any = None, dropout_p: float = 0.0, *_: Any, **options: Any) -> bool:
    return not dropout_p and not options.get("enable_gqa")


def _attend(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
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
    if attn_mask is None:
        return scores.softmax(-1) @ value
    is_bias = attn_mask.is_floating_point()
    bias = attn_mask if is_bias else torch.where(attn_mask, 0.0, -math.inf).to(scores.dtype)
    sees_any = (bias > -math.inf if is_bias else attn_mask).any(-1, keepdim=True)
    weights = (scores + torch.where(sees_any, bias, 0.0)).softmax(-1)
    return (weights @ value) * sees_any.to(scores.dtype)
