"""What to change in the model, from the shares of its operator table. A test follows each piece."""

from collections.abc import Iterator
from itertools import pairwise

from orchestrator.analysis.trace.modules import folded_names
from orchestrator.analysis.trace.table import leaves
from orchestrator.catalogue.result.profile import Advice, FallbackCause, InnerOperator, Operator, Profile

NOTABLE = 0.1  # of the time
_MANY_CALLS = 8
_ATTENTION = "scaled_dot_product_attention"


def advice(profile: Profile) -> list[Advice]:
    pieces = (*_fallback(profile), *_many_calls(profile), *_layout(profile), *_conversions(profile))
    return [
        {"code": code, "share": share, "message": f"{share:.0%} of the time {message}"}
        for code, share, message in pieces
        if share >= NOTABLE
    ]


def _fallback(profile: Profile) -> Iterator[tuple[str, float, str]]:
    if cause := _heaviest_cause(profile):
        if cause["torch_op"] == _ATTENTION:
            change = 'Write it as softmax(q @ k.mT) @ v, or load the model with attn_implementation="eager".'
        else:
            change = "Replace it with operators that the delegate takes."
        yield "fallback", cause["share"] or 0, f"is {_name(cause)}, on CPU kernels. {change}"


def _many_calls(profile: Profile) -> Iterator[tuple[str, float, str]]:
    calls = [row for row in profile["operators"] if row["children"]]
    cause = _heaviest_cause(profile)
    if len(calls) >= _MANY_CALLS and cause and profile["inference_ms"]:
        share = sum(row["self_ms"] for row in calls) / profile["inference_ms"]
        change = f"Replace {_name(cause)}, which splits them, with operators that the delegate takes."
        yield "many_delegate_calls", share, f"goes into starting {len(calls)} small delegate calls. {change}"


def _layout(profile: Profile) -> Iterator[tuple[str, float, str]]:
    """Only at the model's two ends, where the caller chooses the layout."""
    first, last = (
        (profile["operators"][end]["children"] for end in (0, -1)) if profile["operators"] else ([], [])
    )
    ends = [*first[:1], *last[-1:]] if first and _is_layout(first[0]) else []
    if ends:
        share = sum(row["share"] or 0 for row in ends if _is_layout(row))
        layer = next((row["module"] for row in first if row.get("module")), None)
        change = "Export it with an example input in torch.channels_last."
        yield (
            "layout_transposes",
            share,
            f"changes the layout of images{f' for {layer}' if layer else ''}. {change}",
        )


def _is_layout(row: InnerOperator) -> bool:
    """The lowering adds these, so they have no PyTorch operator."""
    shapes = [
        operand["shape"] for side in (row.get("inputs", ()), row.get("outputs", ())) for operand in side
    ]
    if not row["type"].startswith("Transpose") or row.get("torch_ops") or [*map(len, shapes)] != [4, 4]:
        return False
    before, after = shapes
    return any(last == [first[0], *first[2:], first[1]] for first, last in ((before, after), (after, before)))


def _conversions(profile: Profile) -> Iterator[tuple[str, float, str]]:
    """Only pairs inside the model, around a layer that runs in float."""
    rows = list(leaves(profile))
    marks = [(index, into) for index, row in enumerate(rows) if (into := _converts_into(row))]
    share, layers = 0.0, []
    for (start, first), (end, second) in pairwise(marks):
        if (first, second) == ("float32", "qint8") and end > start + 1:
            share += (rows[start]["share"] or 0) + (rows[end]["share"] or 0)
            layers += rows[start + 1 : end]
    if layers:
        row = max(layers, key=lambda row: row["self_ms"])
        name, module = next(iter(row.get("torch_ops", ())), row["name"]), row.get("module")
        where = f" in {folded_names(profile['by_module'])[module]}" if module else ""
        change = "Replace it with an operator that has an int8 kernel, such as ReLU."
        yield "quantize_pairs", share, f"converts to float and back around {name}{where}. {change}"


def _converts_into(row: Operator | InnerOperator) -> str | None:
    dtypes = [
        operand["dtype"] for side in (row.get("inputs", ()), row.get("outputs", ())) for operand in side
    ]
    return dtypes[1] if sorted(dtypes) == ["float32", "qint8"] else None


def _heaviest_cause(profile: Profile) -> FallbackCause | None:
    """Unless it has no name, or is a custom kernel, which was chosen over the delegate on purpose."""
    cause = next(iter(profile.get("fallback_causes", ())), None)
    return (
        cause if cause and cause["module"] is not None and cause["kernels"][0].startswith("aten::") else None
    )


def _name(cause: FallbackCause) -> str:
    return (cause["torch_op"] or cause["kernels"][0]) + (f" in {cause['module']}" if cause["module"] else "")
