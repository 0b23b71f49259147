"""The files that come from the catalogue. `python -m tests.support.generated` writes them again."""

import subprocess
import sys
from pathlib import Path

from orchestrator.catalogue.warnings import Warn

ROOT = Path(__file__).parents[2]
WARNINGS_PAGE = ROOT / "docs/warnings.md"
_HEADER = "| Code | Consequence | When |\n|---|---|---|\n"


def warnings_page():
    rows = (f"| `{one.code}` | {_consequence(one.value)} | {one.value.when} |\n" for one in Warn)
    return WARNINGS_PAGE.read_text().partition(_HEADER)[0] + _HEADER + "".join(rows)


def _consequence(entry):
    if entry.handicap:
        return "Handicap of the device" if entry.of_device else "Handicap"
    return f"{entry.doubt.capitalize()} in doubt" if entry.doubt else "Note"


if __name__ == "__main__":
    WARNINGS_PAGE.write_text(warnings_page())
    for name in ("result", "suite", "inventory"):
        schema = subprocess.check_output([sys.executable, "-m", "orchestrator", "schema", name], cwd=ROOT)
        (ROOT / f"orchestrator/schemas/{name}.schema.json").write_bytes(schema)
