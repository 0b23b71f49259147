"""Which launches hold the outputs by which two sides are compared."""

from device_agents.contract import Json
from orchestrator.catalogue.passes import SAME_INPUTS
from orchestrator.catalogue.settings import Settings
from orchestrator.runfolder import CaseFolder, Launch

_FLOATS = ("float16", "bfloat16", "float32", "float64")


def answering(folder: CaseFolder) -> Launch | None:
    """A language model answers by its prompt's logits: what one call takes depends on how it was exported."""
    generated = [
        launch for launch in folder.launches("generate")[:1] if not launch.ok or kept_outputs(launch)
    ]
    return next(iter(folder.launches(SAME_INPUTS)[-1:] or generated or folder.launches("timing")), None)


def kept_outputs(launch: Launch) -> bool:
    return all("file" in output for output in launch.result["outputs"] if "shape" in output)


def signature(result: Json, any_width: bool = False) -> list[object]:
    inputs = ((one.get("dtype"), one.get("shape")) for one in result["inputs"])
    return [("float" if any_width and dtype in _FLOATS else dtype, shape) for dtype, shape in inputs]


def on_same_inputs(base: Launch, new: Launch, settings: Settings, paired: bool = True) -> bool:
    """Also where the sides of a pair round the user's inputs, or the seeded ones, to unlike widths."""
    if base.result["inputs_hash"] == new.result["inputs_hash"]:
        return True
    seeded = all(one.outcome["pass"] == SAME_INPUTS and one.outcome["index"] for one in (base, new))
    alike = signature(base.result, any_width=True) == signature(new.result, any_width=True)
    return paired and alike and (seeded or settings.inputs is not None)
