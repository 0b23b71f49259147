"""The history in a terminal and as a page."""

from collections import Counter
from collections.abc import Sequence

from device_agents.contract import Json
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.units import UNITS
from orchestrator.report.figures import change, plural
from orchestrator.report.layout import table, wrap
from orchestrator.report.page import CHART_SCRIPTS, build_page

_BARS = "▁▂▃▄▅▆▇█"
_PLOTTED_COMMITS = 40
_LISTED_RUNS = 20


def main_branch(history: Json) -> str | None:
    """The one with the most runs."""
    branches: Counter[str | None] = Counter(run["branch"] for run in history["runs"])
    return branches.most_common(1)[0][0]


def render_page(history: Json) -> str:
    return build_page(("dom.js", *CHART_SCRIPTS, "history.js"), {**history, "branch": main_branch(history)})


def render_text(history: Json) -> str:
    branch = main_branch(history)
    subjects: dict[str, list[Json]] = {}
    for series in history["series"]:
        if series["branch"] == branch:
            subjects.setdefault(f"{series['label']} on {series['device']}", []).append(series)
    lines = _runs(history["runs"])
    for name, figures in subjects.items():
        title = f"{name}, over the commits of {branch}" if branch else f"{name}, over runs"
        lines += ["", *wrap(printable(title), "", "  "), *_plots(figures)]
    for note in history["notes"]:
        if note["branch"] == branch:
            lines += ["", *wrap(note["text"], "Note: ", "  ")]
    return "\n".join(lines)


def _runs(runs: Sequence[Json]) -> list[str]:
    rows = [("Run", "Branch", "Commit", "Results")]
    for run in runs[:_LISTED_RUNS]:
        commit = (run["commit"] or "-")[:8] + "+" * bool(run["dirty"])
        outcome = f"{run['failed']} of {run['results']} failed" if run["failed"] else f"{run['results']} ok"
        rows.append((run["run_id"], run["branch"] or "-", commit, outcome))
    older = len(runs) - _LISTED_RUNS
    return [*table(rows, "=<<>"), *([f"and {plural(older, 'older run')}, in the page"] if older > 0 else [])]


def _plots(figures: Sequence[Json]) -> list[str]:
    rows, steps = [], []
    for series in figures:
        values = [point["value"] for point in series["points"][-_PLOTTED_COMMITS:]]
        rows.append((series["title"], _sparkline(values), UNITS[series["unit"]].show(values[-1])))
        for step in series["steps"]:
            point = series["points"][step["point"]]
            levels = " to ".join(UNITS[series["unit"]].show(step[side]) for side in ("before", "after"))
            place = point["commit"][:8] if point["commit"] else point["runs"][0]
            steps += wrap(f"{series['title']} {change(step['ratio'])} at {place}, from {levels}", "  Step: ")
    return [*table(rows, "<=>", "  "), *steps]


def _sparkline(values: Sequence[float]) -> str:
    """Spans at least a tenth of the lowest value, so that mere noise looks flat."""
    low = min(values)
    span = max(max(values) - low, low / 10) or 1
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values)
