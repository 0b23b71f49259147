"""Chooses a case's inputs and its reference outputs. A model without any imports no NumPy."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.settings import Settings
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.bundled import is_bundled
from orchestrator.formats.pte import read_program

METADATA = "export.json"
REFERENCE = "reference.npz"
DECODER_REFERENCE = "decoder_reference.npz"


@dataclass
class Attached:
    """What a `Case` gains."""

    files: dict[str, HostFile] = field(default_factory=dict)
    job: Json = field(default_factory=dict)
    attachments: dict[str, HostFile] = field(default_factory=dict)


def attach_inputs(given: Path, program: HostFile, method: str, settings: Settings) -> Attached:
    """`given` is the model as the user named it, and `program` the `.pte` that it is or holds."""
    attached, sidecars = Attached(), Sidecars(given)
    bundled, exported = is_bundled(given), False
    names: list[str] = []
    if not bundled and sidecars.metadata.is_file():
        attached.attachments[METADATA] = HostFile.of(sidecars.metadata)
        metadata = read_metadata(sidecars.metadata)
        if metadata["sha256"] == program.sha256 and method == metadata.get("method", "forward"):
            exported, names = sidecars.inputs.is_file(), metadata.get("input_names") or []
    if not (settings.inputs or exported or bundled or settings.shape):
        return attached
    from orchestrator.tensors import examples

    own = examples.of_export(sidecars) if exported else examples.of_bundle(given, method)
    chosen = examples.of_user(Path(settings.inputs), method, own, names) if settings.inputs else own
    called = read_program(program.path).methods[method]
    if settings.shape:
        from orchestrator.tensors.shaping import shapes_for

        shapes = shapes_for(called, settings.shape, given)
        if chosen is None or [array.shape for array in chosen.inputs] != [
            one for one in shapes if one is not None
        ]:
            if settings.inputs:
                raise UsageError(
                    f"The shapes in {settings.inputs} are not those of --shape {settings.shape}",
                    "Give one of the two flags.",
                )
            attached.job["inputs"] = [None if shape is None else {"shape": list(shape)} for shape in shapes]
            return attached
    if chosen is None:
        return attached
    attached.files, attached.job["inputs"] = chosen.for_runner(called)
    attached.job["written_inputs"] = called.written_inputs
    if chosen.outputs:
        attached.attachments[REFERENCE] = chosen.reference()
        if "timing" not in settings.passes:  # the timing pass saves them once by itself
            attached.job["save_outputs"] = True
    return attached


def read_metadata(path: Path) -> Json:
    try:
        metadata: Json = json.loads(path.read_bytes(), parse_constant=lambda _: None)
        if not all(isinstance(metadata[key], str) for key in ("sha256", "dtype")):
            raise ValueError("it names no model")
    except (ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{path} is damaged ({error})", "Export the model again, or delete this file."
        ) from error
    return metadata
