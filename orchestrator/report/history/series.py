"""The history document: runs, and each figure of each model and device over a branch's runs."""

import math
import shlex
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import pairwise

from device_agents.contract import Json
from orchestrator.catalogue.metrics import LATENCY, METRICS, Metric
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.catalogue.wording import plural, words
from orchestrator.plan.model import FORMAT
from orchestrator.report.history.causes import cause, differing
from orchestrator.report.history.confirming import confirmation
from orchestrator.report.history.failures import failure, is_dropped
from orchestrator.report.history.moves import Move, find_moves
from orchestrator.report.history.tracks import Measured, Track, is_exact, is_of_one_call, tracks_of, unlike

_Subjects = dict[tuple[str, str], list[Measured]]  # by label and device
_NOT_A_PASS = {"failed": "not checked", "regression": "regression", "undecided": "undecided"}


def build_history(
    url: str,
    runs: Sequence[Json],
    models: Collection[str],
    devices: Collection[str],
    metrics: Collection[str],
) -> Json:
    """`runs` are manifests with their `url` and `branch`, newest first.

    An empty collection selects everything. A selection changes no step.
    """
    branches: dict[str | None, _Subjects] = defaultdict(lambda: defaultdict(list))
    listed = [_listing(run) for run in runs]
    ordered = sorted(zip(runs, listed, strict=True), key=lambda pair: _commit_order(pair[1]))
    for place, (run, listing) in enumerate(ordered):
        listing["place"] = place
        for result in run["results"]:
            branches[run["branch"]][result["label"], result["device"]].append(Measured(listing, result))
    history: Json = {"format": FORMAT, "url": url, "runs": listed, "series": [], "notes": [], "failing": []}
    for branch, subjects in branches.items():
        figures = {key: _figures(entries) for key, entries in subjects.items()}
        # The headline figures share one chance of a false step, and all the figures another.
        noisy = Counter(
            leads for found in figures.values() for metric, leads in found if not is_exact(metric)
        )
        families = {True: noisy[True], False: noisy.total()}
        for (label, device), entries in subjects.items():
            names = {label, *(result["model"] for _, result in entries)}
            if (models and names.isdisjoint(models)) or (devices and device not in devices):
                continue
            subject = {"branch": branch, "label": label, "device": device}
            found = [
                subject | _series(entries, metric, families[leads], leads)
                for metric, leads in figures[label, device]
                if not metrics or metric.name in metrics
            ]
            history["series"] += found
            notes = list(_notes(found))
            if (failed := failure(entries)) and is_dropped(entries, subjects.values()):
                notes.append(f"It failed in run {entries[-1].run['run_id']}, and later runs leave it out.")
            elif failed:
                history["failing"].append(subject | failed)
            history["notes"] += [{"branch": branch, "text": f"{label} on {device}: {text}"} for text in notes]
    return history


def _listing(manifest: Json) -> Json:
    results, answer = manifest["results"], manifest.get("answer")
    failed = sum(result["status"] != "ok" for result in results)
    if failed:
        outcome = f"{failed} of {len(results)} failed"
    elif not answer:
        outcome = f"{len(results)} measured"
    elif answer["kind"] == "pass":
        outcome = f"{len(results)} ok"
    elif broken := sum(result.get("broken_budgets") or 0 for result in results):
        outcome = f"{plural(broken, 'budget')} broken"
    else:
        outcome = _NOT_A_PASS.get(answer["kind"], answer["kind"])
    return {
        **{key: manifest[key] for key in ("run_id", "url", "created", "branch")},
        **{
            key: manifest["provenance"].get(key)
            for key in ("commit", "commit_time", "subject", "dirty", "ci")
        },
        "results": len(results),
        "failed": failed,
        "answer": answer,
        "outcome": outcome,
        "command": shlex.join(["orchestrate", "view", manifest["url"]]),
    }


def _commit_order(run: Json) -> tuple[float, float, str]:
    """By the commit's time, so that an old commit measured late still takes its own place."""
    commit, created = (datetime.fromisoformat(one or run["created"]) for one in (run["commit_time"], None))
    return commit.timestamp(), created.timestamp(), run["run_id"]


def _figures(entries: Sequence[Measured]) -> list[tuple[Metric, bool]]:
    """Each metric that it has, and whether that is a headline. Those come first."""
    names = {name for _, result in entries if result["status"] == "ok" for name in result["metrics"]}
    metrics = [metric for metric in METRICS if metric.name in names]
    leading = [metric for metric in metrics if metric.judging and metric.judging.leads]
    if any(entry.generates for entry in entries):
        leading = [metric for metric in leading if metric is not LATENCY]
        metrics.sort(key=is_of_one_call)
    leading = leading or metrics[:1]
    return sorted(((metric, metric in leading) for metric in metrics), key=lambda pair: not pair[1])


