"""Checks the device's outputs against the reference: a wrong answer fails, however fast it came."""

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.runfolder import CaseFolder, Launch
from orchestrator.tensors.attach import METADATA, REFERENCE, read_metadata


def analyse(draft: Draft) -> None:
    folder, launch = draft.folder, _first_with_outputs(draft.folder)
    export = draft.result["export"] = _export(draft)
    correctness = draft.result["correctness"] = {
        "status": "unchecked",
        "inputs": _origin_of_inputs(folder, export),
        "mismatch": None,
        "max_abs_error": None,
        "sqnr_db": None,
        "outputs": [],
    }
    if launch:
        _warn_of_non_finite(draft, launch.result["outputs"])
    if REFERENCE not in folder.case.attachments:
        draft.unmeasured("correctness", "there are no reference outputs for these inputs")
    elif launch is None:
        draft.unmeasured("correctness", "no launch gave outputs")
        draft.fail("The outputs could not be checked, since no launch gave any. Add the timing pass.")
    else:
        correctness.update(_check(folder, launch, export))
        _conclude(draft, correctness)


def _first_with_outputs(folder: CaseFolder) -> Launch | None:
    launches = folder.launches("timing")[:1] or folder.launches()
    return next((launch for launch in launches if launch.ok and "outputs" in launch.result), None)


def _export(draft: Draft) -> Json | None:
    path = draft.folder.attachment(METADATA)
    if not path.exists():
        return None
    metadata = read_metadata(path)
    if metadata["sha256"] == draft.folder.case.files["model"].sha256:
        return metadata
    draft.warn(
        "stale_export",
        "The export files beside the model belong to another model, so their inputs and outputs went unused.",
        "Export the model again, or delete them.",
    )
    return None


def _origin_of_inputs(folder: CaseFolder, export: Json | None) -> str:
    if "inputs" not in folder.case.job:
        return "generated"
    if folder.case.settings.inputs:
        return "user"
    return "export" if export else "bundled"


def _warn_of_non_finite(draft: Draft, outputs: list[Json]) -> None:
    nan, inf = (sum(output.get(kind, 0) for output in outputs) for kind in ("nan", "inf"))
    if nan or inf:
        draft.warn(
            "non_finite_outputs",
            f"The outputs hold {nan} NaN and {inf} infinite values, which can change a kernel's speed.",
            "Check the model, and give it realistic --inputs.",
        )


def _check(folder: CaseFolder, launch: Launch, export: Json | None) -> Json:
    from orchestrator.readings.outputs import read_outputs
    from orchestrator.tensors.arrays import read_arrays
    from orchestrator.tensors.difference import compare_outputs

    expected = list(read_arrays(folder.attachment(REFERENCE)).values())
    # ExecuTorch returns the inputs that a model has changed, ahead of the model's own outputs.
    actual = read_outputs(launch)[export.get("mutated_inputs", 0) if export else 0 :]
    return compare_outputs(actual, expected, folder.case.settings, precision_of(export, launch))


def precision_of(export: Json | None, launch: Launch) -> str:
    """Which default tolerance applies."""
    if export and export.get("quantization"):
        return "int8"
    if any(output.get("dtype") == "bfloat16" for output in launch.result["outputs"]):
        return "bf16"
    return "fp16" if export and export["dtype"] == "fp16" else "fp32"


def _conclude(draft: Draft, correctness: Json) -> None:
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
