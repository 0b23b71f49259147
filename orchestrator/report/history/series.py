"""The history document: runs, and each figure of each model and device over a branch's runs."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise, takewhile

from device_agents.contract import Json
from orchestrator.catalogue.metrics import METRICS, Metric
from orchestrator.plan.model import FORMAT
from orchestrator.report.history.causes import Measured, differing, explain
from orchestrator.report.history.steps import Step, find_levels

# Gives a run's results, as today's manifests have them, by its address.
Recall = Callable[[str], Sequence[Json]]


def build_history(
    url: str,
    runs: Sequence[Json],
    models: Collection[str],
    devices: Collection[str],
    metrics: Collection[str],
    recall: Recall = lambda _: (),
) -> Json:
    """`runs` are manifests with their `url` and `branch`, newest first.

    An empty collection selects everything.
    """
    subjects: dict[tuple[str | None, str, str], list[Measured]] = defaultdict(list)
    listed = [_listing(run) for run in runs]
    for run, listing in sorted(zip(runs, listed, strict=True), key=lambda pair: _commit_order(pair[1])):
        for result in run["results"]:
            wanted = not models or result["label"] in models or result["model"] in models
            if wanted and (not devices or result["device"] in devices):
                subjects[run["branch"], result["label"], result["device"]].append(Measured(listing, result))
    history: Json = {"format": FORMAT, "url": url, "runs": listed, "series": [], "notes": [], "failing": []}
    for (branch, label, device), entries in subjects.items():
        subject = {"branch": branch, "label": label, "device": device}
        chosen = (metric for metric in METRICS if not metrics or metric.name in metrics)
        history["series"] += [subject | one for metric in chosen if (one := _series(entries, metric, recall))]
        if text := _change_of_method(entries):
            history["notes"].append({"branch": branch, "text": f"{label} on {device}: {text}"})
        if failed := list(takewhile(lambda entry: entry.result["status"] != "ok", reversed(entries))):
            since = {"runs": len(failed), "since": failed[-1].run["run_id"]}
            history["failing"].append(subject | since | {"error": failed[0].result.get("error")})
    return history


def _change_of_method(entries: Sequence[Measured]) -> str | None:
    """A manifest without the key is from the release that always left XNNPACK's timing on."""
    finished = (entry for entry in entries if entry.result["status"] == "ok")
    states = [(run, state) for run, result in finished if (state := result.get("xnnpack_timing", "on"))]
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
        "command": shlex.join(["orchestrate", "view", manifest["url"]]),
    }


def _commit_order(run: Json) -> tuple[datetime, datetime, str]:
    """By the commit's time, so that an old commit measured late still takes its own place."""
    commit, created = (datetime.fromisoformat(one or run["created"]) for one in (run["commit_time"], None))
    return commit.astimezone(UTC), created.astimezone(UTC), run["run_id"]


def _series(entries: Sequence[Measured], metric: Metric, recall: Recall) -> Json | None:
    points: list[Measured] = []
    gaps = []
    for entry in entries:
        if entry.result["status"] != "ok":
            gaps.append(
                {"point": len(points), "run": entry.run["run_id"], "error": entry.result.get("error")}
            )
        elif metric.name in entry.result["metrics"]:
            points.append(entry)
    if not points:
        return None
    values = [result["metrics"][metric.name] for _, result in points]
    changes = {index for index, pair in enumerate(pairwise(points), 1) if differing(*pair)}
    steps, jump = find_levels(values, changes, metric.better == "lower")

    def described(step: Step) -> Json:
        worse = metric.is_worse(step.after, step.before)
        ends = _in_full((points[step.last_good], points[step.point]), recall)
        levels = {"before": step.before, "after": step.after, "ratio": step.after / step.before}
        return {
            "point": step.point,
            **levels,
            "worse": worse,
            **explain(next(ends), next(ends), metric, worse),
        }

    return {
        "metric": metric.name,
        "title": metric.title,
        "unit": metric.unit.name,
        "better": metric.better,
        "points": [
            {"commit": run["commit"], "runs": [run["run_id"]], "value": value, "dirty": bool(run["dirty"])}
            for (run, _), value in zip(points, values, strict=True)
        ],
        "gaps": gaps,
        "steps": list(map(described, steps)),
        "unconfirmed": jump and described(jump),
    }


def _in_full(entries: Sequence[Measured], recall: Recall) -> Iterator[Measured]:
    """The first release's manifests do not say what was measured, but its results do."""
    for run, result in entries:
        later = () if "setup" in result else recall(run["url"])
        named = (one for one in later if (one["label"], one["device"]) == (result["label"], result["device"]))
        yield Measured(run, next(named, result))
