"""Whether a language model's tokens are right, against eager PyTorch."""

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.outputs import common_start, conclude, precision_of, warn_of_non_finite
from orchestrator.catalogue.result.outputs import Difference
from orchestrator.runfolder import CaseFolder, Launch
from orchestrator.tensors.attach import DECODER_REFERENCE, REFERENCE


def check_generation(draft: Draft, launch: Launch) -> None:
    """Holds the export's own prompts to eager PyTorch: their first logits, and in fp32 every token."""
    warn_of_non_finite(draft, [*launch.result["outputs"], launch.result["timed_outputs"]])
    export, earlier = draft.result.get("export"), draft.result.get("correctness")
    if not (export and earlier and (first := launch.result["check"])):
        return
    checks = [first, *first.get("longer", ())]
    references = [export["generation"], *export["generation"].get("longer", ())]
    checked, precision = earlier.copy(), precision_of(draft.folder, export, launch)
    differences = [] if earlier["mismatch"] else _first_logits(draft.folder, launch, checks, precision)
    if differences:
        place = next((place for place, one in enumerate(differences) if one["mismatch"]), 0)
        checked = {**checked, **differences[place]}
        if checked["mismatch"]:
            checked["mismatch"] += _after(references, place)
    checked["matching_tokens"] = [0, 0]
    for place, (check, reference) in enumerate(zip(checks, references, strict=False)):
        found, eager = check["token_ids"], reference["token_ids"]
        matching = common_start(found, eager)
        checked["matching_tokens"][0] += matching
        checked["matching_tokens"][1] += len(eager)
        if precision == "fp32" and matching < len(eager) and not checked["mismatch"]:
            wrong = f"generated token {matching + 1} is {found[matching]}, not {eager[matching]}"
            checked["mismatch"] = wrong + _after(references, place)
    draft.result["unmeasured"].pop("correctness", None)
    conclude(draft, checked)


def _after(references: list[Json], place: int) -> str:
    return f" after a prompt of {len(references[place]['prompt_ids'])} tokens" if place else ""


def _first_logits(folder: CaseFolder, launch: Launch, checks: list[Json], precision: str) -> list[Difference]:
    name = DECODER_REFERENCE if DECODER_REFERENCE in folder.case.attachments else REFERENCE
    if name not in folder.case.attachments or folder.case.settings.inputs:
        return []
    from orchestrator.formats.arrays import read_arrays
    from orchestrator.readings.outputs import read_output
    from orchestrator.tensors.difference import compare_outputs

    rows = next(iter(read_arrays(folder.attachment(name)).values()))
    settings = folder.case.settings
    return [
        compare_outputs([read_output(launch, check["logits"])], [row[None]], settings, precision, "tokens")
        for check, row in zip(checks, rows, strict=False)
    ]
