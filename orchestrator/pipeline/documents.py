"""A run's result and report: as stored, or made anew. Neither is ever replaced by a worse one."""

import errno
import re
import sys
from collections.abc import Callable

from orchestrator.analysis import run as analysis
from orchestrator.analysis.upgrade import upgraded
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.warnings import Warn
from orchestrator.pipeline import passes
from orchestrator.report import html, terminal
from orchestrator.runfolder import REPORT, RESULT, RunFolder
from orchestrator.runfolder.document import NewerFormat, load_document, stored_document, stored_results
from orchestrator.runfolder.losses import loss_alert, lost_files
from orchestrator.version import VERSION

Say = Callable[[str], None]
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS)


def tell(line: str) -> None:
    print(printable(line), file=sys.stderr)


def analyse(run: RunFolder, say: Say = tell, *, write: bool = True) -> Document:
    """With `write`, the folder gets the result, unless it is read-only or a later release's."""
    try:
        stored = stored_document(run)
        stored = stored and upgraded(run, stored)
    except NewerFormat as newer:
        say(f"warning: {newer.message}, so it is left alone, and this is from the raw files. {newer.remedy}")
        return analysis.analyse(run, passes.ANALYSERS, None, say, write=False)
    try:
        return analysis.analyse(run, passes.ANALYSERS, stored, say, write and not _is_newer(stored))
    except OSError as error:
        if not write or error.errno not in _READ_ONLY:
            raise
        return analysis.analyse(run, passes.ANALYSERS, stored, say, write=False)


def current_document(run: RunFolder, *, write: bool = True) -> Document:
    """The stored document, or one made from the raw files where a killed run left none."""
    if not (run.path / RESULT).exists():
        return analyse(run, write=write)
    try:
        return upgraded(run, load_document(run))
    except NewerFormat:
        return analyse(run)


def refreshed_document(run: RunFolder) -> Document:
    """Analyses the run again, unless that would give the derived files that it already has."""
    try:
        document = stored_document(run)
    except NewerFormat:
        document = None
    return document if document and (_is_newer(document) or _is_fresh(run, document)) else analyse(run)


def with_losses(run: RunFolder, document: Document) -> Document:
    """Warns in a stored document of the raw files that have gone since."""
    results = stored_results(document)
    for folder in map(run.of, run.plan.cases):
        result = results.get(folder.case.id)
        told = result is None or Warn.RAW_FILES_MISSING.is_in(result["warnings"])
        if result and not told and (lost := lost_files(folder, result, by_size=True)):
            result["warnings"].insert(0, loss_alert(folder, lost, analysis.KEPT))
    return document


def write_report(run: RunFolder, document: Document, say: Say = tell) -> None:
    """A page that was drawn from more than there is now stays, as does a later release's."""
    path = run.path / REPORT
    if path.exists() and _page_would_be_worse(run, document):
        return
    try:
        html.write_report(run, document)
    except OSError as error:
        if error.errno not in _READ_ONLY:
            raise
        say(f"warning: {path} was not written ({error.strerror}). `report -o FILE` puts it elsewhere.")


def summary(run: RunFolder, document: Document, verbose: bool = False) -> str:
    used = {name for result in document["results"] for name in result["settings"]["passes"]}
    return terminal.render(document, run.path, passes.sections(used), verbose)


def _page_would_be_worse(run: RunFolder, document: Document) -> bool:
    try:
        if _is_newer(stored_document(run)):
            return True
    except NewerFormat:
        return True
    result = run.path / RESULT
    outdated = result.exists() and result.stat().st_mtime_ns > (run.path / REPORT).stat().st_mtime_ns
    alerts = [alert for result in document["results"] for alert in result["warnings"]]
    return (Warn.RAW_FILES_MISSING.is_in(alerts) or Warn.ANALYSIS_FAILED.is_in(alerts)) and not outdated


def _is_newer(document: Document | None) -> bool:
    def numbers(version: str) -> list[int]:
        return [int(number) for number in re.findall(r"[0-9]+", version)[:3]]

    return document is not None and numbers(document["ptebench"]) > numbers(VERSION)


def _is_fresh(run: RunFolder, document: Document) -> bool:
    written = (run.path / RESULT).stat().st_mtime_ns
    results, folders = stored_results(document), list(map(run.of, run.plan.cases))
    artifacts = (run.path / path for result in results.values() for path in result["artifacts"].values())
    raw = (path for folder in folders for path in (folder.raw, *folder.raw.rglob("*")))
    return (
        document["ptebench"] == VERSION
        and len(results) == len(folders)
        and all(path.exists() for path in artifacts)
        and all(path.exists() and path.stat().st_mtime_ns <= written for path in raw)
        and not any(lost_files(folder, results[folder.case.id], by_size=True) for folder in folders)
    )
