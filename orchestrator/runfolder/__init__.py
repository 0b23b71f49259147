"""The run folder's layout. Raw files are only ever added; everything else can be rebuilt from them."""

import fcntl
import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from device_agents.host.files import HostFile, write_atomically
from orchestrator.plan.model import FORMAT, Case, Plan

PLAN = "plan.json"
RESULT = "result.json"
REPORT = "report.html"
OUTCOME = "outcome.json"
DONE = "done.json"
PROGRAM = "program.bin"
GROUP_NOTE = "interleaved"
# A program beyond this size holds its weights inline, and those do not belong in a run folder.
MAX_PROGRAM_BYTES = 64 << 20
# A run takes all that is under these names for its own, to replace and to upload.
_OWN_NAMES = (PLAN, RESULT, REPORT, "cases", "farm", ".builds")
_CASE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")


def dump_json(document: Any, indented: bool = True) -> str:
    return json.dumps(document, indent=1 if indented else None, allow_nan=False, default=str) + "\n"


def read_json(path: Path) -> Json:
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict):
        raise ValueError(f"{path.name} does not hold a JSON object")
    return document


class DamagedFile(Problem):
    """A raw file is gone, or is not what was written. Any other failure of an analyser is a bug."""

    def __init__(self, path: Path, cause: object) -> None:
        remedy = "Restore it, or delete that case's folder and measure it again with --resume."
        super().__init__(f"{path} is damaged ({cause})", remedy)


def _read_raw(path: Path, *keys: str) -> Json:
    try:
        document = read_json(path)
    except (FileNotFoundError, ValueError) as error:
        raise DamagedFile(path, "it is gone" if isinstance(error, OSError) else error) from error
    if missing := [key for key in keys if key not in document]:
        raise DamagedFile(path, f"it lacks {missing[0]!r}")
    return document


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Keeps other runs out of a folder, which it creates. The system frees the lock of a killed run."""
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise _unwritable(path, error) from error
        stack.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another run is still writing to {path}", "Let it finish, or choose another --out."
            ) from None
        except OSError:
            pass  # some network file systems cannot lock a folder
        yield


def _unwritable(path: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write to {path}: {error.strerror}", "Choose another --out.")


@dataclass(frozen=True)
class Launch:
    """One finished launch of the runner: the files that it left, and how it ended."""

    path: Path

    @cached_property
    def outcome(self) -> Json:
        """The agent's `Outcome`, with `pass`, `index`, `started`, `seconds` and `state`."""
        return _read_raw(self.path / OUTCOME, "status", "pass", "index", "started", "seconds")

    @property
    def ok(self) -> bool:
        return bool(self.outcome["status"] == "ok")

    @cached_property
    def result(self) -> Json:
        """What the runner reported. Only a launch that is `ok` is sure to have it."""
        return _read_raw(self.path / RESULT)


@dataclass(frozen=True)
class CaseFolder:
    """`cases/<id>/` holds a case's derived files, and `raw/` inside it what was measured."""

    run_path: Path
    case: Case

    @property
    def path(self) -> Path:
        return self.run_path / "cases" / self.case.id

    @property
    def raw(self) -> Path:
        return self.path / "raw"

    def at_step(self, step: str) -> "CaseFolder":
        return CaseFolder(self.run_path, self.case.at_step(step))

    def qualified(self, name: str) -> str:
        """A pass's or a note's name, such as `decode.trace` at a step of generation."""
        return f"{self.case.step}.{name}" if self.case.step else name

    def launch_path(self, pass_name: str, index: int) -> Path:
        return self.raw / f"{self.qualified(pass_name)}-{index:03d}"

    def salvage_path(self, pass_name: str) -> Path:
        """What a launch had written when the user stopped it. It counts until that launch is made in full."""
        return self.raw / f"{self.qualified(pass_name)}.interrupted"

    def launches(self, pass_name: str = "*") -> list[Launch]:
        """Finished launches in order, failed ones included."""
        found = [
            Launch(outcome.parent)
            for outcome in self.raw.glob(f"{self.qualified(pass_name)}-[0-9]*/{OUTCOME}")
            if not outcome.parent.name.startswith(".")
        ]
        return sorted(found, key=lambda launch: (launch.outcome["pass"], launch.outcome["index"]))

    def note(self, name: str, *keys: str) -> Json | None:
        """`keys` are those that it must have. A step also sees the notes of its case."""
        paths = (self.raw / f"{one}.json" for one in (self.qualified(name), name))
        return next((_read_raw(path, *keys) for path in paths if path.exists()), None)

    def add_note(self, name: str, note: Json) -> None:
        """Record a fact that no launch holds. The first note of a name stands."""
        path = self.raw / f"{self.qualified(name)}.json"
        if not path.exists():
            write_atomically(path, dump_json(note))

    @property
    def done(self) -> bool:
        """Every pass had its turn; `--resume` leaves the case alone."""
        return (self.raw / DONE).exists()

    def mark_done(self) -> None:
        """Lists the raw files, so that a later loss or change of one can be told."""
        paths = sorted(path for path in self.raw.rglob("*") if path.is_file())
        named = {path.relative_to(self.raw).as_posix(): path for path in paths}
        files = {name: HostFile.of(path) for name, path in named.items() if "/." not in f"/{name}"}
        self.add_note("done", {"files": {name: [file.size, file.sha256] for name, file in files.items()}})

    def faults(self) -> list[str]:
        """What kept the case from being done, oldest first."""
        return [_read_raw(path, "error")["error"] for path in sorted(self.raw.glob("fault-*.json"))]

    def add_fault(self, error: str) -> None:
        self.add_note(f"fault-{len(self.faults()):03d}", {"error": error})

    def attachment(self, name: str) -> Path:
        return self.raw / "attachments" / name

    @property
    def program(self) -> Path | None:
        """The `.pte` up to its first segment: the graph and the memory plan, without the weights."""
        path = self.raw / PROGRAM
        return path if path.exists() else None


@dataclass(frozen=True)
class RunFolder:
    path: Path
    plan: Plan

    @classmethod
    def create(cls, path: Path, plan: Plan) -> "RunFolder":
        if (path / PLAN).exists() or (path / RESULT).exists():
            raise UsageError(
                f"{path} already holds a run", "Choose another --out, or finish that run with --resume."
            )
        for name in _OWN_NAMES:
            if os.path.lexists(path / name):
                raise UsageError(f"{path} holds a {name}, which a run would replace", "Choose another --out.")
        try:
            write_atomically(path / PLAN, dump_json(plan.to_json()))
        except OSError as error:
            raise _unwritable(path, error) from error
        return cls(path, plan)

    @classmethod
    def open(cls, path: Path) -> "RunFolder":
        if path.name in (PLAN, RESULT, REPORT) and path.is_file():
            path = path.parent
        if not (path / PLAN).is_file():
            raise UsageError(
                f"{path} is not a run folder: it has no {PLAN}", "Name the --out folder of a run."
            )
        try:
            stored = read_json(path / PLAN)
            if stored["format"] > FORMAT:
                raise UsageError(f"{path} was written in format {stored['format']}", "Upgrade ptebench.")
            plan = Plan.from_json(stored)
            if not all(_CASE_ID.fullmatch(case.id) for case in plan.cases):
                raise ValueError("a case id is not a plain folder name")
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{path / PLAN} is damaged ({error})", "Restore it from a copy.") from error
        return cls(path, plan)

    def of(self, case: Case) -> CaseFolder:
        return CaseFolder(self.path, case)
