"""Carries a search out. Each comparison joins the plan before it is measured, so the run can resume."""

import shlex
from dataclasses import replace

from device_agents.errors import UsageError
from device_agents.host.files import write_atomically
from orchestrator.analysis import run as analysis
from orchestrator.analysis.search import CONFIRMING, Question, Search
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Document
from orchestrator.catalogue.settings import Settings
from orchestrator.catalogue.thresholds import aimed_at
from orchestrator.catalogue.wording import change, change_range
from orchestrator.execute.display import Display
from orchestrator.execute.engine import execute, pending_units
from orchestrator.passes.paired import DEFAULT_BUDGET_SECONDS
from orchestrator.pipeline.passes import ANALYSERS, MEASURERS
from orchestrator.plan import build_command
from orchestrator.plan.builds import examined, pair_of
from orchestrator.plan.commits import build_commit
from orchestrator.plan.model import Bisection, Build, Plan, Recipe
from orchestrator.runfolder import PLAN, RunFolder, dump_json

_BUILDS = ".builds"  # hidden, so that no upload takes the models along
_PAIRS_FOR_ONE_FIGURE_A_LAUNCH = 20


def search(run: RunFolder, wait: float, display: Display) -> tuple[RunFolder, bool]:
    """Returns the run with its grown plan, and false if the user interrupted it."""
    known = analysis.document_of(replace(run.plan, bisect=None), [], [])
    assert run.plan.bisect
    builds, recipe = run.plan.bisect.builds, run.plan.bisect.recipe
    if recipe and recipe.command:
        build_command.remember(run.plan.run_id, recipe.command)
    display.say(
        f"searching {len(builds)} builds: the oldest is {builds[0].name}, and the newest {builds[-1].name}"
    )
    while True:
        if not execute(run, MEASURERS, wait, display):
            return run, False
        if pending_units(run):  # the device is at fault, and not a build
            return run, True
        _catch_up(run, known, display)
        assert run.plan.bisect
        state = Search(run.plan.bisect, run.plan.pairs, known)
        if (question := state.question()) is None:
            if not state.obstacle:
                build_command.forget(run.plan.run_id)
            return run, True
        plan = _next_plan(_on_one_device(run), run.plan.bisect, question, state.metric, run, display)
        write_atomically(run.path / PLAN, dump_json(plan.to_json()))
        run = RunFolder(run.path, plan)


def _catch_up(run: RunFolder, known: Document, display: Display) -> None:
    """Analyses the pairs that were measured since."""
    done = len(known["results"])
    rest = replace(run.plan, cases=run.plan.cases[done:], pairs=run.plan.pairs[done // 2 :], bisect=None)
    for pair, (base, new) in zip(rest.pairs, rest.units, strict=True):
        alone = RunFolder(run.path, replace(rest, cases=(base, new), pairs=(pair,)))
        document = analysis.analyse(alone, ANALYSERS, None, display.say, write=False)
        known["results"] += document["results"]
        known["comparisons"] += document["comparisons"]
        assert run.plan.bisect
        metric = Search(run.plan.bisect, (), document).metric
        for one in (one for one in document["comparisons"] if one["metric"] == metric):
            figures = f", {change(one['ratio'])} ({change_range(one['ci95'])})" if one["ratio"] else ""
            display.say(f"{new.model} against {base.model}: {one['verdict']}{figures}")


def _on_one_device(run: RunFolder) -> Plan:
    """A tag stands for any of several devices, and the search keeps to the first that it got."""
    used = next(filter(None, (run.of(case).note("device") for case in run.plan.cases)), None)
    if used is None:
        return run.plan
    pools = run.plan.devices.items()
    devices = {name: tuple(spec for spec in pool if spec.name == used["name"]) for name, pool in pools}
    return replace(run.plan, devices=devices)


def _next_plan(
    plan: Plan, bisection: Bisection, question: Question, metric: str, run: RunFolder, display: Display
) -> Plan:
    """With the question's pair added, or else with more known of one of its builds."""

    def knowing(place: int, build: Build) -> Plan:
        builds = (*bisection.builds[:place], build, *bisection.builds[place + 1 :])
        return replace(plan, bisect=replace(bisection, builds=builds))

    for place in (question.base, question.new):
        build = bisection.builds[place]
        if build.identity is None:
            assert bisection.recipe and build.commit
            recipe = _with_command(bisection.recipe, run)
            display.say(f"building {build.name}")
            try:
                path = build_commit(recipe, build.commit, run.path.absolute() / _BUILDS / build.name)
                build = examined(replace(build, path=str(path)), bisection)
            except UsageError as problem:
                build = replace(build, skipped=str(problem))
            if build.skipped:
                display.say(f"skipping {build.name}: {build.skipped}")
            return knowing(place, build)
    step = f"{CONFIRMING} " * question.confirming + str(len(plan.pairs) + 1)
    settings = _settings(bisection, question, metric)
    try:
        return pair_of(plan, bisection, (question.base, question.new), settings, step)
    except UsageError as problem:
        return knowing(question.new, replace(bisection.builds[question.new], skipped=str(problem)))


def _with_command(recipe: Recipe, run: RunFolder) -> Recipe:
    if recipe.command != "":
        return recipe
    if command := build_command.recall(run.plan.run_id):
        return replace(recipe, command=command)
    raise UsageError(
        "The run folder does not hold the build command, which may have secrets in it",
        f"Give it again: orchestrate bisect --resume {shlex.quote(str(run.path))} --build 'COMMAND'",
    )


def _settings(bisection: Bisection, question: Question, name: str) -> Settings:
    settings, longer, metric = bisection.settings, 2**question.attempt, metric_named(name)
    # Sampling stops on the time of an inference, which says nothing of how well another figure is known.
    once = bool(metric.judging and metric.judging.runner_key)
    launches = settings.launches or (_PAIRS_FOR_ONE_FIGURE_A_LAUNCH if once else None)
    budget = (settings.time_budget or DEFAULT_BUDGET_SECONDS) * longer if question.attempt else None
    needed = [
        one for one in metric.paths if one in settings.passes and not PASSES_BY_NAME[one].paired and not once
    ]
    paired = [one for one in settings.passes if PASSES_BY_NAME[one].paired]
    return replace(
        settings,
        passes=settings.passes if question.confirming else (*paired, *needed),
        threshold=aimed_at(settings.threshold, metric, question.threshold),
        launches=launches and launches * longer,
        time_budget=budget or settings.time_budget,
    )
