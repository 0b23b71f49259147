"""Takes out of an upload the secrets and weights that earlier releases left in a run folder.

The folder stays as it is. The files of a run that this release stored all go up unchanged.
"""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.files import HostFile, write_atomically
from device_agents.host.redaction import command_without_secrets
from device_agents.profilers.record import RECORDING_FILE
from orchestrator.formats.perf_data import without_stack_data
from orchestrator.formats.pte import without_weights
from orchestrator.report.page import embed
from orchestrator.runfolder import (
    DONE,
    PLAN,
    PROGRAM,
    REPORT,
    RESULT,
    CaseFolder,
    RunFolder,
    dump_json,
    read_json,
)
from orchestrator.runfolder.losses import listed_files

_PAGE_DATA = re.compile(r'(?<=<script type="application/json" id="data">).*?(?=</script>)', re.DOTALL)

# A file's name, and its new content unless it stays behind.
Changes = Iterator[tuple[str, bytes | str | None]]


def scrubbed(run: RunFolder, paths: Mapping[str, Path], scratch: Path) -> dict[str, Path]:
    """The files to send. Those that had to change are written into `scratch`."""
    sent = dict(paths)

    def apply(changes: Changes) -> None:
        for name, content in changes:
            if content is None:
                del sent[name]
            else:
                sent[name] = scratch / name
                write_atomically(sent[name], content)

    for folder in map(run.of, run.plan.cases):
        apply(_raw_files(folder, paths))
        apply(_list_of_raw_files(folder, paths, sent))
    apply(_documents(paths, withheld=paths.keys() - sent.keys()))
    return sent


def _raw_files(folder: CaseFolder, paths: Mapping[str, Path]) -> Changes:
    for path in (folder.raw / PROGRAM, *folder.raw.glob(f"*/{RECORDING_FILE}")):
        if (name := _name(folder, path)) in paths:
            stored = path.read_bytes()
            try:
                clean = without_weights(path) if path.name == PROGRAM else without_stack_data(stored)
            except (UsageError, ValueError):
                clean = None  # it is damaged, so what must not leave cannot be found
            if clean != stored:
                yield name, clean


def _list_of_raw_files(folder: CaseFolder, paths: Mapping[str, Path], sent: Mapping[str, Path]) -> Changes:
    """So that a reader of the upload finds nothing lost."""
    listed, done = listed_files(folder) or {}, _name(folder, folder.raw / DONE)
    now = dict(listed)
    for entry in listed:
        name = _name(folder, folder.raw / entry)
        if name in paths and name not in sent:
            del now[entry]
        elif sent.get(name) != paths.get(name):
            file = HostFile.of(sent[name])
            now[entry] = [file.size, file.sha256]
    if now != listed and done in paths:
        yield done, dump_json({**read_json(paths[done]), "files": now})


def _documents(paths: Mapping[str, Path], withheld: set[str]) -> Changes:
    for name in paths.keys() & {PLAN, RESULT}:
        stored, document = read_json(paths[name]), read_json(paths[name])
        document["command"] = list(command_without_secrets(document["command"]))
        if (
            name == PLAN
            and (recipe := (document.get("bisect") or {}).get("recipe"))
            and recipe.get("command")
        ):
            recipe["command"] = ""
        for result in document.get("results", ()):
            result["artifacts"] = {
                key: one for key, one in result["artifacts"].items() if one not in withheld
            }
        if document != stored:
            yield name, dump_json(document)
    if REPORT in paths:
        page = paths[REPORT].read_text(encoding="utf-8", errors="replace")
        try:
            if (clean := _PAGE_DATA.sub(_page_data, page, count=1)) != page:
                yield REPORT, clean
        except ValueError:
            yield REPORT, None  # it is damaged, and shows nothing


def _page_data(found: re.Match[str]) -> str:
    data = json.loads(found[0])
    words = tuple(shlex.split(data.get("command", "")))
    clean = command_without_secrets(words)
    return found[0] if clean == words else embed({**data, "command": shlex.join(clean)})


def _name(folder: CaseFolder, path: Path) -> str:
    return path.relative_to(folder.run_path).as_posix()
