"""Reads the models and suites named on the command line into workloads."""

import glob
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from device_agents.errors import UsageError
from orchestrator.catalogue.settings import SETTINGS, Settings
from orchestrator.demo import DEMO_MODEL
from orchestrator.export.request import ExportRequest, Source, is_spec
from orchestrator.plan.devices import Inventory, expand
from orchestrator.plan.sweeps import (
    check_count,
    combinations,
    count,
    of_ready_model,
    variant_of,
    with_like_lengths,
)
from orchestrator.plan.workload import Workload
from orchestrator.storage.hub import HubFile, is_hub_file

if TYPE_CHECKING:
    from orchestrator.config.suite import Suite

DEFAULT_SUITES = (Path("suite.yaml"), Path("suite.yml"))
SUITE_SUFFIXES = (".yaml", ".yml")
_EXPORT_FLAGS = {
    "backends": "--backend",
    "precisions": "--precision",
    "context_length": "--context-length",
    "calibration": "--calibration",
    "keep": "--keep",
    "soc": "--soc",
    "force": "--force",
}


@dataclass
class Targets:
    workloads: list[Workload] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what a suite says to no effect
    suites: list["Suite"] = field(default_factory=list)


def read_targets(targets: Sequence[str], overrides: Mapping[str, Any], inventory: Inventory) -> Targets:
    """Exports and downloads nothing.

    `overrides` holds the `Settings` fields that the user gave, plus `devices`, `methods`, `backends`,
    `precisions` and `budgets`.
    """
    paths = [
        path for target in targets for path in ([target] if _is_spec(target) else matching_paths(target))
    ]
    found = Targets()
    if models := [path for path in paths if isinstance(path, str) or not is_suite(path)]:
        devices = len(expand(overrides.get("devices", ("local",)), inventory))
        check_count(sum(count(overrides, isinstance(model, str), devices) for model in models))
    for path in paths or [next(filter(Path.is_file, DEFAULT_SUITES), DEMO_MODEL)]:
        if isinstance(path, str):
            found.workloads += target_workloads(path, overrides)
        elif is_suite(path):
            from orchestrator.config.suite import load_suite
            from orchestrator.plan.matrix import idle_keys, suite_workloads

            suite = load_suite(path)
            found.suites.append(suite)
            found.workloads += suite_workloads(suite, overrides, inventory)
            found.notes += idle_keys(suite, overrides, inventory)
        else:
            found.workloads += model_workloads(path, overrides)
    found.notes += idle_export_flags(found.workloads, overrides)
    return replace(found, workloads=_told_apart(found.workloads))


def default_suite() -> Path:
    return next(filter(Path.is_file, DEFAULT_SUITES), DEFAULT_SUITES[0])


def is_suite(path: Path) -> bool:
    return path.suffix.lower() in SUITE_SUFFIXES


def target_workloads(target: str, overrides: Mapping[str, Any]) -> list[Workload]:
    """Of a model's file, here or on the Hub, or of a spec to export."""
    if not _is_spec(target):
        return model_workloads(model_path(target), overrides)
    if is_hub_file(target):
        from orchestrator.plan.hub_models import from_hub

        file = HubFile.parse(target)
        return [from_hub(file, like) for like in model_workloads(Path(file.name), overrides)]
    from orchestrator.plan.exports import each_export
    from orchestrator.plan.shared_lengths import with_shared_lengths

    check_count(count(overrides, exported=True, devices=1))
    source = Source.parse(target, Path.cwd())
    swept = _swept(Path(source.name), overrides)
    exports = (
        [
            replace(one, rules=like.rules, spare_tokens=like.spare_tokens)
            for one in each_export(source, like, overrides)
        ]
        for like in swept
    )
    return with_shared_lengths([one for same_export in zip(*exports, strict=True) for one in same_export])


def idle_export_flags(workloads: Sequence[Workload], overrides: Mapping[str, Any]) -> list[str]:
    supplied = (one.supply.identity for one in workloads if one.supply)
    if requests := [one for one in supplied if isinstance(one, ExportRequest)]:
        return [
            f"--{key} has no effect, since no export is {suited}"
            for key, suited in (("keep", "quantized"), ("soc", "for qnn"))
            if any(getattr(one.settings, key) for one in workloads)
            and not any(getattr(one, key) for one in requests)
        ]
    return [
        f"{flag} has no effect, since no model is exported"
        for key, flag in _EXPORT_FLAGS.items()
        if key in overrides
    ]


def _is_spec(target: str) -> bool:
    """A file may have a colon in its name."""
    is_other_file = os.path.lexists(target) and not target.casefold().endswith((".pt2", ".py"))
    return "://" not in target and (is_spec(target) or is_hub_file(target)) and not is_other_file


def model_workloads(path: Path, overrides: Mapping[str, Any]) -> list[Workload]:
    return _swept(path, of_ready_model(overrides))


def _swept(path: Path, overrides: Mapping[str, Any]) -> list[Workload]:
    """One for each combination of the settings that were given several values."""
    settings = {key: value for key, value in overrides.items() if key in SETTINGS}
    check_count(count(settings, exported=False, devices=1))
    sweep = [
        Workload(
            name=path.stem,
            path=path,
            settings=Settings(**settings | chosen),
            devices=tuple(overrides.get("devices", ("local",))),
            methods=tuple(overrides.get("methods", ())),
            variant=variant_of(chosen, settings),
            rules=tuple(overrides.get("budgets", ())),
            default_passes="passes" not in settings,
        )
        for chosen in combinations(settings)
    ]
    return with_like_lengths(sweep)


def model_path(target: str) -> Path:
    if "://" in target and not os.path.lexists(target):
        raise UsageError(
            f"{target} is an address, not a file", "Download it, or list it in a suite under `url`."
        )
    return Path(os.path.expanduser(target))


def matching_paths(target: str) -> list[Path]:
    """A pattern arrives unexpanded from a CI input, or from a shell in which it matched nothing."""
    expanded = str(model_path(target)) if "://" in target else os.path.expanduser(target)
    if os.path.lexists(expanded) or not any(character in target for character in "*?["):
        return [Path(expanded)]
    if found := sorted(glob.glob(expanded, recursive=True)):
        return [Path(name) for name in found]
    raise UsageError(f"No file matches {target}", "Check the pattern, and that the export wrote a model.")


def _told_apart(workloads: Sequence[Workload]) -> list[Workload]:
    """Different models that share a name and a variant are told apart by where they come from."""
    sources: dict[object, set[str]] = defaultdict(set)
    keys = [(workload.name, tuple(workload.variant.items())) for workload in workloads]
    for key, workload in zip(keys, workloads, strict=True):
        sources[key].add(workload.source)
    shared = {key: _common_folder(namesakes) for key, namesakes in sources.items() if len(namesakes) > 1}
    return [
        replace(workload, variant={**workload.variant, "file": workload.source.removeprefix(shared[key])})
        if key in shared
        else workload
        for key, workload in zip(keys, workloads, strict=True)
    ]


def _common_folder(sources: set[str]) -> str:
    """Of the local files: a result should not depend on the checkout's place."""
    files = [os.path.dirname(source) for source in sources if source.startswith("/")]
    return os.path.commonpath(files).rstrip("/") + "/" if files else ""
