"""Finds the raw files that an artifact filter, a lifecycle rule or a cut copy has taken from a run."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from device_agents.host.files import HostFile
from device_agents.ownership import move, remove
from orchestrator.catalogue.result import Alert, Result
from orchestrator.catalogue.warnings import Warn
from orchestrator.runfolder import (
    DONE,
    MAX_PROGRAM_BYTES,
    OUTCOME,
    PROGRAM,
    RESULT,
    CaseFolder,
    DamagedFile,
    Launch,
    read_json,
)

_NAMED = 3


def listed_files(folder: CaseFolder) -> dict[str, list[int | str]] | None:
    """Each raw file's size and hash when the case was done. The first release listed none."""
    try:
        return (folder.note("done") or {}).get("files")
    except DamagedFile:
        return None


def lost_files(folder: CaseFolder, stored: Result | None, *, by_size: bool = False) -> list[str]:
    """Those that are gone or changed, by their paths inside `raw/`. `stored` is an earlier analysis."""
    if (listed := listed_files(folder)) is None:
        return [name for name in dict.fromkeys(_implied(folder, stored)) if not _is_whole(folder.raw / name)]
    return [name for name, facts in listed.items() if not _matches(folder.raw / name, facts, by_size)]


def loss_alert(folder: CaseFolder, lost: Sequence[str], consequence: str) -> Alert:
    more = f" and {len(lost) - _NAMED} more" if len(lost) > _NAMED else ""
    names, place = ", ".join(lost[:_NAMED]) + more, folder.raw.relative_to(folder.run_path)
    message = f"Raw files are gone from {place}, or damaged: {names}. {consequence}"
    return Warn.RAW_FILES_MISSING.alert(message, "Restore them to analyse it again.")


def reopen(folder: CaseFolder, lost: Sequence[str]) -> None:
    """Lets `--resume` measure again the launches that lost a file. What is left of them is set aside."""
    for name in {name.partition("/")[0] for name in lost} - {DONE}:
        if (path := folder.raw / name).exists():
            move(path, path.with_name(f".{name}.{os.urandom(4).hex()}.damaged"), inside=folder.raw)
    remove(folder.raw / DONE, inside=folder.raw)


def _matches(path: Path, facts: Sequence[int | str], by_size: bool) -> bool:
    try:
        return path.stat().st_size == facts[0] and (by_size or HostFile.of(path).sha256 == facts[1])
    except (FileNotFoundError, NotADirectoryError):
        return False


def _implied(folder: CaseFolder, stored: Result | None) -> Iterator[str]:
    """Without a list: the files that the stored analysis, or a finished case, cannot have done without."""
    case = folder.case
    launches = [path.name for path in folder.raw.glob("[!.]*-[0-9]*") if path.is_dir()]
    if folder.done and "timing" in case.settings.passes:
        launches.append(folder.launch_path("timing", 0).name)
    if stored and "device_state" in stored:
        launches += [
            folder.launch_path(one["pass"], one["index"]).name for one in stored["device_state"]["launches"]
        ]
    for name in sorted(launches):
        yield f"{name}/{RESULT if _succeeded(folder.raw / name) else OUTCOME}"
    if stored is None:
        return
    prefix = f"{folder.raw.relative_to(folder.run_path).as_posix()}/"
    yield from (path.removeprefix(prefix) for path in stored["artifacts"].values() if path.startswith(prefix))
    if stored["status"] == "ok":
        yield DONE
    if stored["runner"] and stored["backends"] is not None:
        yield from ("device.json", "runner.json", "model.json")
        yield from (f"attachments/{name}" for name in case.attachments)
        if case.settings.passes != ("timing",) and case.files["model"].size <= MAX_PROGRAM_BYTES:
            yield PROGRAM


def _succeeded(path: Path) -> bool:
    try:
        return Launch(path).ok
    except DamagedFile:
        return False


def _is_whole(path: Path) -> bool:
    if path.suffix != ".json":
        return path.is_file()
    try:
        read_json(path)
    except (OSError, ValueError):
        return False
    return True
