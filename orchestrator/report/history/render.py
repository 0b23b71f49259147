"""The history in a terminal and as a page."""

from collections import Counter
from collections.abc import Mapping, Sequence

from device_agents.contract import Json
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.units import UNITS
from orchestrator.catalogue.wording import change, plural
from orchestrator.report.layout import table, wrap
from orchestrator.report.page import CHART_SCRIPTS, build_page

_BARS = "▁▂▃▄▅▆▇█"
_PLOTTED_RUNS = 40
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
    runs = {run["run_id"]: run for run in history["runs"]}
    for failing in history["failing"]:
        if failing["branch"] == branch:
            lines += ["", *wrap(_failure(failing), "Failing: ", "  ")]
    for name, figures in subjects.items():
        title = f"{name}, over the runs of {branch}" if branch else f"{name}, over runs"
        lines += ["", *wrap(printable(title), "", "  "), *_plots(figures), *_steps(figures, runs)]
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


def _failure(failing: Json) -> str:
    subject = f"{failing['label']} on {failing['device']}"
    span = f"in its last {plural(failing['runs'], 'run')}, since {failing['since']}"
    return printable(f"{subject}, {span}. {failing['error'] or ''}")


def _plots(figures: Sequence[Json]) -> list[str]:
    rows = []
    for series in figures:
        values: list[float | None] = [point["value"] for point in series["points"]]
        for gap in reversed(series["gaps"]):
            values.insert(gap["point"], None)
        newest = "failed" if values[-1] is None else UNITS[series["unit"]].show(values[-1])
        rows.append((series["title"], _sparkline(values[-_PLOTTED_RUNS:]), newest))
    return table(rows, "<=>", "  ")


def _steps(figures: Sequence[Json], runs: Mapping[str, Json]) -> list[str]:
    """The figures that moved between the same two runs share one explanation."""
    places: dict[tuple[str, str, str], list[tuple[Json, Json]]] = {}
    for series in figures:
        jumps = [series["unconfirmed"]] if series["unconfirmed"] else []
        for kind, steps in (("Step", series["steps"]), ("Unconfirmed", jumps)):
            for step in steps:
                places.setdefault((step["first_bad"], step["last_good"], kind), []).append((series, step))
    lines = []
    for (bad, good, kind), moved in sorted(places.items()):
        for series, step in moved:
            levels = " to ".join(UNITS[series["unit"]].show(step[side]) for side in ("before", "after"))
            text = f"{series['title']} {change(step['ratio'])} at {_place(runs[bad], step)}, from {levels}"
            lines += wrap(text, f"  {kind}: ")
        step = moved[0][1]
        titles = ("Last good", "First bad") if step["worse"] else ("Last before", "First after")
        for title, run in zip(titles, (runs[good], runs[bad]), strict=True):
            lines += wrap(printable(f"{run['run_id']}, {_origin(run)}"), f"    {title}: ", "      ")
        lines += [*wrap(printable(step["cause"]), "    "), "    To confirm it:"]
        lines.append(f"      {printable(step['command'])}")  # on one line, so that it can be copied
    return lines


def _place(run: Json, step: Json) -> str:
    """A commit is named only where it may be the cause."""
    blameless = run["dirty"] or not run["commit"] or not step["new_commit"]
    return f"run {run['run_id']}" if blameless else str(run["commit"][:8])


def _origin(run: Json) -> str:
    commit = f"commit {run['commit'][:8]}" if run["commit"] else "no commit"
    return commit + " with uncommitted changes" * bool(run["dirty"])


def _sparkline(values: Sequence[float | None]) -> str:
    """Spans at least a tenth of the lowest value, so that mere noise looks flat. A failure is a cross."""
    known = [value for value in values if value is not None] or [0.0]
    low = min(known)
    span = max(max(known) - low, low / 10) or 1
    return "".join(
        "x" if value is None else _BARS[round((value - low) / span * (len(_BARS) - 1))] for value in values
    )
