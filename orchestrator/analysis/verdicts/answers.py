"""A wrong answer can't win: the two sides' outputs on the same inputs."""

from collections.abc import Sequence

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.outputs import precision_of
from orchestrator.analysis.verdicts.entry import has_warning, overrule, warning
from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.result.comparison import Agreement
from orchestrator.readings.pairs import SAME_INPUTS_PASS
from orchestrator.runfolder import CaseFolder, Launch

_FINE_TO_COARSE = ("fp32", "fp16", "bf16", "int8", "8da4w")


def compare_answers(latency: Comparison, base: Draft, new: Draft) -> None:
    """Only a tolerance that the user gave can fail the new side: two models may be meant to differ."""
    exports = (base.result.get("export"), new.result.get("export"))
    outputs = latency["outputs"] = _difference(base.folder, new.folder, exports)
    if outputs["agree"] is not False:
        return
    settings = new.folder.case.settings
    if (settings.atol, settings.rtol, settings.min_sqnr) == (None, None, None):
        remedy = (
            "If they should agree, state how closely with --atol, --rtol or --min-sqnr, which fail the run."
        )
        message = "The new side's outputs differ from the base's on the same inputs"
        latency["warnings"].append(warning("outputs_differ", message, remedy))
    else:
        error = (
            f"The outputs differ from the base's: {outputs['reason']}. Check the change, or the tolerance."
        )
        new.fail(error)


def deny_wrong_winner(comparisons: Sequence[Comparison], base: Result, new: Result) -> None:
    """Takes `faster` from a new side whose answers are known to be wrong, or that failed in any other way."""
    if has_warning(new, "non_finite_outputs") and not has_warning(base, "non_finite_outputs"):
        fault = "its outputs hold NaN or infinity, and the base's do not"
    elif new["status"] != "ok":
        fault = "its benchmark failed"
    else:
        return
    for comparison in comparisons:
        if comparison["verdict"] == "faster":
            overrule(comparison, "inconclusive", f"the new side would have won, but {fault}")


def _difference(base: CaseFolder, new: CaseFolder, exports: Sequence[Json | None]) -> Agreement:
    unknown: Agreement = {"agree": None, "max_abs_diff": None, "sqnr_db": None, "reason": None}
    launches = [*base.launches("timing")[:1], *(new.launches(SAME_INPUTS_PASS) or new.launches("timing"))[:1]]
    if len(launches) < 2 or not all(launch.ok for launch in launches):
        return {**unknown, "reason": "a side gave none"}
    expected, actual = launches
    if expected.result["inputs_hash"] != actual.result["inputs_hash"]:
        return {**unknown, "reason": "the sides do not take the same inputs"}

    from orchestrator.readings.outputs import read_outputs
    from orchestrator.tensors.difference import compare_outputs

    precision = max(map(precision_of, exports, launches), key=_FINE_TO_COARSE.index)
    try:
        found = compare_outputs(read_outputs(actual), read_outputs(expected), new.case.settings, precision)
    except UsageError as problem:
        return {**unknown, "reason": problem.message}
    mismatch = found["mismatch"]
    if not mismatch and _scalars(actual) != _scalars(expected):
        mismatch = "an output that is no tensor has another value"
    return {
        "agree": not mismatch,
        "max_abs_diff": found["max_abs_error"],
        "sqnr_db": found["sqnr_db"],
        "reason": mismatch,
    }


def _scalars(launch: Launch) -> list[object]:
    return [output["value"] for output in launch.result["outputs"] if "value" in output]
