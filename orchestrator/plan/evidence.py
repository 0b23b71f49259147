"""Refuses a plan that asks for a check which cannot be made, before any device is touched."""

from collections.abc import Sequence

from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.formats.program import Tensor
from orchestrator.formats.pte import read_program
from orchestrator.plan.model import Case, Pair
from orchestrator.tensors.attach import DECODER_REFERENCE, METADATA, REFERENCE, read_metadata


def check_checkable(cases: Sequence[Case], pairs: Sequence[Pair]) -> None:
    by_id = {case.id: case for case in cases}
    paired = {name for pair in pairs for name in (pair.base, pair.new)}
    for case in cases:
        if not case.attachments.keys().isdisjoint((REFERENCE, DECODER_REFERENCE)):
            continue
        _check_export_is_whole(case)
        if case.settings.gives_tolerance and case.id not in paired:
            raise UsageError(
                f"A tolerance was given for {case.label}, but there are no reference outputs to hold it to",
                "Give --inputs an .npz with an `output`, measure an export on its own inputs, "
                "or compare it with another model in `orchestrate ab`.",
            )
    for base, new in ((by_id[pair.base], by_id[pair.new]) for pair in pairs):
        if new.settings.gives_tolerance and not (base.language and new.language):
            _check_like_shapes(base, new)


def _check_export_is_whole(case: Case) -> None:
    """An export promises a check of its outputs on its own inputs."""
    if METADATA not in case.attachments or case.settings.inputs or case.settings.shape:
        return
    path = case.attachments[METADATA].path
    export = read_metadata(path)
    if export["sha256"] == case.files["model"].sha256 and case.method == export.get("method", "forward"):
        stem = path.name.removesuffix(".export.json")
        raise UsageError(
            f"The outputs of {case.label} cannot be checked: {stem}.outputs.npz or {stem}.inputs.npz is gone",
            f"Put it back, or export the model again. To measure it unchecked, delete {path}.",
        )


def _check_like_shapes(base: Case, new: Case) -> None:
    before, after = _shapes(base), _shapes(new)
    if before != after:
        raise UsageError(
            f"A tolerance was given, but the outputs cannot be compared: {base.model} takes {before}, "
            f"and {new.model} takes {after}",
            "Give both the same --shape or --inputs, or leave the tolerance out.",
        )


def _shapes(case: Case) -> str:
    method = read_program(case.files["model"].path).methods[case.method]
    values, given = [method.values[index] for index in method.inputs], case.job.get("inputs") or []
    chosen = {place: one["shape"] for place, one in enumerate(given) if one and "shape" in one}
    return show_shapes(
        chosen.get(place, one.shape) for place, one in enumerate(values) if isinstance(one, Tensor)
    )
