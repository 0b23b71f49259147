"""What a program's delegates were compiled for, and whether a device can run them."""

from pathlib import Path

from device_agents.bundle import RunnerBundle
from device_agents.contract import DeviceInfo
from device_agents.errors import DeviceError
from orchestrator.backends import of_program
from orchestrator.backends.interface import Backend, BuiltFor
from orchestrator.formats.pte import compiled_delegates


def built_for(model: Path) -> dict[Backend, list[BuiltFor]]:
    """For each of its backends, without repeats. Raises `UsageError`."""
    found: dict[Backend, list[BuiltFor]] = {}
    with compiled_delegates(model) as delegates:
        for compiled in delegates:
            for backend in of_program([compiled.backend]):
                known = found.setdefault(backend, [])
                if (built := backend.built_for(compiled)) and built not in known:
                    known.append(built)
    return found


def check_runs(model: Path, device: DeviceInfo, runner: RunnerBundle) -> None:
    """Names all that is in the way at once, before anything is pushed."""
    each = (backend.obstacles(built, device, runner) for backend, built in built_for(model).items())
    if obstacles := list(dict.fromkeys(text for texts in each for text in texts)):
        cause, _, rest = " ".join(obstacles).partition(". ")
        raise DeviceError(cause, rest)
