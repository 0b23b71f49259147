"""What differs between two programs, layer by layer. It comes from their graphs, so it has no noise."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.tally import type_of
from orchestrator.catalogue.result.comparison import Programs
from orchestrator.catalogue.result.trace import OperatorDetails
from orchestrator.formats.program import BOOKKEEPING, Method
from orchestrator.readings.work import is_product

Side = tuple[Facts, Method | None]
_MOST_DIFFERENCES = 50
_MOST_OPERATORS = 3


class _Operator(NamedTuple):
    name: str
    delegated: bool
    details: OperatorDetails

    def channels(self, side: str) -> int | None:
        operands = self.details.get("inputs") if side == "inputs" else self.details.get("outputs")
        if not (is_product(self.name) and operands and (shape := operands[self._data(side)]["shape"])):
            return None
        return shape[1] if self.name.startswith("aten::convolution") else shape[-1]

    def _data(self, side: str) -> int:
        return int(side == "inputs" and self.name.startswith("aten::addmm"))  # its bias comes first

    def stands_for(self, other: "_Operator") -> bool:
        """As `embedding_byte` does for an `embedding` with as many rows, and the same output."""
        own, its = (one.name.partition("::")[2].partition(".")[0] for one in (self, other))
        rows = [
            [operand["shape"][:1] for operand in one.details.get("inputs", ())][:1] for one in (self, other)
        ]
        return own.startswith(its) and bool(self.shape) and self.shape == other.shape and rows[0] == rows[1]

    @property
    def shape(self) -> list[int] | None:
        return next((operand["shape"] for operand in self.details.get("outputs", ())), None)


def share_names(base: Side, new: Side) -> None:
    """Names a kernel that lost its name in a fusion, as a quantized embedding does, after its counterpart."""
    sides = [[one for one in _operators(side) if not one.delegated] for side in (base, new)]
    modules = [{one.details.get("module") for one in _operators(side)} for side in (base, new)]
    for own, others, known in zip(sides, reversed(sides), modules, strict=True):
        vanished = [one for one in others if one.details.get("module") not in {*known, None}]
        for nameless in (one for one in own if one.details.get("module") is None and len(known) > 1):
            if twin := next(filter(nameless.stands_for, vanished), None):
                vanished.remove(twin)
                nameless.details["module"] = twin.details["module"]


def differences(base: Side, new: Side) -> dict[str | None, str]:
    """By module, the largest change in FLOPs first. Without names on both sides, all is under None."""
    sides = [_operators(side) for side in (base, new)]
    named = all(any(one.details.get("module") is not None for one in side) for side in sides)
    grouped: dict[str | None, tuple[list[_Operator], list[_Operator]]] = defaultdict(lambda: ([], []))
    for index, side in enumerate(sides):
        for operator in side:
            grouped[operator.details.get("module") if named else None][index].append(operator)
    ranked = sorted(grouped.items(), key=lambda entry: -abs(_flops(entry[1][1]) - _flops(entry[1][0])))
    return {module: text for module, pair in ranked if (text := _difference(*pair, module))}


def summarise(base: Side, new: Side, changed: Mapping[str | None, str]) -> Programs:
    calls = [
        Counter(one.kind for one in (method.instructions if method else ())) for _, method in (base, new)
    ]
    sides = [_operators(side) for side in (base, new)]
    opaque = any(
        one.details.get("flops") is None and (one.delegated or is_product(one.name))
        for side in sides
        for one in side
    )
    listed = list(changed.items())[:_MOST_DIFFERENCES]
    return {
        "flops": None if opaque or not all(sides) else [_flops(side) for side in sides],
        "delegate_calls": [count["delegate"] for count in calls],
        "kernel_calls": [count["kernel"] for count in calls],
        "differences": [{"module": module, "difference": text} for module, text in listed],
        "omitted": len(changed) - len(listed),
    }


def _operators(side: Side) -> list[_Operator]:
    facts, method = side
    operators = [_Operator(type_of(name), True, details) for (_, name), details in facts.inner.items()]
    opened = {index for index, _ in facts.inner}
    for index, call in enumerate(method.instructions if method else ()):
        if (
            call.kind in ("kernel", "delegate")
            and index not in opened
            and not call.name.startswith(BOOKKEEPING)
        ):
            operators.append(_Operator(call.name, call.kind == "delegate", facts.of((0, index))))
    return operators


def _flops(operators: Sequence[_Operator]) -> float:
    return sum(one.details.get("flops") or 0 for one in operators if is_product(one.name))


def _difference(before: Sequence[_Operator], after: Sequence[_Operator], module: str | None) -> str | None:
    if module is not None and not (before and after):
        return "added" if after else "removed"
    old, new = (Counter((one.name, one.delegated) for one in side) for side in (before, after))
    if old == new:
        return next(filter(None, map(_reshaped, before, after)), None)
    gained, lost = new - old, old - new
    kernels = [name for name, delegated in gained if not delegated]
    if kernels and any(delegated for _, delegated in lost):
        return f"left the delegate for {_listed(kernels)}"
    added, dropped = (_listed([name for name, _ in names]) for names in (gained, lost))
    if added and dropped:
        return f"{dropped} -> {added}"
    return f"adds {added}" if added else f"drops {dropped}"


def _reshaped(before: _Operator, after: _Operator) -> str | None:
    for side, noun in (("outputs", "channels"), ("inputs", "input channels")):
        if before.channels(side) != after.channels(side):
            return f"{before.channels(side)} -> {after.channels(side)} {noun}"
    if before.shape != after.shape:
        return f"{before.shape} -> {after.shape}".replace(", ", ",")
    old, new = (one.details.get("flops") for one in (before, after))
    return f"{new / old:.3g}x the FLOPs" if old and new and old != new else None


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MOST_OPERATORS
    return ", ".join(names[:_MOST_OPERATORS]) + (f" and {more} more" if more > 0 else "")
