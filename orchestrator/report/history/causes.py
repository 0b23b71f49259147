"""What changed between the two runs of a step, and the command that would confirm it."""

import os
import shlex
from typing import NamedTuple

from device_agents.contract import Json
from orchestrator.catalogue.metrics import LATENCY, Metric

BUILD_COMMAND = "COMMAND THAT WRITES THE .pte"
_PARTS = {"model": "the model file", "runner": "the runner", "os": "the device's OS"}


class Measured(NamedTuple):
    run: Json  # as the history lists it
    result: Json  # as its manifest has it


def differing(good: Measured, bad: Measured) -> list[str] | None:
    """Of `model`, `runner` and `os`. None where a run does not say."""
    before, after = (one.result.get("setup") for one in (good, bad))
    if not (before and after):
        return None
    return [part for part in _PARTS if before[part] != after[part]]


def explain(good: Measured, bad: Measured, metric: Metric, worse: bool) -> Json:
    changed = differing(good, bad)
    return {
        "last_good": good.run["run_id"],
        "first_bad": bad.run["run_id"],
        "changed": changed,
        "new_commit": good.run["commit"] != bad.run["commit"] and not (good.run["dirty"] or bad.run["dirty"]),
        "cause": _cause(good, bad, changed),
        "command": shlex.join(["orchestrate", *_command(good, bad, changed or [], metric, worse)]),
    }


def _cause(good: Measured, bad: Measured, changed: list[str] | None) -> str:
    if changed is None:
        text = "The runs do not say whether the model file, the runner or the device's OS changed."
    elif not changed:
        text = "The model file, the runner and the device's OS are the same, so suspect the device."
    else:
        systems = " to ".join(str(one.result["setup"]["os"]) for one in (good, bad))
        named = [_PARTS[part] + (f" ({systems})" if part == "os" else "") for part in changed]
        text = f"What changed: {', '.join(named)}."
    if good.run["dirty"] or bad.run["dirty"]:
        text += " A run had uncommitted changes, so no commit is to blame yet."
    return text


def _command(good: Measured, bad: Measured, changed: list[str], metric: Metric, worse: bool) -> list[str]:
    device = ["--device", bad.result["device"]]
    setups = [one.result.get("setup") or {} for one in (good, bad)]
    files = [one.result.get("model_file") for one in (good, bad)]
    commits = [None if one.run["dirty"] else one.run["commit"] for one in (good, bad)]
    can_pair = bool(metric.judging and metric.judging.paired)
    if can_pair and "model" in changed and files[0] != files[1] and all(map(_is_there, files)):
        return ["ab", *map(str, files), *device]
    if can_pair and ("model" in changed or not all(setups)):
        if worse and all(commits) and commits[0] != commits[1]:
            span = "..".join(str(commit)[:12] for commit in commits)
            other = [] if metric is LATENCY else ["--metric", metric.budget]
            return ["bisect", "--git", span, "--build", BUILD_COMMAND, *device, *other]
        return ["ab", "GOOD.pte", "BAD.pte", *device]
    if can_pair and "runner" in changed:
        versions = [setup["executorch"] for setup in setups]
        model = str(files[1]) if _is_there(files[1]) else f"{bad.result['model']}.pte"
        if versions[0] == versions[1]:
            return ["ab", model, "--base-runner", "GOOD_BUNDLE", "--new-runner", "BAD_BUNDLE", *device]
        return ["ab", model, "--base-executorch", versions[0], "--new-executorch", versions[1], *device]
    return ["compare", good.run["url"], bad.run["url"]]


def _is_there(path: str | None) -> bool:
    return path is not None and os.path.isfile(path)
