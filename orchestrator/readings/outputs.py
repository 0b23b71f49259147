"""The outputs that a launch saved. Importing this module imports NumPy."""

from pathlib import Path

from device_agents.contract import Json
from orchestrator.formats.arrays import Array, decode
from orchestrator.runfolder import DamagedFile, Launch


def read_outputs(launch: Launch) -> list[Array]:
    """The tensors that a launch with `save_outputs` wrote."""
    return [read_output(launch, output) for output in launch.result["outputs"] if "file" in output]


def read_output(launch: Launch, output: Json) -> Array:
    path = launch.path / Path(output["file"]).name
    try:
        return decode(path.read_bytes(), output["dtype"], output["shape"])
    except (FileNotFoundError, ValueError) as error:
        raise DamagedFile(path, error) from error
