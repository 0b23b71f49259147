"""Plans a search among builds, and each of its comparisons."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from device_agents.build import check_request
from device_agents.errors import UsageError
from orchestrator.catalogue.settings import Settings
from orchestrator.plan import devices, provenance
from orchestrator.plan.build import Expander, check_launches, new_run_id
from orchestrator.plan.model import Bisection, Build, Delivery, Plan
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.workload import Workload

_FEW = 4  # so few names of other kinds, such as hashes, may be in alphabetical order by chance


def in_order(names: Sequence[str]) -> list[str]:
    """Numbered builds in the order of a pattern, where `build10` precedes `build9`, go by their numbers."""
    is_numbered = len({re.sub(r"[0-9]+", "0", name) for name in names}) == 1 or len(names) > _FEW
    # Most locales sort without regard to punctuation and case.
    collated = sorted(names, key=lambda name: re.sub(r"[\W_]", "", name.casefold()))
    return by_number(names) if is_numbered and list(names) in (sorted(names), collated) else list(names)


def by_number(names: Iterable[str]) -> list[str]:
    def parts(name: str) -> list[str | int]:
        pieces = re.split(r"([0-9]{1,30})", name.removesuffix(".pte"))
        return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]

    return sorted(names, key=parts)


def builds_of(paths: Sequence[Path]) -> tuple[Build, ...]:
    """Each is named by its stem, or by its path where the stems are not all different."""
    if absent := [path for path in paths if not path.is_file()]:
        raise UsageError(f"{absent[0]} is not a file", "Name each build's .pte, the oldest first.")
    whole = [Path(os.path.abspath(path)) for path in paths]
    if len(set(whole)) < len(whole):
        twice = next(path for place, path in enumerate(whole) if path in whole[:place])
        raise UsageError(f"{twice} is listed twice", "List each build once, the oldest first.")
    names = [path.stem for path in whole]
    if len(set(names)) < len(names):
        names = [os.path.relpath(path, os.path.commonpath(whole)).removesuffix(".pte") for path in whole]
    return tuple(Build(name, str(path)) for name, path in zip(names, whole, strict=True))


def plan_search(
    bisection: Bisection, inventory: devices.Inventory, command: Sequence[str], delivery: Delivery
) -> Plan:
    check_request(bisection.settings.executorch, bisection.settings.runner)
    check_launches(bisection.settings)
    pool = devices.resolve(bisection.device, inventory)
    if any(spec.scheme == "devicefarm" for spec in pool):
        raise UsageError(
            "bisect needs one device throughout, and Device Farm lends another each time",
            "Name a device of your own.",
        )
    builds = tuple(examined(build, bisection) if build.path else build for build in bisection.builds)
    if sum(not build.skipped for build in builds) < 2:
        causes = [build.skipped for build in builds if build.skipped]
        raise UsageError(
            "; ".join(["bisect needs two builds that can run", *causes[:1]]), "Name more builds."
        )
    for end, build in (("oldest", builds[0]), ("newest", builds[-1])):
        if build.skipped:
            raise UsageError(
                f"The {end} build, {build.name}, cannot run: {build.skipped}", "Mend it, or leave it out."
            )
    run_id, created = new_run_id()
    return Plan(
        run_id,
        created,
        tuple(command),
        cases=(),
        devices={bisection.device: pool},
        provenance=provenance.collect(),
        delivery=delivery,
        bisect=replace(bisection, builds=builds),
    )


def examined(build: Build, bisection: Bisection) -> Build:
    """With its identity, or with why it cannot run."""
    try:
        model = CheckedModel.read(Path(str(build.path)))
        methods = model.select(bisection.methods)
        if len(methods) > 1 and not model.language:
            raise UsageError(f"{build.path} has several methods to run", "Choose one with --method.")
        model.check_runs(methods[0], bisection.settings)
    except UsageError as problem:
        return replace(build, skipped=str(problem))
    return replace(build, identity=" ".join(file.sha256 for file in model.files.values()))


def pair_of(plan: Plan, bisection: Bisection, places: tuple[int, int], settings: Settings, step: str) -> Plan:
    """The plan, with two of the builds as one more pair."""
    base, new = (
        Workload(
            build.name,
            Path(str(build.path)),
            settings,
            (bisection.device,),
            bisection.methods,
            {"step": step},
            default_passes=bisection.default_passes,
        )
        for build in map(bisection.builds.__getitem__, places)
    )
    expander = Expander({})
    pair = expander.add_pair(base, new)[0]
    cases = (expander.cases[pair.base], expander.cases[pair.new])
    return replace(plan, cases=(*plan.cases, *cases), pairs=(*plan.pairs, pair))
