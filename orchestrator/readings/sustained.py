"""What the sustained pass left, also when it was cut short."""

from pathlib import Path

from orchestrator.catalogue.settings import Settings
from orchestrator.runfolder import CaseFolder

PASS, WINDOWS = "sustained", "windows.jsonl"
DEFAULT_DURATION_S = 300.0


def duration_of(settings: Settings) -> float:
    return settings.duration or DEFAULT_DURATION_S


def record_of(folder: CaseFolder) -> tuple[Path, bool]:
    """The folder of its logs, and whether it ran to its end."""
    if launches := folder.launches(PASS):
        return launches[0].path, launches[0].ok
    return folder.salvage_path(PASS), False
