"""Plans `ab SUITE --base FOLDER`: each case against the same case of the suite in another checkout."""

import filecmp
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from device_agents.errors import UsageError
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.passes import PASSES, PASSES_BY_NAME
from orchestrator.catalogue.settings import SETTINGS, SWEPT
from orchestrator.catalogue.wording import label_of
from orchestrator.export.cache import sources_of
from orchestrator.export.request import ExportRequest
from orchestrator.plan.build import Expander
from orchestrator.plan.counterparts import counterparts
from orchestrator.plan.model import Case, Pair, Plan
from orchestrator.plan.request import Request, at_hand, supplied
from orchestrator.plan.targets import read_targets
from orchestrator.plan.workload import Workload
from orchestrator.tensors.attach import DECODER_REFERENCE, REFERENCE

# Each side keeps these, as part of the change under test. The new suite says how both are measured.
_BY_SIDE = [name for name, setting in SETTINGS.items() if setting.by_side]
_OWN = [*_BY_SIDE, "context_length", "inputs"]
_SHOWN_IN_FILES = ("calibration",)
_NAMED = 3


def plan_against(
    request: Request, folder: Path, base_overrides: Mapping[str, Any], command: Sequence[str]
) -> Plan:
    """The suite's own `upload` is left out, since that is where its nightly history lies."""
    roots, suites = zip(*(_suite_in(folder, Path(target)) for target in request.targets), strict=True)
    bases = read_targets(list(map(str, suites)), base_overrides, request.inventory).workloads
    found = counterparts(bases, request.asked.workloads)
    changes = {"added": list(map(_named, found.added)), "removed": list(map(_named, found.removed))}
    _check_paired(changes, bool(found.pairs), folder)

    ready = request.ready()
    news = at_hand([new for _, new in found.pairs], ready)
    bases = supplied([base for base, _ in found.pairs], request.inventory, force=request.force)
    for base in bases:
        _check_own_sources(base, roots[0], folder)
    planner = _Planner(Expander(request.inventory), list(changes["removed"]))
    for base, new in zip(bases, news, strict=True):
        planner.add_sides(base, new)
    for new in at_hand(found.added, ready):
        planner.add_alone(new)
    _check_paired(planner.record, bool(planner.pairs or planner.record["unchanged"]), folder)
    return replace(planner.expander.plan(command, request.delivery, planner.pairs), base_suite=planner.record)


class _Planner:
    def __init__(self, expander: Expander, removed: list[str]) -> None:
        self.expander = expander
        self.pairs: list[Pair] = []
        self.record: dict[str, list[str]] = {"unchanged": [], "added": [], "removed": removed, "renamed": []}

    def add_alone(self, new: Workload) -> None:
        self.record["added"] += [f"{case.label} on {case.device}" for case in self.expander.add(new)]

    def add_sides(self, base: Workload, new: Workload) -> None:
        before, after = (self.expander.methods_of(side) for side in (base, new))
        self.record["removed"] += [_named(base, method) for method in before if method not in after]
        if base.name != new.name and (renamed := f"{base.name} -> {new.name}") not in self.record["renamed"]:
            self.record["renamed"].append(renamed)
        alone = {case.method: case for case in self.expander.cases_of(new)}
        for case in (case for method, case in alone.items() if method not in before):
            self.record["added"].append(f"{case.label} on {case.device}")
            self.expander.keep(case)
        if not (shared := tuple(method for method in after if method in before)):
            return
        for sides in self.expander.sides_of(*_comparable(base, new, shared)):
            if not _is_same(*sides):
                self.pairs.append(self.expander.keep_pair(*sides))
            elif same := alone.get(sides[1].method):
                self.record["unchanged"].append(f"{same.label} on {same.device}")
                self._add_checks(new, same)

    def _add_checks(self, workload: Workload, case: Case) -> None:
        """Runs only the passes that its budgets and tolerances read."""
        settings = case.settings
        if case.attachments.keys().isdisjoint((REFERENCE, DECODER_REFERENCE)):
            settings = replace(settings, atol=None, rtol=None, min_sqnr=None)  # they were for the two sides
        is_checked = settings.gives_tolerance
        if not (case.budgets or is_checked):
            return
        read = (metric_named(path).paths for path in case.budgets)
        needed = {next((name for name in paths if name in settings.passes), None) for paths in read}
        passes = tuple(name for name in settings.passes if is_checked or name in needed) or ("timing",)
        reduced = replace(
            workload,
            settings=replace(settings, passes=passes),
            methods=(case.method,),
            rules=(),
            default_passes=False,
        )
        for one in self.expander.cases_of(reduced):
            self.expander.keep(replace(one, budgets=case.budgets))


