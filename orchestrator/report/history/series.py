"""The history document: runs, and each figure of each model and device over a branch's commits."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median

from device_agents.contract import Json
from orchestrator.catalogue.metrics import METRICS
from orchestrator.plan.model import FORMAT
from orchestrator.report.history.steps import find_steps


def build_history(
    url: str,
    runs: Sequence[Json],
    models: Collection[str],
    devices: Collection[str],
    metrics: Collection[str],
) -> Json:
    """`runs` are manifests with their `url` and `branch`, newest first.

    An empty collection selects everything.
    """
    measured: dict[tuple[str | None, str, str], list[tuple[Json, Json]]] = defaultdict(list)
    listed = [_listing(run) for run in runs]
    for run, listing in zip(runs, listed, strict=True):
        for result in run["results"]:
            wanted = not models or result["label"] in models or result["model"] in models
            if wanted and (not devices or result["device"] in devices) and result["status"] == "ok":
                measured[run["branch"], result["label"], result["device"]].append((listing, result))
    series = [
        {"branch": branch, "label": label, "device": device, **figure}
        for (branch, label, device), entries in measured.items()
        for figure in _figures(entries, metrics)
    ]
    notes = [
        {"branch": branch, "text": f"{label} on {device}: {text}"}
        for (branch, label, device), entries in measured.items()
        if (text := _change_of_method(entries))
    ]
    return {"format": FORMAT, "url": url, "runs": listed, "series": series, "notes": notes}


def _change_of_method(entries: Sequence[tuple[Json, Json]]) -> str | None:
    """A manifest without the key is from the release that always left XNNPACK's timing on."""
    ordered = sorted(entries, key=lambda entry: _commit_order(entry[0]))
    states = [(run, state) for run, result in ordered if (state := result.get("xnnpack_timing", "on"))]
    for (_, before), (run, after) in pairwise(states):
        if before != after:
            return (
                f"XNNPACK's own timing of its operators is {after} from run {run['run_id']}. "
                "It adds up to 45% to latency, so a step there need not be the model's."
            )
    return None


def _listing(manifest: Json) -> Json:
    return {
        **{key: manifest[key] for key in ("run_id", "url", "created", "branch")},
        **{
            key: manifest["provenance"].get(key)
            for key in ("commit", "commit_time", "subject", "dirty", "ci")
        },
        "results": len(manifest["results"]),
        "failed": sum(result["status"] != "ok" for result in manifest["results"]),
    }


def _commit_order(run: Json) -> tuple[datetime, str]:
    """By the commit's time, so that an old commit measured late still takes its own place."""
    clean = run["commit_time"] and not run["dirty"]
    return datetime.fromisoformat(run["commit_time"] if clean else run["created"]).astimezone(UTC), run[
        "created"
    ]


def _figures(entries: Sequence[tuple[Json, Json]], wanted: Collection[str]) -> Iterator[Json]:
    ordered = sorted(entries, key=lambda entry: _commit_order(entry[0]))
    for metric in METRICS:
        by_commit: dict[str, list[tuple[Json, float]]] = defaultdict(list)
        for run, result in ordered:
            figures = result["metrics"]
            if metric.name in figures and (not wanted or metric.name in wanted):
                # A changed checkout is not its commit.
                key = run["run_id"] if run["dirty"] or not run["commit"] else run["commit"]
                by_commit[key].append((run, figures[metric.name]))
        points = [_point(repeats) for repeats in by_commit.values()]
        if points:
            steps = find_steps([point["value"] for point in points])
            yield {
                "metric": metric.name,
                "title": metric.title,
                "unit": metric.unit.name,
                "better": metric.better,
                "points": points,
                "steps": [
                    {
                        **step._asdict(),
                        "ratio": step.after / step.before,
                        "worse": metric.is_worse(step.after, step.before),
                    }
                    for step in steps
                ],
            }


def _point(repeats: Sequence[tuple[Json, float]]) -> Json:
    return {
        "commit": repeats[0][0]["commit"],
        "runs": [run["run_id"] for run, _ in repeats],
        "value": median(value for _, value in repeats),
    }
