"""What the user asked for, before it is expanded over methods and devices."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.config.settings import Settings


@dataclass(frozen=True)
class Workload:
    name: str
    path: Path
    settings: Settings
    devices: tuple[str, ...] = ("local",)  # names, tags, phone models or URLs
    methods: tuple[str, ...] = ()  # none: `forward`, or every method where there is no `forward`
    variant: Mapping[str, str] = field(default_factory=dict)
    budgets: Mapping[str, float] = field(default_factory=dict)
    exists: bool = True  # false in a dry run, for a model that is yet to be exported or downloaded
