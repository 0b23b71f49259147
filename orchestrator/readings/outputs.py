"""The outputs that a launch saved. Importing this module imports NumPy."""

from pathlib import Path

from orchestrator.runfolder import Launch
from orchestrator.tensors.arrays import Array, decode


def read_outputs(launch: Launch) -> list[Array]:
    """The tensors that a launch with `save_outputs` wrote."""
    return [
        decode((launch.path / Path(output["file"]).name).read_bytes(), output["dtype"], output["shape"])
        for output in launch.result["outputs"]
        if "file" in output
    ]
