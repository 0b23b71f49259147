"""Gives each case the limits of the budgets that select it, and refuses one that would check nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import DECODE_RATE, Metric, metric_named
from orchestrator.catalogue.passes import LANGUAGE_PASSES, PASSES
from orchestrator.plan.generate import Generating, plan_generation, why_no_generation
from orchestrator.plan.in_effect import Planned, has_value, needs_file, values_of
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.workload import Workload

if TYPE_CHECKING:
    from orchestrator.config.rules import Rule

Reader = Callable[[Path], CheckedModel]
Limits = dict[str, float]  # by the metric's dotted path
_SHOWN_VALUES = 6


def limits_by_method(
    workload: Workload, model: CheckedModel, methods: Mapping[str, Generating]
) -> dict[str, Limits]:
    """A limit goes to those of the selected methods that have its figure, such as a decoder's `ttft`."""
    limits: dict[str, Limits] = {method: {} for method in methods}
    planned = [Planned(model, method, generating) for method, generating in methods.items()]
    for rule in workload.rules:
        selected = [one for one in planned if _selects(rule, workload, one)]
        for name, limit in rule.limits.items() if selected else ():
            metric = metric_named(name)
            obstacles = {one.method: _obstacle(metric, workload, one) for one in selected}
            if all(obstacles.values()):
                cause, remedy = next(filter(None, obstacles.values()))
                raise rule.node.error(f"the {metric.budget} budget {cause}", remedy)
            for method in (method for method, obstacle in obstacles.items() if not obstacle):
                limits[method][metric.path] = limit
    return limits


def possible_limits(workload: Workload) -> Limits:
    """Of a model that is yet to be exported or downloaded."""
    rules = (rule for rule in workload.rules if _selects(rule, workload, None) is not False)
    return {metric_named(name).path: limit for rule in rules for name, limit in rule.limits.items()}


def check_passes(workloads: Iterable[Workload]) -> None:
    """What need not wait for an export."""
    for workload in workloads:
        passes = workload.settings.passes + LANGUAGE_PASSES * workload.default_passes
        for rule in (rule for rule in workload.rules if _selects(rule, workload, None)):
            for metric in map(metric_named, rule.limits):
                if not metric.is_measured_by(passes):
                    cause, remedy = _lacks_pass(metric)
                    raise rule.node.error(f"the {metric.budget} budget {cause}", remedy)


def idle_rules(rules: Sequence["Rule"], workloads: Sequence[Workload], read: Reader) -> list["Rule"]:
    """Those that select none of `workloads`. A model that is not at hand gets the benefit of the doubt."""
    idle = {id(rule): rule for rule in rules}
    for workload in workloads:
        for rule in (rule for rule in workload.rules if id(rule) in idle):
            methods = _methods(rule, workload, read)
            if any(_selects(rule, workload, one) is not False for one in methods):
                del idle[id(rule)]
    return list(idle.values())


def selects_nothing(rule: "Rule", workloads: Sequence[Workload], read: Reader) -> UsageError:
    reached = [workload for workload in workloads if any(rule is one for one in workload.rules)]
    if not reached:
        remedy = "Check its `model` and `device` against the suite's devices and excludes, or remove it."
        return rule.node.error("this budget selects nothing that the suite runs", remedy)
    cases = [(workload, one) for workload in reached for one in _methods(rule, workload, read)]
    found = []
    for axis in rule.axes:
        values = dict.fromkeys(str(value) for case in cases for value in values_of(*case, axis) or ())
        found.append(f"{axis} is {' or '.join(list(values)[:_SHOWN_VALUES]) or 'not set'}")
    return rule.node.error(
        f"this budget selects nothing: in the suite's cases, {', and '.join(found)}",
        "Correct it, or remove it.",
    )


def _methods(rule: "Rule", workload: Workload, read: Reader) -> Sequence[Planned | None]:
    if not (workload.exists and needs_file(workload, rule.axes)):
        return [None]
    try:
        model = read(workload.path)
        return [Planned(model, *one) for one in plan_generation(workload, model).items()]
    except UsageError:  # the run that measures it says why
        return [None]


def _selects(rule: "Rule", workload: Workload, planned: Planned | None) -> bool | None:
    """None if it takes the model's file to tell."""
    answers = {axis: has_value(workload, planned, axis, wanted) for axis, wanted in rule.axes.items()}
    if False in answers.values():
        return False
    unknown = next((axis for axis, answer in answers.items() if answer is None), None)
    if unknown and planned:
        why = "the device chooses them" if unknown == "threads" else "its file does not say"
        remedy = "Set `threads`, or select" if unknown == "threads" else "Select"
        raise rule.node.error(
            f"cannot tell whether this budget's `{unknown}` selects {workload.name}, since {why}",
            f"{remedy} by `model`.",
        )
    return None if unknown else True


def _obstacle(metric: Metric, workload: Workload, planned: Planned) -> tuple[str, str] | None:
    """Why the case will have no such figure, and what to do about it."""
    settings, generating, name = workload.settings, planned.generating, workload.name
    language, path = generating.language, metric.path
    if not metric.is_measured_by(
        [one for one in generating.passes if language or one not in LANGUAGE_PASSES]
    ):
        if language or not metric.is_measured_by(LANGUAGE_PASSES) or "timing" in metric.paths:
            return _lacks_pass(metric)
        why = why_no_generation(planned.model)
        return f"needs the generate pass, which {name} cannot run: {why}", "Give it to language models alone."
    if (metric is DECODE_RATE or "between_tokens" in path) and generating.job["generate_tokens"] < 2:
        return f"needs a second token, and {name} generates one", "Raise --generate-tokens."
    if path == "generation.kv_cache_bytes" and language and language["kv_cache_bytes"] is None:
        return f"cannot be checked, since a delegate holds the cache of {name}", "Limit peak_memory instead."
    if path.startswith("sustained.paced.") and settings.rate is None:
        return "needs a pace", "Give --rate, or remove the budget."
    event = path.removeprefix("counters.")
    if event != path and settings.counters and not _counts(settings.counters, event):
        return f"needs the event {event}, which --counters leaves out", "Add it, or remove the budget."
    if path.startswith("speech.") and not planned.model.export_record.get("audio_seconds"):
        return f"needs a speech model from `orchestrate export`, and {name} is none", "Limit latency instead."
    return None


def _counts(names: Iterable[str], event: str) -> bool:
    from orchestrator.catalogue.events import parse_event

    return parse_event(event).base in (parse_event(name).base for name in names)


def _lacks_pass(metric: Metric) -> tuple[str, str]:
    needed = min(metric.paths, key=PASSES.index)
    if metric.over_samples:
        return "needs samples to measure quality on", "Give --samples, or remove the budget."
    return f"needs the {needed} pass, which this run leaves out", "Add the pass, or remove the budget."
