"""The record of each farm run, under `farm/` in the run folder. It is what `--resume` reattaches by."""

from dataclasses import dataclass
from pathlib import Path

from device_agents.contract import Json
from device_agents.host.files import write_atomically
from orchestrator.catalogue.result import FarmRun
from orchestrator.runfolder import dump_json, read_json

FARM = "farm"


@dataclass(frozen=True)
class Round:
    """One run on the farm. Its notes are `planned`, `scheduled` and `collected`, written in that order."""

    path: Path

    @classmethod
    def plan(cls, run_path: Path, planned: Json) -> "Round":
        created = cls(run_path / FARM / planned["name"])
        created.add_note("planned", planned)
        return created

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.json").exists()

    def note(self, name: str) -> Json:
        return read_json(self.path / f"{name}.json")

    def add_note(self, name: str, note: Json) -> None:
        write_atomically(self.path / f"{name}.json", dump_json(note))


def rounds(run_path: Path, device: str | None = None) -> list[Round]:
    found = [Round(note.parent) for note in sorted((run_path / FARM).glob("*/planned.json"))]
    return [one for one in found if device in (None, one.note("planned")["device"])]


def usage(run_path: Path) -> list[FarmRun]:
    """What each farm run cost. The minutes are null until the run has been collected."""
    entries: list[FarmRun] = []
    for one in rounds(run_path):
        if one.has("scheduled"):
            collected = one.note("collected") if one.has("collected") else {}
            entries.append(
                {
                    "device": one.note("planned")["device"],
                    "run_arn": one.note("scheduled")["arn"],
                    "result": collected.get("result"),
                    "device_minutes": collected.get("device_minutes"),
                }
            )
    return entries
