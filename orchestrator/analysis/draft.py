"""One entry of `results`, while the analysers fill it."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from device_agents.errors import Problem
from device_agents.host.redaction import without_secrets
from orchestrator.catalogue.result import Alert, Result
from orchestrator.catalogue.result.common import Counters
from orchestrator.catalogue.result.trace import Advice
from orchestrator.catalogue.warnings import Warn
from orchestrator.formats.chrome import Event
from orchestrator.runfolder import CaseFolder, DamagedFile

MOST_ADVICE = 3


@dataclass
class Draft:
    folder: CaseFolder
    result: Result
    # Derived files wait here until the result is known to be no worse than the stored one.
    staging: Path
    lost: list[str] = field(default_factory=list)  # raw files that are gone or changed
    prefix: str = ""  # of its derived files' names
    spoilt: bool = False  # the analysis itself failed, whatever the measurement did
    # Chrome trace events by the process that they show as; the trace's writer assigns `pid`.
    tracks: dict[str, Iterable[Event]] = field(default_factory=dict)
    # From the counters' analyser to the operator table: by each instruction's chain and index.
    operator_counters: dict[tuple[int, int], Counters] = field(default_factory=dict)
    inner_counters: dict[tuple[int, str], Counters] = field(default_factory=dict)  # by index and name

    def warn(self, kind: Warn, message: str, remedy: str) -> None:
        self.add(kind.alert(message, remedy))

    def add(self, alert: Alert) -> None:
        if alert not in self.result["warnings"]:
            self.result["warnings"].append(alert)

    def advise(self, pieces: Iterable[Advice]) -> None:
        """Keeps those that concern the largest shares."""
        every = [*self.result.get("advice", ()), *pieces]
        self.result["advice"] = sorted(every, key=lambda piece: -piece["share"])[:MOST_ADVICE]

    def unmeasured(self, figure: str, reason: str) -> None:
        """Say why a figure, named by its dotted path such as `counters.cycles`, is null."""
        self.result["unmeasured"][figure] = reason

    def artifact(self, name: str, path: Path) -> None:
        self.result["artifacts"][name] = path.relative_to(self.folder.run_path).as_posix()

    def derived(self, name: str, file_name: str) -> Path:
        """Where to write the artifact `name`."""
        file_name = self.prefix + file_name
        self.artifact(name, self.folder.path / file_name)
        self.staging.mkdir(exist_ok=True)
        return self.staging / file_name

    def fail(self, error: str) -> None:
        """The first error stands."""
        self.result["status"] = "failed"
        self.result["error"] = self.result["error"] or without_secrets(error)

    @contextmanager
    def guarded(self, work: str) -> Iterator[None]:
        """One bad file, or one bug, must not cost the other figures and results."""
        try:
            yield
        except Problem as problem:
            self._spoil(str(problem))
        except FileNotFoundError as error:
            self._spoil(str(DamagedFile(Path(error.filename), "it is gone")))
        except OSError:
            raise
        except Exception as error:
            if self.lost:
                self._spoil(str(DamagedFile(self.folder.raw / self.lost[0], "it is not what was measured")))
            else:
                traceback.print_exc()
                self._spoil(f"Internal error in {work}: {error!r}. The raw files are safe. Please report it.")

    def _spoil(self, error: str) -> None:
        self.spoilt = True
        self.fail(error)


Analyser = Callable[[Draft], None]
