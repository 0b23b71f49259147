"""An export's inputs and outputs beyond its first: those of another tower, or of another length."""

from pathlib import Path

from device_agents.contract import Json
from device_agents.host.files import HostFile
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.shapes import parse_shapes
from orchestrator.export.sidecars import Sidecars
from orchestrator.formats.program import Method
from orchestrator.tensors.attach import METADATA, REFERENCE, Attached


def attach_further(model: Path, record: Json, method: Method, settings: Settings) -> Attached | None:
    """None unless one of them is for this method and shape."""
    sidecars, asked = Sidecars(model), settings.shape and set(parse_shapes(settings.shape))
    is_first = method.name == record.get("method", "forward")
    fitting = [
        (place, one)
        for place, one in enumerate(record.get("examples", ()))
        if one["method"] == method.name
        and (asked == set(map(tuple, one["input_shapes"])) if asked else not is_first)
    ]
    if not fitting or not sidecars.examples.is_file() or (asked and settings.inputs):
        return None
    from orchestrator.formats.arrays import read_arrays
    from orchestrator.tensors import examples

    (place, described), arrays = fitting[0], read_arrays(sidecars.examples)
    inputs, outputs = (
        [array for name, array in arrays.items() if name.startswith(f"{place}.{side}.")]
        for side in ("input", "output")
    )
    chosen = examples.Example(sidecars.examples, inputs, outputs)
    if settings.inputs:
        chosen = examples.of_user(Path(settings.inputs), method.name, chosen, described["input_names"])
    files, given = chosen.for_runner(method)
    job: Json = {"inputs": given, "written_inputs": method.written_inputs}
    attached = Attached(files, job, {METADATA: HostFile.of(sidecars.metadata)})
    if chosen.outputs:
        attached.attachments[REFERENCE] = chosen.reference()
        if "timing" not in settings.passes:  # the timing pass saves them once by itself
            job["save_outputs"] = True
    return attached
