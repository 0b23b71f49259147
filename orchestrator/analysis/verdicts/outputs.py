"""Two sides' outputs on the same inputs."""

from collections.abc import Sequence

from device_agents.errors import Problem
from orchestrator.analysis.outputs import FINE_TO_COARSE, logits_of, precision_of
from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.result.comparison import Agreement
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.warnings import Warn
from orchestrator.readings.same_inputs import answering, kept_outputs, on_same_inputs
from orchestrator.runfolder import CaseFolder, Launch

Measured = tuple[Result, CaseFolder]
_UNKNOWN: Agreement = {"agree": None, "max_abs_diff": None, "sqnr_db": None, "reason": None}


def compare_sides(
    comparisons: Sequence[Comparison], base: Measured, new: Measured, settings: Settings
) -> str | None:
    """Returns how the outputs break a given tolerance. Without one, two models may be meant to differ."""
    carrier = next((one for one in comparisons if one["metric"] == "latency"), comparisons[0])
    try:
        outputs = carrier["outputs"] = _difference(base, new, settings, carrier["design"] != "unpaired")
    except Problem as problem:
        outputs = carrier["outputs"] = {**_UNKNOWN, "reason": problem.message}
    before, after = (Warn.NON_FINITE_OUTPUTS.is_in(result["warnings"]) for result, _ in (base, new))
    if after and not before:
        outputs["turned_non_finite"] = True
    if outputs["agree"] is not False:
        return None
    if settings.gives_tolerance:
        return f"The outputs differ from the base's: {outputs['reason']}. Check the change, or the tolerance."
    remedy = "If they should agree, state how closely with --atol, --rtol or --min-sqnr, which fail `ab`."
    message = "The new side's outputs differ from the base's on the same inputs"
    carrier["warnings"].append(Warn.OUTPUTS_DIFFER.alert(message, remedy))
    return None


def _difference(base: Measured, new: Measured, settings: Settings, paired: bool) -> Agreement:
    expected, actual = answering(base[1]), answering(new[1])
    if not (expected and actual and expected.ok and actual.ok):
        return {**_UNKNOWN, "reason": "a side gave none"}
    if not on_same_inputs(expected, actual, settings, paired):
        return {**_UNKNOWN, "reason": "the sides do not take the same inputs"}
    if not (kept_outputs(expected) and kept_outputs(actual)):
        return {**_UNKNOWN, "reason": "a side's were not kept"}

    import numpy as np

    from orchestrator.readings.outputs import read_outputs
    from orchestrator.tensors.difference import compare_outputs

    precisions = [
        precision_of(folder, result.get("export"), launch)
        for (result, folder), launch in ((base, expected), (new, actual))
    ]
    reference = read_outputs(expected)
    found = compare_outputs(
        read_outputs(actual),
        reference,
        settings,
        max(precisions, key=FINE_TO_COARSE.index),
        logits_of(new[1]),
    )
    mismatch = found["mismatch"]
    if not mismatch and _scalars(actual) != _scalars(expected):
        mismatch = "an output that is no tensor has another value"
    if not (mismatch or _scalars(expected) or any(np.isfinite(one).any() for one in reference)):
        return {**_UNKNOWN, "reason": "neither side gave a finite value"}
    return {
        "agree": not mismatch,
        "max_abs_diff": found["max_abs_error"],
        "sqnr_db": found["sqnr_db"],
        "reason": mismatch,
    }


def _scalars(launch: Launch) -> list[object]:
    return [output["value"] for output in launch.result["outputs"] if "value" in output]
