"""`--trace-url`: copies each result's trace to a path or an S3 key that a template names."""

import os
import re
import shutil
import string
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from device_agents.errors import Problem, UsageError
from device_agents.ownership.outputs import check_output
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.text import nearest
from orchestrator.formats.chrome import trace_output
from orchestrator.plan.model import Case, Plan
from orchestrator.runfolder import RunFolder
from orchestrator.storage.location import SCHEME, Location

FIELDS = ("model", "device", "method", "phase", "run_id", "ospid", "id")
# The passes that give a result a trace. `{phase}` is the first of them that ran.
_TRACED_PASSES = [name for name, one in PASSES_BY_NAME.items() if one.traced]
_LISTED = ", ".join(f"{{{field}}}" for field in FIELDS)


def check_template(template: str, plan: Plan) -> None:
    """Raises `UsageError` unless every trace of the plan gets a place of its own that can be written."""
    _check_syntax(template)
    cases = [case for case in plan.cases if _phase(case)]
    if not cases:
        raise UsageError("--trace-url has nothing to write: no pass makes a trace", "Add trace to --passes.")
    taken: dict[str, Case] = {}
    targets = []
    for index, case in enumerate(cases):
        # Process ids are not known yet, but every trace comes from a process of its own.
        target = _target(template, plan.run_id, case, str(index))
        targets.append(target)
        if (other := taken.setdefault(_identity(target), case)) is not case:
            raise UsageError(
                f"--trace-url would write the traces of {_describe(other)} and {_describe(case)} "
                f"both to {target}",
                f"Add {{{_field_that_differs(other, case)}}} to the template.",
            )
        if not template.startswith(SCHEME):
            _check_writable(Path(target))
    if template.startswith(SCHEME):
        from orchestrator.publish.s3 import check_destination

        folders = {target.rpartition("/")[0] for target in taken}
        for folder in {Location.parse(folder).bucket: folder for folder in folders}.values():
            check_destination(folder)
    if "{ospid}" not in template:
        _check_free(targets)


def write_traces(template: str, run: RunFolder, document: Document) -> list[str]:
    """Returns where they went. One that fails does not stop the others, and then raises `Problem`."""
    results = {result["id"]: result for result in document["results"]}
    written: list[str] = []
    failures: list[str] = []
    for case in run.plan.cases:
        trace, phase = results[case.id]["artifacts"].get("trace"), _phase(case)
        if trace is None or phase is None:
            continue
        pids = (launch.result.get("pid") for launch in run.of(case).launches(phase) if launch.ok)
        target = _target(template, run.plan.run_id, case, str(next(pids, None) or "unknown"))
        try:
            if target in written:
                raise Problem("another trace of this run has that name; add {id} to the template")
            _copy(run.path / trace, target)
            written.append(target)
        except (Problem, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            failures.append(f"Cannot write the trace of {_describe(case)} to {target}: {cause}")
    if failures:
        raise Problem("\n".join(failures), f"Every trace is still in {run.path / 'cases'}.")
    return written


def _check_syntax(template: str) -> None:
    try:
        parts = list(string.Formatter().parse(template))
    except ValueError as error:
        raise UsageError(
            f"--trace-url {template!r} has an unmatched brace", "Write a literal brace twice."
        ) from error
    for _, field, style, conversion in parts:
        if field is not None and (field not in FIELDS or style or conversion):
            written = field + (f"!{conversion}" if conversion else "") + (f":{style}" if style else "")
            remedy = f"{nearest(field, FIELDS)} The placeholders are {_LISTED}."
            raise UsageError(f"--trace-url has the unknown placeholder {{{written}}}", remedy.strip())
    if re.match(r"[A-Za-z][A-Za-z0-9+.-]*://", template) and not template.startswith(SCHEME):
        raise UsageError(f"--trace-url cannot write to {template!r}", "Give a path or an s3:// URL.")
    bucket_only = template.startswith(SCHEME) and "/" not in template.removeprefix(SCHEME)
    if not template or template.endswith("/") or bucket_only:
        raise UsageError(
            f"--trace-url {template!r} names no file", "End it with a name such as {model}-{device}.json."
        )


def _phase(case: Case) -> str | None:
    return next((name for name in _TRACED_PASSES if name in case.settings.passes), None)


def _values(case: Case) -> dict[str, str]:
    values = {"model": case.model, "device": case.device, "method": case.method, "id": case.id}
    return {field: _one_name(value) for field, value in values.items()}


def _one_name(text: str) -> str:
    """A value never adds a folder or leaves one, whatever the model or the device is called."""
    return re.sub(r"[^\w.@+=-]+|^\.+", "_", text) or "_"


def _target(template: str, run_id: str, case: Case, pid: str) -> str:
    target = template.format(
        **_values(case), phase=_phase(case), run_id=_one_name(run_id), ospid=_one_name(pid)
    )
    return str(Location.parse(target)) if template.startswith(SCHEME) else os.path.expanduser(target)


def _identity(target: str) -> str:
    if target.startswith(SCHEME):
        return target
    real = os.path.realpath(target)
    return real.casefold() if sys.platform == "darwin" else real


def _field_that_differs(one: Case, other: Case) -> str:
    theirs = _values(other)
    return next(field for field, value in _values(one).items() if value != theirs[field] or field == "id")


def _describe(case: Case) -> str:
    return f"{case.label} on {case.device}"


def _check_writable(path: Path) -> None:
    if os.path.isdir(path):
        raise UsageError(f"--trace-url names the folder {path}", "End it with a file name.")
    existing = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise UsageError(f"--trace-url cannot write inside {existing}", "Choose another folder.")


def _check_free(targets: Sequence[str]) -> None:
    if targets[0].startswith(SCHEME):
        from orchestrator.publish.trace_objects import check_objects

        check_objects(targets)
    else:
        for target in targets:
            check_output(Path(target), "trace")


def _copy(trace: Path, target: str) -> None:
    if target.startswith(SCHEME):
        from orchestrator.publish.s3 import upload_file

        _check_free([target])
        with tempfile.TemporaryDirectory() as folder:
            staged = Path(folder, "trace.json.gz" if target.endswith(".gz") else "trace.json")
            _copy(trace, str(staged))
            upload_file(staged, target)
    else:
        with trace.open("rb") as source, trace_output(Path(target)) as copy:
            shutil.copyfileobj(source, copy)