def _comparable(base: Workload, new: Workload, methods: tuple[str, ...]) -> tuple[Workload, Workload]:
    """Both are measured alike, with a pass in which they take turns, and labelled by what differs."""
    passes = new.settings.passes
    if not any(PASSES_BY_NAME[name].paired for name in passes):
        passes = tuple(name for name in PASSES if name in ("timing", *passes))
    new = replace(new, settings=replace(new.settings, passes=passes), methods=methods)
    shared = set(SWEPT).difference(_OWN)
    base = replace(
        base,
        settings=replace(new.settings, **{name: getattr(base.settings, name) for name in _OWN}),
        methods=methods,
        variant={axis: value for axis, value in base.variant.items() if axis not in shared}
        | {axis: value for axis, value in new.variant.items() if axis in shared},
        spare_tokens=new.spare_tokens,
        default_passes=new.default_passes,
    )
    unlike = _unlike_settings(base, new)
    base, new = (
        replace(
            side,
            variant={name: str(getattr(side.settings, name) or "default") for name in unlike}
            | {**side.variant},
        )
        for side in (base, new)
    )
    return base, new


def _unlike_settings(base: Workload | Case, new: Workload | Case) -> list[str]:
    names = (name for name in _BY_SIDE if name not in _SHOWN_IN_FILES)
    return [name for name in names if getattr(base.settings, name) != getattr(new.settings, name)]


def _is_same(base: Case, new: Case) -> bool:
    before, after = ({role: file.sha256 for role, file in side.files.items()} for side in (base, new))
    return before == after and base.job == new.job and not _unlike_settings(base, new)


def _suite_in(folder: Path, suite: Path) -> tuple[Path, Path]:
    """The folder that `folder` stands for, and the suite in `folder` whose path ends most like this one's."""
    if not suite.is_file():
        raise UsageError(f"{suite} does not exist", "Name the suite of the new side.")
    whole = Path(os.path.abspath(suite))
    for root in reversed(whole.parents):
        if (found := folder / whole.relative_to(root)).is_file():
            if found.resolve() == whole.resolve():
                raise UsageError(f"--base {folder} holds this very suite", "Name another checkout.")
            return root, found
    raise UsageError(
        f"The base, {folder}, has no {suite if not suite.is_absolute() else suite.name}",
        "Name a checkout that has the suite. Run a suite that is new without a base.",
    )


def _check_paired(changes: Mapping[str, list[str]], any_paired: bool, folder: Path) -> None:
    """A case that went while another came may be one model, which would otherwise go unchecked."""
    if not any_paired or (changes["added"] and changes["removed"]):
        gone, come = (
            "; ".join(names[:_NAMED]) + f"; and {len(names) - _NAMED} more" * (len(names) > _NAMED)
            or "nothing"
            for names in (changes["removed"], changes["added"])
        )
        raise UsageError(
            f"Cannot tell which case stands for which: only the base, {folder}, has {gone}, "
            f"and only the new suite has {come}",
            "Give a renamed model its old `name`, or add and remove cases in separate changes.",
        )


def _check_own_sources(base: Workload, root: Path, folder: Path) -> None:
    """An installed package may lead the base's export to the new code, which would then pass as unchanged."""
    request = base.supply and base.supply.identity
    if not isinstance(request, ExportRequest):
        return
    read = sources_of(base.path, Path(request.source.folder))
    for path in (path for path in read if "site-packages" not in path.parts):
        if path.is_relative_to(root) and not path.resolve().is_relative_to(folder.resolve()):
            own = folder / path.relative_to(root)
            if own.is_file() and not filecmp.cmp(path, own, shallow=False):
                raise UsageError(
                    f"The base's export of {base.name} read {path}, and not its own {own}",
                    "Let the export find its code and data by paths from its own file, "
                    "not through PYTHONPATH or an editable install.",
                )


def _named(workload: Workload, method: str = "forward") -> str:
    return f"{label_of(workload.name, method, workload.variant)} on {workload.devices[0]}"
