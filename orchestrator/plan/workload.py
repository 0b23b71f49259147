"""What the user asked for, before it is expanded over methods and devices."""

import os
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.settings import Settings

if TYPE_CHECKING:
    from orchestrator.config.rules import Rule

Say = Callable[[str], None]


@dataclass(frozen=True)
class Supply:
    """How to get a model that is exported or downloaded. Equal supplies give the same file."""

    identity: Hashable
    source: str = field(compare=False)  # as results show it
    cached: Callable[[], Path | None] = field(compare=False)
    make: Callable[[Say], Path] = field(compare=False)
    check: Callable[[], None] = field(compare=False, default=lambda: None)  # what can be known at once


@dataclass(frozen=True)
class Workload:
    name: str
    path: Path
    settings: Settings
    devices: tuple[str, ...] = ("local",)  # names, tags, phone models or URLs
    methods: tuple[str, ...] = ()  # none: `forward`, or every method where there is no `forward`
    variant: Mapping[str, str] = field(default_factory=dict)
    rules: tuple["Rule", ...] = ()  # the budgets that may select its cases
    exists: bool = True  # false while it is yet to be exported or downloaded
    supply: Supply | None = None
    default_passes: bool = False  # the user named none, so those that suit the model may join them
    spare_tokens: int = 0  # of the context, which the longest case of its sweep fills and this one does not

    def __post_init__(self) -> None:
        if self.settings.samples:
            asked = self.settings.passes
            passes = tuple(name for name, one in PASSES_BY_NAME.items() if name in asked or one.needs_samples)
            object.__setattr__(self, "settings", replace(self.settings, passes=passes))

    @property
    def source(self) -> str:
        return self.supply.source if self.supply else os.path.abspath(self.path)
