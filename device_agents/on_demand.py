"""The parts of a runner bundle that are pushed and loaded only for a model that calls them.

A bundle lists them in `on_demand.json`, which the runner reads too.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

LISTING = "on_demand.json"


@dataclass(frozen=True)
class Part:
    name: str
    operators: Sequence[str] = ()  # how the names of its operators start
    backends: Sequence[str] = ()
    libraries: Sequence[str] = ()  # in the bundle's `lib`, in the order to load them
    resources: Sequence[str] = ()  # other files there
    vendor_library: str | None = None  # which the device has to supply
    vendor_variable: str | None = None  # the environment variable that may give its path
    vendor_siblings: Sequence[str] = ()  # further libraries of the vendor's, from the same folder
    problem: str | None = None  # why the part could not be built
    remedy: str = ""  # for that problem, or for a missing vendor library

    @property
    def files(self) -> list[str]:
        return [f"lib/{name}" for name in (*self.libraries, *self.resources)]

    def is_called_by(self, spec: Mapping[str, Any]) -> bool:
        return any(name.startswith(tuple(self.operators)) for name in spec.get("operators", ())) or any(
            name in self.backends for name in spec.get("backends", ())
        )


def read_parts(root: Path) -> tuple[Part, ...]:
    return tuple(Part(**entry) for entry in json.loads((root / LISTING).read_bytes()))
