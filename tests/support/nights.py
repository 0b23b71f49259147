"""Histories made from manifests alone, synthetic or recorded."""

import json
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

from orchestrator.report.history.series import build_history


def result(metrics, model="net", build=0, doubts=(), chosen=None, found=None, **more):
    """`metrics` may be a latency, or None for a failure."""
    if not isinstance(metrics, dict):
        metrics = {"latency_ms": metrics} if metrics else {}
    return {
        "label": model,
        "model": model,
        "device": "phone",
        "status": "ok" if metrics else "failed",
        "metrics": metrics,
        "error": None if metrics else "The runner died.",
        "setup": {"model": [f"{model} {build}"], "runner": "r", "executorch": "1.6.0", "os": "Android 15"},
        "conditions": {
            "chosen": {"device": "phone", "threads": 2, **(chosen or {})},
            "found": {"model": "Pixel 8", **(found or {})},
            "doubts": list(doubts),
        },
        **more,
    }


def history_of(nights, apart=timedelta(days=1), commits=True):
    """Each night is a result or a list of them, the oldest first. Its run is called `run0`, and so on."""
    runs = [
        {
            "run_id": f"run{serial}",
            "url": f"runs/{serial}",
            "created": (datetime(2026, 1, 1, tzinfo=UTC) + serial * apart).isoformat(),
            "branch": "main",
            "provenance": {"commit": f"{serial:07d}".ljust(40, "a")} if commits else {},
            "answer": {"kind": "pass", "reasons": []},
            "results": night if isinstance(night, list) else [night],
        }
        for serial, night in enumerate(nights)
    ]
    return build_history("runs", runs[::-1], (), (), ())


def recorded_nights(count, seed, builds=lambda night: 0, slowed=lambda night: 1):
    """Real runs of two unchanged models: a stretch as recorded for the first seeds, and then a random draw.

    `slowed` multiplies the first model's latencies.
    """
    runs = json.loads((Path(__file__).parent / "recorded_nights.json").read_text())["runs"]
    in_order = seed + count <= len(runs)
    drawn = runs[seed : seed + count] if in_order else random.Random(seed).sample(runs, count)
    nights = [[result(build=builds(night), **one) for one in run] for night, run in enumerate(drawn)]
    for night, (first, _) in enumerate(nights):
        for name in ("latency_ms", "latency_p90_ms", "latency_p99_ms"):
            first["metrics"][name] *= slowed(night)
    return nights


def marks(history):
    """The steps of all series, confirmed or not."""
    found = (step for series in history["series"] for step in [*series["steps"], series["unconfirmed"]])
    return list(filter(None, found))
