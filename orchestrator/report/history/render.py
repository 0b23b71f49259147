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
_FAILED, _BREAK = "x", "|"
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
            lines += wrap(failing["cause"], "  ") if failing["cause"] else []
    for name, figures in subjects.items():
        title = f"{name}, over the runs of {branch}" if branch else f"{name}, over runs"
        lines += ["", *wrap(printable(title), "", "  "), *_plots(figures), *_steps(figures, runs)]
        lines += _device_moves(figures)
    for note in history["notes"]:
        if note["branch"] == branch:
            lines += ["", *wrap(note["text"], "Note: ", "  ")]
    return "\n".join(lines)


def _runs(runs: Sequence[Json]) -> list[str]:
    rows = [("Run", "Branch", "Commit", "Results")]
    for run in runs[:_LISTED_RUNS]:
        commit = (run["commit"] or "-")[:8] + "+" * bool(run["dirty"])
        rows.append((run["run_id"], run["branch"] or "-", commit, run["outcome"]))
    older = len(runs) - _LISTED_RUNS
    return [*table(rows, "=<<="), *([f"and {plural(older, 'older run')}, in the page"] if older > 0 else [])]


def _failure(failing: Json) -> str:
    subject = f"{failing['label']} on {failing['device']}"
    span = f"in its last {plural(failing['runs'], 'run')}, since {failing['since']}"
    return printable(f"{subject}, {span}. {failing['error'] or ''}")


def _title(series: Json) -> str:
    return str(series["title"]) + (f" ({series['detail']})" if series["detail"] else "")


def _plots(figures: Sequence[Json]) -> list[str]:
    rows = []
    for series in figures:
        marks = [(index, point["value"]) for index, point in enumerate(series["points"])]
        marks += [(gap["point"] - 0.6, _FAILED) for gap in series["gaps"]]
        marks += [(one["point"] - 0.3, _BREAK) for one in series["breaks"]]
        values = [value for _, value in sorted(marks, key=lambda mark: mark[0])]
        newest = "failed" if values[-1] == _FAILED else UNITS[series["unit"]].show(values[-1])
        rows.append(
            (series["title"] + "*" * bool(series["detail"]), _sparkline(values[-_PLOTTED_RUNS:]), newest)
        )
    details = dict.fromkeys(series["detail"] for series in figures if series["detail"])
    return [*table(rows, "<=>", "  "), *(line for detail in details for line in wrap(detail, "  * of "))]


def _steps(figures: Sequence[Json], runs: Mapping[str, Json]) -> list[str]:
    """The figures that moved between the same two runs share one explanation, that of the foremost."""
    places: dict[tuple[int, str, str], list[tuple[Json, Json]]] = {}
    for series in figures:
        for step in filter(None, [*series["steps"], series["unconfirmed"]]):
            key = (runs[step["first_bad"]]["place"], step["first_bad"], step["last_good"])
            places.setdefault(key, []).append((series, step))
    lines = []
    for (_, bad, good), moved in sorted(places.items()):
        for series, step in moved:
            levels = " to ".join(UNITS[series["unit"]].show(step[side]) for side in ("before", "after"))
            text = f"{_change(series, step)} at {_place(runs[bad], step)}, from {levels}"
            lines += wrap(text, "  Step: " if step["confirmed"] else "  Unconfirmed: ")
        step = moved[0][1]
        titles = ("Last good", "First bad") if step["worse"] else ("Last before", "First after")
        for title, run in zip(titles, (runs[good], runs[bad]), strict=True):
            lines += wrap(printable(f"{run['run_id']}, {_origin(run)}"), f"    {title}: ", "      ")
        lines += [*wrap(step["cause"], "    "), *wrap(step["confirm"], "    ")]
        if step["command"]:
            lines.append(f"      {printable(step['command'])}")  # on one line, so that it can be copied
    return lines


def _device_moves(figures: Sequence[Json]) -> list[str]:
    by_run: dict[str, list[str]] = {}
    for series in figures:
        for move in series["device_moves"]:
            by_run.setdefault(move["first_bad"], []).append(_change(series, move))
    texts = (
        f"{', '.join(changes)} at run {run}, with the same model file, runner and settings"
        for run, changes in sorted(by_run.items())
    )
    return [line for text in texts for line in wrap(text, "  The device moved: ", "    ")]


def _change(series: Json, move: Json) -> str:
    amount = change(move["ratio"]) if move["ratio"] is not None else "worse" if move["worse"] else "better"
    return f"{_title(series)} {amount}"


def _place(run: Json, step: Json) -> str:
    """A commit is named only where it may be the cause."""
    blameless = run["dirty"] or not run["commit"] or not step["new_commit"]
    return f"run {run['run_id']}" if blameless else str(run["commit"][:8])


def _origin(run: Json) -> str:
    commit = f"commit {run['commit'][:8]}" if run["commit"] else "no commit"
    return commit + " with uncommitted changes" * bool(run["dirty"])


def _sparkline(values: Sequence[float | str]) -> str:
    """Spans at least a tenth of the lowest value, so that mere noise looks flat. A text stands for itself."""
    known = [value for value in values if not isinstance(value, str)] or [0.0]
    low = min(known)
    span = max(max(known) - low, low / 10) or 1
    return "".join(
        value if isinstance(value, str) else _BARS[round((value - low) / span * (len(_BARS) - 1))]
        for value in values
    )
