"""Known ways to bring an operator from CPU kernels into XNNPACK. A test follows each one."""

from collections.abc import Callable
from typing import NamedTuple

from orchestrator.catalogue.result.trace import Operator

DELEGATE = "XnnpackBackend"


class Replacement(NamedTuple):
    name: str
    marks: tuple[str, ...]  # what the model's code called, or the start of a kernel's name
    change: str
    needs_training: bool = False  # otherwise it computes the same, up to rounding
    fits: Callable[[Operator], bool] = lambda _: True


def _shapes(row: Operator) -> list[list[int]]:
    return [operand["shape"] for operand in (*row.get("inputs", ()), *row.get("outputs", ()))]


def _pools_an_image(row: Operator) -> bool:
    shapes = _shapes(row)
    return len(shapes) == 2 and len(shapes[0]) == 4 and shapes[1] == shapes[0][:2]


def _only_copies(row: Operator) -> bool:
    shapes = _shapes(row)
    return row["name"].startswith("aten::expand_copy.") and len(shapes) == 2 and shapes[0] == shapes[1]


def _is_not_bilinear(row: Operator) -> bool:
    return "bilinear" not in row["name"]


REPLACEMENTS = (
    Replacement(
        "attention",
        ("scaled_dot_product_attention",),
        'Write it as softmax(q @ k.mT / scale) @ v, or load the model with attn_implementation="eager"',
    ),
    Replacement("keepdim", ("aten::mean.",), "Pass keepdim=True, and then flatten", fits=_pools_an_image),
    Replacement("matmul", ("matmul",), "Flatten the batch dimensions, and call torch.bmm", fits=_only_copies),
    Replacement("power", ("aten::pow.Tensor_Scalar",), "Write a whole power as a product, such as x * x * x"),
    Replacement("erf", ("aten::erf.",), "Where it is part of a GELU, call nn.GELU"),
    # These two have exact forms that the delegate takes, but those are slower than the CPU kernels.
    Replacement(
        "group_norm",
        ("aten::native_group_norm.",),
        "Use BatchNorm2d, which merges into the convolution before it",
        needs_training=True,
    ),
    Replacement(
        "interpolate",
        ("interpolate", "aten::upsample_nearest2d."),
        'Use mode="bilinear", with fixed shapes',
        needs_training=True,
        fits=_is_not_bilinear,
    ),
    Replacement("softmax", ("aten::_softmax.",), "Transpose its dimension to the end, and back after it"),
    Replacement(
        "padded_pool", ("aten::avg_pool2d.",), "Pad with F.pad first, and pool without padding or ceil_mode"
    ),
    Replacement("elu", ("aten::elu.",), "Write it as x.relu() + alpha * (x.clamp(max=0).exp() - 1)"),
)


def replacement_for(row: Operator) -> Replacement | None:
    """The first that fits. A kernel's name is enough, so a model without names gets these too."""
    for one in REPLACEMENTS:
        is_meant = row["name"].startswith(one.marks) or set(one.marks) & set(row.get("torch_ops", ()))
        if is_meant and one.fits(row):
            return one
    return None
