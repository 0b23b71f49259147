"""Checks the device's outputs against the reference: a wrong answer fails, however fast it came."""

from collections.abc import Sequence
from itertools import takewhile
from typing import TYPE_CHECKING

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.inputs import source_of_inputs
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result.outputs import Correctness, Difference
from orchestrator.catalogue.warnings import Warn
from orchestrator.export.description import missing_weights
from orchestrator.runfolder import CaseFolder, Launch
from orchestrator.tensors.attach import METADATA, REFERENCE, read_metadata

if TYPE_CHECKING:
    from orchestrator.formats.arrays import Array
    from orchestrator.tensors.difference import Logits

FINE_TO_COARSE = ("fp32", "fp16", "bf16", "int8", "8da4w")


def analyse(draft: Draft) -> None:
    folder, launch = draft.folder, _first_with_outputs(draft.folder)
    export = draft.result["export"] = _export(draft)
    if missing := export and missing_weights(export):
        draft.warn(Warn.MISSING_WEIGHTS, missing, "Its times hold, but its outputs mean nothing.")
    if left_out := export and export.get("left_out"):
        draft.warn(
            Warn.PART_LEFT_OUT, f"The export leaves out {left_out}", "Its figures are those of text alone."
        )
    correctness: Correctness = {
        "status": "unchecked",
        "inputs": source_of_inputs(folder),
        "mismatch": None,
        "max_abs_error": None,
        "sqnr_db": None,
        "outputs": [],
    }
    draft.result["correctness"] = correctness
    if launch:
        warn_of_non_finite(draft, launch.result["outputs"])
    if REFERENCE not in folder.case.attachments:
        draft.unmeasured("correctness", "there are no reference outputs for these inputs")
    elif launch is None and folder.case.language:
        draft.unmeasured("correctness", "only the timing and generate passes give outputs to check")
    elif launch is None:
        draft.unmeasured("correctness", "no launch gave outputs")
        draft.fail("The outputs could not be checked, since no launch gave any. Add the timing pass.")
    else:
        conclude(draft, {**correctness, **_check(folder, launch, export)})


def common_start(one: Sequence[int], other: Sequence[int]) -> int:
    """How many tokens the two have alike before the first that differs."""
    alike = (a == b for a, b in zip(one, other, strict=False))
    return sum(takewhile(bool, alike))


def _first_with_outputs(folder: CaseFolder) -> Launch | None:
    launches = folder.launches("timing")[:1] or ([] if folder.case.language else folder.launches())
    return next((launch for launch in launches if launch.ok and "outputs" in launch.result), None)


def _export(draft: Draft) -> Json | None:
    path = draft.folder.attachment(METADATA)
    if not path.exists():
        return None
    metadata = read_metadata(path)
    if metadata["sha256"] == draft.folder.case.files["model"].sha256:
        return metadata
    draft.warn(
        Warn.STALE_EXPORT,
        "The export files beside the model belong to another model, so their inputs and outputs went unused.",
        "Export the model again, or delete them.",
    )
    return None


def warn_of_non_finite(draft: Draft, outputs: list[Json]) -> None:
    """The first inference may be sound, and carried state overflow before the timed ones."""
    timed = [
        launch.result.get("timed_outputs", {}) for launch in draft.folder.launches("timing") if launch.ok
    ]
    for subject, counted in (("outputs", outputs), *(("timed inferences' outputs", [one]) for one in timed)):
        nan, inf = (sum(output.get(kind, 0) for output in counted) for kind in ("nan", "inf"))
        if draft.folder.case.language:  # a logit of minus infinity is how a model rules a token out
            inf -= sum(output.get("minus_inf", 0) for output in counted)
        if nan or inf:
            overflow = (
                "" if counted is outputs else "Its state may overflow: lower --warmup and --iterations. "
            )
            draft.warn(
                Warn.NON_FINITE_OUTPUTS,
                f"The {subject} hold {nan} NaN and {inf} infinite values, which can change a kernel's speed.",
                f"{overflow}Check the model, and give it realistic --inputs.",
            )
            return


def _check(folder: CaseFolder, launch: Launch, export: Json | None) -> Difference:
    from orchestrator.readings.outputs import read_outputs

    # ExecuTorch returns the inputs that a model has changed, ahead of the model's own outputs.
    written = folder.case.job.get("written_inputs", lookup(export, "mutated_inputs") or 0)
    actual = read_outputs(launch)[written:]
    return _against_reference(folder, actual, precision_of(folder, export, launch))


def _against_reference(
    folder: CaseFolder, actual: "Sequence[Array]", precision: str, name: str = REFERENCE
) -> Difference:
    from orchestrator.formats.arrays import read_arrays
    from orchestrator.tensors.difference import compare_outputs

    expected = list(read_arrays(folder.attachment(name)).values())
    return compare_outputs(actual, expected, folder.case.settings, precision, logits_of(folder))


def logits_of(folder: CaseFolder) -> "Logits":
    from orchestrator.tensors.decisions import gives_logits

    if folder.case.language:
        return "tokens"
    path = folder.attachment(METADATA)
    return "classes" if path.exists() and gives_logits(read_metadata(path).get("architecture")) else None


def precision_of(folder: CaseFolder, export: Json | None, launch: Launch) -> str:
    """Which default tolerance applies: the coarsest that the export, the weights or the outputs show."""
    shown = [lookup(folder.note("model"), "precision") or "fp32"]
    if quantization := lookup(export, "quantization"):
        shown.append("8da4w" if quantization == "8da4w" else "int8")
    if any(output.get("dtype") == "bfloat16" for output in launch.result["outputs"]):
        shown.append("bf16")
    if lookup(export, "dtype") == "fp16":
        shown.append("fp16")
    return max(shown, key=FINE_TO_COARSE.index)


def conclude(draft: Draft, correctness: Correctness) -> None:
    draft.result["correctness"] = correctness
    mismatch = correctness["mismatch"]
    correctness["status"] = "failed" if mismatch else "passed"
    if correctness["sqnr_db"] is None:
        draft.unmeasured("correctness.sqnr_db", mismatch or "the outputs equal the reference exactly")
    if correctness["max_abs_error"] is None:
        draft.unmeasured("correctness.max_abs_error", mismatch or "there are no outputs")
    if mismatch:
        draft.fail(
            f"The outputs do not match the reference: {mismatch}. "
            "Check the export, or set --atol, --rtol or --min-sqnr if this much error is expected."
        )
