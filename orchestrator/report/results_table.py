"""The terminal's table: one row for each result, with as many columns as there is room for."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from orchestrator.catalogue.metrics import (
    DECODE_RATE,
    LATENCY,
    METRICS,
    MODEL_SIZE,
    Metric,
    find_metric,
    headline_metric,
)
from orchestrator.catalogue.result import Document, Result
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.units import NOT_MEASURED
from orchestrator.catalogue.wording import name_of
from orchestrator.report import overview, ranking
from orchestrator.report.figures import heading
from orchestrator.report.layout import WIDTH, columns, table, wrap
from orchestrator.report.quality import basis

_SHORTEST_NAME = 18
_RELATIVE = "Relative (95%)"
_LONGEST_LONE_NAME = 28
_MARKS = {"best": "*", "tie": "=", "unbeaten": "+"}
_KEY = "* best, = ties with it, + nothing beats it on both time and peak RSS"


class _Column(NamedTuple):
    title: str
    cells: list[str]
    is_name: bool = False
    spare: int = 0  # where room is short, the highest goes first; 0 stays

    @property
    def width(self) -> int:
        return max(columns(printable(cell)) for cell in (self.title, *self.cells))


def render(document: Document, results: Sequence[Result], figures_apart: bool) -> list[str]:
    """With `figures_apart`, the metrics that only some results have are listed under each result instead."""
    if not results:
        return []
    title, names = _names(results)
    headline = headline_metric(results[0])
    untimed = all(LATENCY.of(result) is None for result in results)
    generating = all(result.get("generation") for result in results)
    quality = [one for one in METRICS if one.over_samples and not figures_apart]
    others_lead = generating or (untimed and not figures_apart)
    own = [one for one in METRICS if one.shown_as == "row" and (not figures_apart or one is headline)]
    own = [one for one in own if not one.over_samples]
    checks = [
        _Column(name, cells, spare=2 if name == overview.CHECK else 0)
        for name, cells in overview.checks(results).items()
    ]
    if standings := ranking.standings(document):
        marks = ("".join(map(_MARKS.__getitem__, standings.get(result["id"], ()))) for result in results)
        checks.append(_Column("", list(marks), is_name=True))
    offered = [*_figures(results, own if others_lead else []), *checks]
    kept = _fitted(names, offered)
    lines = _table(title, names, kept)
    # What decides a choice is never left out: where the first table has no room, the second has it.
    wanted = [] if others_lead or figures_apart else own
    deciding = _deciding(results) if len(results) > 1 and not document["comparisons"] else []
    shown = {column.title for column in kept}
    further = [
        one
        for one in METRICS
        if (one in wanted or one in deciding) and heading(one) not in shown and one not in quality
    ]
    rest = [_figure(results, one, spare=0 if one in deciding else 1) for one in further]
    if generating and len(results) > 1 and not document["comparisons"]:
        told = {overview.INTERVAL: f"{heading(headline)} (95%)", _RELATIVE: _RELATIVE}
        left_out = (one for one in offered if one.title in told.keys() - shown)
        rest += [one._replace(title=told[one.title], spare=int(one.title == _RELATIVE)) for one in left_out]
    lines += _quality(results, names, quality, leads=not lines)
    having = [any(one.cells[place] != NOT_MEASURED for one in rest) for place in range(len(results))]
    names, rest = (
        [one._replace(cells=list(compress(one.cells, having))) for one in some] for some in (names, rest)
    )
    if any(having):
        names, rest = _without_repeats(names, rest)
        lines += ["", *_table("", names, _fitted(names, rest))]
    return lines + ([_KEY] if standings else [])


def _without_repeats(names: list[_Column], figures: list[_Column]) -> tuple[list[_Column], list[_Column]]:
    """Drops each axis that no figure depends on, as a size does not on the threads."""

    def rows(some: Sequence[_Column]) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(zip(*(one.cells for one in some), strict=True)))

    for axis in reversed(names[:]):
        others = [one for one in names if one is not axis]
        if others and len(rows([*others, *figures])) == len(rows(others)) < len(rows(names)):
            names = others
    every = [*names, *figures]
    kept = [
        one._replace(cells=list(cells))
        for one, cells in zip(every, zip(*rows(every), strict=True), strict=True)
    ]
    return kept[: len(names)], kept[len(names) :]


def _quality(
    results: Sequence[Result], names: Sequence[_Column], metrics: Sequence[Metric], leads: bool
) -> list[str]:
    """A table of its own, with the intervals as far as there is room."""
    having = [bool(result.get("quality")) for result in results]
    results, figures = list(compress(results, having)), []
    for metric in metrics:
        intervals = [overview.interval(result, metric) for result in results]
        figures += [_figure(results, metric, spare=0), _Column("95%", intervals, spare=1)]
    names = [one._replace(cells=list(compress(one.cells, having))) for one in names]
    bases = dict.fromkeys(basis(quality) for result in results if (quality := result.get("quality")))
    lines = _table(f"Quality on {'; '.join(bases)}", names, _fitted(names, figures)) if results else []
    return [""] * bool(lines and not leads) + lines


def _deciding(results: Sequence[Result]) -> list[Metric]:
    """Those with a budget, the one that is ranked and what marks its rivals, and a size that varies."""
    names = [budget["metric"] for result in results for budget in result.get("budgets", ())]
    for best in filter(None, (result["settings"].get("best") for result in results)):
        names += [best, "peak_memory"]
    found = [metric for name in dict.fromkeys(names) if (metric := find_metric(name))]
    return found + [MODEL_SIZE] * (len({MODEL_SIZE.unit.show(MODEL_SIZE.of(one)) for one in results}) > 1)


def _names(results: Sequence[Result]) -> tuple[str, list[_Column]]:
    """A column for each axis that varies. What several results all share goes into a title."""
    if len(results) == 1 and columns(printable(name_of(results[0]))) > _LONGEST_LONE_NAME:
        return name_of(results[0]), [_Column("", [""], True)]
    if len(results) == 1 or (len(results) == 2 and "side" in results[0]["variant"]):
        labels, devices = ([result[key] for result in results] for key in ("label", "device"))
        return "", [_Column("Model", labels, True), _Column("Device", devices, True)]
    axes = overview.axes(results)
    models = [overview.model_name(result) for result in results]
    devices = [result["device"] for result in results]
    varying = [_Column(name.replace("_", " ").capitalize(), cells, True) for name, cells in axes.items()]
    if len(set(devices)) > 1:
        return "", [_Column("Model", models, True), *varying, _Column("Device", devices, True)]
    if len(set(models)) > 1 or not varying:
        return f"On {devices[0]}", [_Column("Model", models, True), *varying]
    return f"{models[0]} on {devices[0]}", varying


def _figures(results: Sequence[Result], instead_of_latency: Sequence[Metric]) -> list[_Column]:
    leading = [one for one in instead_of_latency if any(one.of(result) is not None for result in results)]
    headline = DECODE_RATE if DECODE_RATE in leading else leading[0] if leading else LATENCY
    is_relative = any("relative" in result for result in results)
    intervals = [overview.interval(one, headline) if one["status"] == "ok" else "FAILED" for one in results]
    failed = "FAILED" in intervals
    found = []
    for metric in leading or [LATENCY]:
        found.append(_figure(results, metric, spare=0 if metric.judging else 4))
        if metric is headline:
            found.append(
                _Column(overview.INTERVAL, intervals, spare=0 if failed else 3 if is_relative else 1)
            )
    if is_relative:
        found.append(_Column(_RELATIVE, list(map(ranking.relative, results)), spare=1))
    rest = [metric for metric in overview.columns(wide=False) if metric is not LATENCY]
    return found + [
        _figure(results, metric, spare=2 if metric.budget == "peak_memory" else 4) for metric in rest
    ]


def _figure(results: Sequence[Result], metric: Metric, spare: int) -> _Column:
    is_ranked = any(result["settings"].get("best") == metric.name for result in results)
    cells = [metric.unit.show(metric.of(result)) for result in results]
    return _Column(heading(metric), cells, spare=0 if is_ranked else spare)


def _fitted(names: Sequence[_Column], figures: Sequence[_Column]) -> list[_Column]:
    kept = [one for one in figures if set(one.cells) - {NOT_MEASURED}]

    def fits(longest_name: int) -> bool:
        widths = [*(min(one.width, longest_name) for one in names), *(one.width for one in kept)]
        return sum(widths) + 2 * (len(widths) - 1) <= WIDTH

    # A name is cut only once the figures that the report and --json also have are gone.
    for least_spare, longest_name in ((3, WIDTH), (1, _SHORTEST_NAME)):
        while not fits(longest_name) and (spare := [one for one in kept if one.spare >= least_spare]):
            kept.remove(max(reversed(spare), key=lambda column: column.spare))
    return kept


def _table(title: str, names: Sequence[_Column], figures: Sequence[_Column]) -> list[str]:
    if not figures:
        return []
    rows = list(zip(*([one.title, *one.cells] for one in (*names, *figures)), strict=True))
    align = "<" * len(names) + "".join("=" if one.is_name else ">" for one in figures)
    return [*(wrap(printable(title)) if title else []), *table(rows, align)]
