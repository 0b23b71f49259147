"""What to change in the model, from the shares of its operator table. A test follows each piece."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from pathlib import PurePath
from typing import NamedTuple

from orchestrator.analysis.trace.modules import folded_names
from orchestrator.analysis.trace.replacements import DELEGATE, Replacement, replacement_for
from orchestrator.analysis.trace.table import leaves
from orchestrator.catalogue.result.trace import Advice, InnerOperator, Operator, Profile
from orchestrator.catalogue.wording import plural

NOTABLE = 0.1  # of the time
_MANY_CALLS = 8
_WHOLES = {None: "the time", "prefill": "prefill", "decode": "a decode step"}
_TRAINING = {
    False: "That needs no new training",
    True: "That needs training again",
    None: "That needs training again unless it computes the same",
}
Row = Operator | InnerOperator


class _Piece(NamedTuple):
    code: str
    share: float
    cause: str  # the words after "N% of the time"
    change: str
    needs_training: bool | None
    most_saved: float
    about: Sequence[Row] = ()


class _Fallback(NamedTuple):
    """All the CPU kernels of one PyTorch operator that the same change would remove."""

    rows: list[Operator]
    replacement: Replacement | None

    @property
    def change(self) -> tuple[str, bool | None]:
        if self.replacement:
            return self.replacement.change, self.replacement.needs_training
        return "Write it with operators that the delegate takes", None


def advice(profile: Profile, step: str | None = None) -> list[Advice]:
    if not profile["inference_ms"]:
        return []
    fallbacks = _fallbacks(profile)
    pieces = (
        *(_of_fallback(profile, one) for one in fallbacks if _share(one.rows) >= NOTABLE),
        *_many_calls(profile, fallbacks),
        *_layout(profile),
        *_conversions(profile),
    )
    return [_worded(piece, step) for piece in pieces if piece.share >= NOTABLE]


def _worded(piece: _Piece, step: str | None) -> Advice:
    saved = min(piece.most_saved, 1)
    return {
        "code": piece.code,
        "share": piece.share,
        "message": f"{piece.share:.0%} of {_WHOLES[step]} {piece.cause}. {piece.change}. "
        f"{_TRAINING[piece.needs_training]}, and saves at most {saved:.0%}.",
        "step": step,
        "operator": _called(_heaviest(piece.about)) if piece.about else None,
        "source": _source(piece.about),
        "needs_training": piece.needs_training,
        "most_saved": saved,
    }


def _fallbacks(profile: Profile) -> list[_Fallback]:
    """The heaviest first. Of a kernel with no name and no known replacement there is nothing to say."""
    kernels = {row["name"] for row in profile["fallbacks"] if row["name"].startswith("aten::")}
    knows_delegate = any(row["name"] == DELEGATE for row in profile["operators"])
    groups: dict[tuple[str, Replacement | None], list[Operator]] = defaultdict(list)
    for row in (row for row in profile["operators"] if row["name"] in kernels):
        replacement = replacement_for(row) if knows_delegate else None
        if replacement or row.get("module") is not None:
            groups[_called(row), replacement].append(row)
    found = (_Fallback(rows, replacement) for (_, replacement), rows in groups.items())
    return sorted(found, key=lambda one: -_share(one.rows))


def _of_fallback(profile: Profile, fallback: _Fallback) -> _Piece:
    rows = fallback.rows
    why = _heaviest(rows).get("refusal")
    cause = f"is {_name(profile, rows)}, on CPU kernels" + (f": {why.rstrip('.')}" if why else "")
    saved = _share(rows) + _at_the_borders(profile, rows)
    return _Piece("fallback", _share(rows), cause, *fallback.change, saved, rows)


def _at_the_borders(profile: Profile, rows: Sequence[Operator]) -> float:
    """The share that leaving the delegate costs beside them: a further call, and tensors' conversions."""
    own = {row["id"] for row in rows}
    kept = [row for row in profile["operators"] if row["id"] in own or row["kind"] == "delegate"]
    share = 0.0
    for before, after in pairwise(kept):
        if after["id"] in own:
            share += _leading_conversions(before["children"][::-1])
        elif before["id"] in own and after["children"]:
            share += _leading_conversions(after["children"])
            share += after["self_ms"] / profile["inference_ms"]
    return share


