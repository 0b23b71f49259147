"""The command that measures both ends of a step again, side by side, in a way that can show it."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from device_agents.contract import Json
from orchestrator.catalogue.metrics import Metric
from orchestrator.catalogue.settings import APP_SETTINGS
from orchestrator.catalogue.shapes import show_shapes
from orchestrator.catalogue.thresholds import threshold_of
from orchestrator.report.history.levels import Step
from orchestrator.report.history.tracks import Measured, is_exact

BUILD_COMMAND = "COMMAND THAT WRITES THE .pte"
_SIDED = ("threads", *APP_SETTINGS, "executorch", "shapes")  # `ab` takes each for one side alone
_SHARED = ("threads", "cpus", *APP_SETTINGS, "duration", "rate")
_OF_GENERATING = ("prompt_tokens", "depth")


def confirmation(
    good: Measured, bad: Measured, changed: Sequence[str] | None, metric: Metric, step: Step
) -> Json:
    """`command`, and `confirm`, the words that lead to it or say why there is none."""
    if is_exact(metric):
        return {"command": None, "confirm": "The figure is exact, so it needs no confirming."}
    changed = (
        ["model"] if changed is None else [name for name in changed if not _follows(name, changed, good, bad)]
    )
    if not {"model", "runner", *_SIDED}.intersection(changed):
        return {
            "command": None,
            "confirm": "`ab` cannot set that for one side alone, so later runs must confirm it.",
        }
    worse = metric.is_worse(step.after, step.before)
    shared = list(_shared_flags(bad, changed, metric))
    only_model = not {"runner", *_SIDED}.intersection(changed)
    if metric.judging and metric.judging.paired:
        commits = [None if one.run["dirty"] else one.run["commit"] for one in (good, bad)]
        is_gone = not all(map(_file_of, (good, bad)))
        if only_model and is_gone and worse and all(commits) and commits[0] != commits[1]:
            span = "..".join(str(commit)[:12] for commit in commits)
            command = ["bisect", "--git", span, "--build", BUILD_COMMAND, "--metric", metric.budget]
        else:
            command = ["ab", *_sides(good, bad, changed)]
        # Half of the step, so that its interval can clear the threshold.
        half = abs(step.after / step.before - 1) / 2
        share = min(half, threshold_of(None, metric).share_of(step.before))
        command += [*shared, "--threshold", f"{metric.budget}={min(share, 0.5) * 100:.2g}%"]
        lead = "To confirm it:"
    else:
        # No verdict covers this figure, but a budget between its two levels tells them apart.
        limit = metric.unit.show((step.before + step.after) / 2)
        if only_model:
            command = _models(good, bad, changed)
            lead = f"It is confirmed if only the {'second' if worse else 'first'} file breaks this budget:"
        else:
            command = ["ab", *_sides(*((good, bad) if worse else (bad, good)), changed)]
            lead = "It is confirmed if the new side breaks this budget, and the base's figure is within it:"
        command += [*shared, "--budget", f"{metric.budget}={limit}"]
    return {"command": shlex.join(["orchestrate", *command]), "confirm": lead}


def _follows(name: str, changed: Sequence[str], *ends: Measured) -> bool:
    """Whether it changed by itself, with the model file."""
    if name == "shapes":
        return "model" in changed and not any(one.result.get("shape") for one in ends)
    return name in APP_SETTINGS and not all(one.conditions["chosen"][name] for one in ends)


def _models(base: Measured, new: Measured, changed: Sequence[str]) -> list[str]:
    if "model" not in changed:
        return [_file_of(new) or _file_of(base) or f"{new.result['model']}.pte"]
    return [_file_of(one) or f"MODEL_OF_{one.run['run_id']}.pte" for one in (base, new)]


def _sides(base: Measured, new: Measured, changed: Sequence[str]) -> list[str]:
    command = _models(base, new, changed)
    for side, one in (("base", base), ("new", new)):
        for name in _SIDED:
            if name in changed and (value := one.conditions["chosen"][name]):
                command += _flag(f"{side}_{name}", value)
        if "runner" in changed and "executorch" not in changed:
            command += [f"--{side}-runner", f"BUNDLE_OF_{one.run['run_id']}"]
    return command


def _shared_flags(one: Measured, changed: Sequence[str], metric: Metric) -> Iterator[str]:
    chosen = one.conditions["chosen"]
    yield from ("--device", one.result["device"])
    if (method := one.result.get("method")) not in (None, "forward"):
        yield from ("--method", method)
    passes = [name for name in metric.paths if name != "generate" or one.generates]
    yield from ("--passes", ",".join(passes or metric.paths))
    for name in (*_SHARED, *(_OF_GENERATING if "generate" in passes else ())):
        is_default = one.conditions["found"].get(f"default_{name}")
        if chosen.get(name) and not is_default and not (name in changed and name in _SIDED):
            yield from _flag(name, chosen[name])
    if one.result.get("shape") and "shapes" not in changed:
        yield from ("--shape", one.result["shape"])


def _flag(name: str, value: object) -> list[str]:
    if isinstance(value, list) and name.endswith("shapes"):
        name, value = name.removesuffix("s"), show_shapes(value)
    elif isinstance(value, list):
        value = ",".join(map(str, value))
    return [f"--{name.replace('_', '-')}", str(value)]


def _file_of(one: Measured) -> str | None:
    """Its path, if that still holds what was measured. A nightly often writes over last night's file."""
    path: str | None = one.result.get("model_file")
    digests = (one.result.get("setup") or {}).get("model", ())
    return path if isinstance(path, str) and os.path.isfile(path) and _digest(path) in digests else None


@cache
def _digest(path: str) -> str | None:
    with suppress(OSError), open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return None
