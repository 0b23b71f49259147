"""The logs that the runner writes while it runs, a JSON object on each line."""

import json
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import Problem


def read_lines(path: Path) -> list[Json]:
    """Without a last line that a kill cut short."""
    try:
        return [json.loads(line) for line in path.read_bytes().split(b"\n")[:-1]]
    except ValueError as error:
        raise Problem(f"{path} is damaged ({error})", "Restore it, or measure again.") from error


def read_samples(path: Path) -> tuple[Json, list[Json]]:
    """A probe of the runner's sampler, and what it read."""
    probe, *samples = read_lines(path) or [{}]
    return probe, samples
