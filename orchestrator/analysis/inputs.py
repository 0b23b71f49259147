"""What the model was given, since a figure holds only for inputs like those."""

from device_agents.contract import Json
from orchestrator.analysis.draft import Draft
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.result.outputs import Input
from orchestrator.catalogue.warnings import Warn
from orchestrator.catalogue.wording import plural
from orchestrator.formats.encoders import VISION_ENCODER
from orchestrator.readings.generate import CHUNKS
from orchestrator.runfolder import CaseFolder
from orchestrator.tensors.attach import METADATA


def analyse(draft: Draft) -> None:
    result, first = draft.result, _first_launch(draft.folder)
    result["hashes"]["inputs"] = first.get("inputs_hash")
    result["inputs"] = inputs_of(draft.folder)
    if any(value["source"] == "generated" for value in _inputs(draft.folder, first)):
        flag = "--prompt" if draft.folder.case.language else "--inputs"
        flag = "--image" if draft.folder.case.method == VISION_ENCODER else flag
        draft.warn(Warn.GENERATED_INPUTS, "The inputs were generated", f"Give real ones with {flag}.")
    elif "encoder_inputs" in draft.folder.case.job and source_of_inputs(draft.folder) == "generated":
        flag = "--image" if lookup(draft.folder.case.language, "encoder") == VISION_ENCODER else "--inputs"
        draft.warn(
            Warn.GENERATED_INPUTS, "The encoder's inputs were generated", f"Give real ones with {flag}."
        )
    _warn_of_adaptations(draft, first.get("adapted") or {})
    _warn_of_chunks(draft)


def inputs_of(folder: CaseFolder) -> list[Input]:
    """Those that the latency is of. A language model's timed call may be longer than its prompt."""
    timed = (launch.result for launch in folder.launches("timing") if launch.ok)
    one_call = (result for result in timed if "step" not in result and "generation" not in result)
    return _inputs(folder, next(one_call, {}) or _first_launch(folder))


def _inputs(folder: CaseFolder, first: Json) -> list[Input]:
    source = source_of_inputs(folder)
    if "generation" in first or "step" in first:
        source = "prompt" if "prompt_ids" in folder.case.job else "generated"
    elif "encoder_inputs" in folder.case.job:  # one call of a decoder
        source = "generated"
    return [_described(value, source) for value in first.get("inputs", ())]


def _first_launch(folder: CaseFolder) -> Json:
    """A language model's is one of its prompt, unless only the timing pass ran."""
    passes = folder.case.settings.passes
    names = ["generate", "prefill.*", *passes] if folder.case.language else passes
    launches = (launch for name in names for launch in folder.launches(name))
    return next((launch.result for launch in launches if launch.ok), {})


def source_of_inputs(folder: CaseFolder) -> str:
    given = folder.case.job.get("inputs") or folder.case.job.get("encoder_inputs")
    if (given is None and "inputs" not in folder.case.job) or any(
        one and "role" not in one for one in given or ()
    ):
        return "generated"
    if folder.case.settings.inputs or folder.case.settings.image:
        return "user"
    return "export" if METADATA in folder.case.attachments else "bundled"


def _described(value: Json, source: str) -> Input:
    if "shape" in value:
        return {"dtype": value["dtype"], "shape": value["shape"], "source": source}
    return {"dtype": value["dtype"], "shape": None, "source": "stored"}


def _warn_of_adaptations(draft: Draft, adapted: Json) -> None:
    remedy = "Give real inputs with --inputs, or export with `orchestrate export`."
    if "integer_inputs" in adapted:
        message = f"The model rejected the usual generated integers, so it got {adapted['integer_inputs']}"
        draft.warn(Warn.ADAPTED_INPUTS, message, remedy)
    if every := adapted.get("reset_state_every"):
        message = f"The model's state runs out, so it was reset, untimed, every {every} inferences"
        draft.warn(
            Warn.STATE_RESET, message, "The figures are over those steps; lower --iterations to see fewer."
        )


def _warn_of_chunks(draft: Draft) -> None:
    case = draft.folder.case
    if not case.language:
        return
    chunk, asked = case.job.get("chunk_tokens"), case.language.get("longest_call", 0)
    for launch in draft.folder.launches(CHUNKS):
        if launch.ok:
            chunk = (launch.result["adapted"] or {}).get("chunk_tokens", chunk)
        elif any(one.ok and one.result.keys() & {"step", "generation"} for one in draft.folder.launches()):
            message = (
                f"The prompt's chunks could not be held against single tokens: {launch.outcome['error']}"
            )
            draft.warn(Warn.CHUNKS_UNCHECKED, message, "Compare the tokens with those of the original model.")
    if chunk and chunk < asked and case.settings.passes != ("timing",):
        draft.warn(
            Warn.SHORTER_CHUNKS,
            f"In chunks of {asked} tokens this model gives other logits than one token at a time, "
            f"so the prompt went in {plural(chunk, 'token')} a call",
            "An app must do the same, or it gets wrong tokens. With local attention, "
            "export with a max_seq_length no longer than the window.",
        )