def _series(entries: Sequence[Measured], metric: Metric, family: int, leads: bool) -> Json:
    points: list[Measured] = []
    gaps = []
    for entry in entries:
        if entry.result["status"] != "ok":
            gaps.append(
                {"point": len(points), "run": entry.run["run_id"], "error": entry.result.get("error")}
            )
        elif metric.name in entry.result["metrics"]:
            points.append(entry)
    tracks = tracks_of(points, metric)
    numbers = {track: number for number, track in enumerate(dict.fromkeys(tracks))}
    moves = [
        _described(move, points, metric) | {"track": numbers[move.track]}
        for move in find_moves(points, tracks, metric, family, leads)
    ]
    # The device cannot move an exact figure, and moves a tail all the time.
    of_device = [move for move in moves if move["changed"] == [] and not is_exact(metric)]
    changed = [move for move in moves if move not in of_device]
    return {
        "metric": metric.name,
        "title": metric.title,
        "headline": leads,
        "detail": _detail(points[-1], metric),
        "unit": metric.unit.name,
        "better": metric.better,
        "points": [
            {
                "commit": run["commit"],
                "runs": [run["run_id"]],
                "value": result["metrics"][metric.name],
                "dirty": bool(run["dirty"]),
                "track": numbers[track],
            }
            for (run, result), track in zip(points, tracks, strict=True)
        ],
        "tracks": [
            {"doubts": list(map(words, track.doubts)), "judged": track.is_judged} for track in numbers
        ],
        "gaps": gaps,
        "breaks": list(_breaks(points, tracks, metric)),
        "steps": [move for move in changed if move["confirmed"]],
        "unconfirmed": next((move for move in reversed(changed) if not move["confirmed"]), None),
        "device_moves": of_device if metric.steady else [],
    }


def _detail(newest: Measured, metric: Metric) -> str | None:
    if not (newest.generates and is_of_one_call(metric)):
        return None
    shapes = newest.conditions["chosen"].get("shapes")
    return f"one call of {show_shapes(shapes)}" if shapes else "one call"


def _described(move: Move, points: Sequence[Measured], metric: Metric) -> Json:
    step = move.step
    good, bad = points[step.last_good], points[step.point]
    changed = differing(good, bad)
    ratio = step.after / step.before if step.before > 0 else math.inf
    described = {
        "point": step.point,
        "before": step.before,
        "after": step.after,
        "ratio": ratio if math.isfinite(ratio) else None,
        "worse": metric.is_worse(step.after, step.before),
        "confirmed": move.is_confirmed,
        "last_good": good.run["run_id"],
        "first_bad": bad.run["run_id"],
        "changed": changed,
        "new_commit": good.run["commit"] != bad.run["commit"] and not (good.run["dirty"] or bad.run["dirty"]),
    }
    if changed == [] and not is_exact(metric):
        return described | {"cause": cause(good, bad, changed)}
    said = (
        "The model file, the runner and the settings are the same."
        if changed == []
        else cause(good, bad, changed)
    )
    return described | {"cause": said} | confirmation(good, bad, changed, metric, step)


def _breaks(points: Sequence[Measured], tracks: Sequence[Track], metric: Metric) -> Iterator[Json]:
    for index, (before, after) in enumerate(pairwise(tracks), 1):
        if before.group != after.group:
            reason = unlike(points[index - 1], points[index], metric) or "their conditions"
            yield {"point": index, "run": points[index].run["run_id"], "reason": reason}


def _notes(figures: Sequence[Json]) -> Iterator[str]:
    """Why some of its runs are not compared with the others."""
    first_seen: dict[str, str] = {}
    doubted: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for series in figures:
        for one in series["breaks"]:
            first_seen.setdefault(one["reason"], one["run"])
        for point in series["points"]:
            track = series["tracks"][point["track"]]
            is_shared = all(other["doubts"] == track["doubts"] for other in series["tracks"])
            if track["doubts"] and not (is_shared and track["judged"]):
                doubted[", ".join(track["doubts"]), track["judged"]].update(point["runs"])
    for reason, run in first_seen.items():
        yield f"Run {run} and the one before it differ in {reason}. Unlike runs are not compared."
    for (doubts, judged), runs in doubted.items():
        outcome = (
            "Such runs are compared only with each other" if judged else "The figures in doubt are not judged"
        )
        yield f"{plural(len(runs), 'run')} had {doubts}. {outcome}."