def _leading_conversions(rows: Sequence[InnerOperator]) -> float:
    leading = takewhile(lambda row: _is_layout(row) or _converts_into(row), rows)
    return _share([*leading])


def _many_calls(profile: Profile, fallbacks: Sequence[_Fallback]) -> Iterator[_Piece]:
    calls = [row for row in profile["operators"] if row["children"]]
    if len(calls) >= _MANY_CALLS and fallbacks:
        share = sum(row["self_ms"] for row in calls) / profile["inference_ms"]
        splitter = max(fallbacks, key=lambda one: len(one.rows))
        rows = splitter.rows
        cause = f"goes into starting {len(calls)} small delegate calls, split by {_name(profile, rows)}"
        saved = _share(rows) + max(share, _at_the_borders(profile, rows))
        yield _Piece("many_delegate_calls", share, cause, *splitter.change, saved, rows)


def _layout(profile: Profile) -> Iterator[_Piece]:
    """Only at the model's two ends, where the caller chooses the layout."""
    first, last = (
        (profile["operators"][end]["children"] for end in (0, -1)) if profile["operators"] else ([], [])
    )
    if first and _is_layout(first[0]):
        share = _share([row for row in (*first[:1], *last[-1:]) if _is_layout(row)])
        layer = [row for row in first if row.get("module")][:1]
        cause = "changes the layout of images" + (f" for {_name(profile, layer)}" if layer else "")
        change = "Export it with an example input in torch.channels_last"
        yield _Piece("layout_transposes", share, cause, change, False, share, layer)


def _is_layout(row: InnerOperator) -> bool:
    """The lowering adds these, so they have no PyTorch operator."""
    shapes = [
        operand["shape"] for side in (row.get("inputs", ()), row.get("outputs", ())) for operand in side
    ]
    if not row["type"].startswith("Transpose") or row.get("torch_ops") or [*map(len, shapes)] != [4, 4]:
        return False
    before, after = shapes
    return any(last == [first[0], *first[2:], first[1]] for first, last in ((before, after), (after, before)))


def _conversions(profile: Profile) -> Iterator[_Piece]:
    """Only pairs inside the model, around a layer that runs in float."""
    rows = list(leaves(profile))
    marks = [(index, into) for index, row in enumerate(rows) if (into := _converts_into(row))]
    share, layers = 0.0, []
    for (start, first), (end, second) in pairwise(marks):
        if (first, second) == ("float32", "qint8") and end > start + 1:
            share += _share([rows[start], rows[end]])
            layers += rows[start + 1 : end]
    if layers:
        alike = [row for row in layers if _called(row) == _called(_heaviest(layers))]
        cause = f"converts to float and back around {_name(profile, alike)}"
        change = "Replace it with an operator that has an int8 kernel, such as ReLU"
        yield _Piece("quantize_pairs", share, cause, change, True, share + _share(alike), alike)


def _converts_into(row: Row) -> str | None:
    dtypes = [
        operand["dtype"] for side in (row.get("inputs", ()), row.get("outputs", ())) for operand in side
    ]
    return dtypes[1] if sorted(dtypes) == ["float32", "qint8"] else None


def _share(rows: Sequence[Row]) -> float:
    return sum(row["share"] or 0 for row in rows)


def _heaviest(rows: Sequence[Row]) -> Row:
    return max(rows, key=lambda row: row["self_ms"])


def _called(row: Row) -> str:
    return next(iter(row.get("torch_ops", ())), row["name"])


def _source(rows: Sequence[Row]) -> str | None:
    known = [row for row in rows if row.get("source")]
    return _heaviest(known)["source"] if known else None


def _name(profile: Profile, rows: Sequence[Row]) -> str:
    """Such as `group_norm in up.*.norm and 2 other modules (unet.py:40)`."""
    folded, heaviest = folded_names(profile.get("by_module", ())), _heaviest(rows)
    name = _called(heaviest)
    if module := heaviest.get("module"):
        others = {folded[other] for row in rows if (other := row.get("module"))} - {folded[module]}
        name += f" in {folded[module]}" + (f" and {plural(len(others), 'other module')}" if others else "")
    return f"{name} ({PurePath(source).name})" if (source := _source(rows)) else name
