"""One entry of `results`, while the analysers fill it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from device_agents.contract import Json
from orchestrator.runfolder import CaseFolder


@dataclass
class Draft:
    folder: CaseFolder
    result: Json
    # Chrome trace events by the process that they show as; the trace's writer assigns `pid`.
    tracks: dict[str, Iterable[Json]] = field(default_factory=dict)
    # What one analyser hands to a later one, and the result does not hold.
    shared: dict[str, Any] = field(default_factory=dict)

    def warn(self, code: str, message: str, remedy: str) -> None:
        warning = {"code": code, "message": message, "remedy": remedy}
        if warning not in self.result["warnings"]:
            self.result["warnings"].append(warning)

    def unmeasured(self, figure: str, reason: str) -> None:
        """Say why a figure, named by its dotted path such as `counters.cycles`, is null."""
        self.result["unmeasured"][figure] = reason

    def artifact(self, name: str, path: Path) -> None:
        self.result["artifacts"][name] = path.relative_to(self.folder.run_path).as_posix()

    def fail(self, error: str) -> None:
        """The first error stands."""
        self.result["status"] = "failed"
        self.result["error"] = self.result["error"] or error


Analyser = Callable[[Draft], None]
