"""Reads the models and suites named on the command line into workloads."""

import glob
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from device_agents.errors import UsageError
from orchestrator.config.settings import Settings
from orchestrator.plan.workload import Workload

DEMO_MODEL = Path(__file__).parent.parent / "demo" / "demo.pte"
DEFAULT_SUITE = Path("suite.yaml")
SUITE_SUFFIXES = (".yaml", ".yml")


def read_targets(
    targets: Sequence[str], overrides: Mapping[str, Any], *, dry_run: bool = False
) -> tuple[list[Workload], str | None]:
    """Returns the workloads, and the upload address if a suite names one.

    `overrides` holds the `Settings` fields that the user gave, plus `devices` and `methods`.
    """
    paths = [path for target in targets for path in _matches(target)]
    workloads: list[Workload] = []
    uploads = []
    for path in paths or [DEFAULT_SUITE if DEFAULT_SUITE.is_file() else DEMO_MODEL]:
        if path.suffix.lower() in SUITE_SUFFIXES:
            from orchestrator.config.suite import load_suite

            suite = load_suite(path)
            workloads += suite.workloads(overrides, dry_run=dry_run)
            uploads.append(suite.upload)
        else:
            workloads.append(model_workload(path, overrides))
    return _told_apart(workloads), next(filter(None, uploads), None)


def model_workload(path: Path, overrides: Mapping[str, Any]) -> Workload:
    settings = {key: value for key, value in overrides.items() if key not in ("devices", "methods")}
    return Workload(
        name=path.stem,
        path=path,
        settings=Settings(**settings),
        devices=tuple(overrides.get("devices", ("local",))),
        methods=tuple(overrides.get("methods", ())),
    )


def _matches(target: str) -> list[Path]:
    """A pattern arrives unexpanded from a CI input, or from a shell in which it matched nothing."""
    expanded = os.path.expanduser(target)
    if os.path.lexists(expanded) or not any(character in target for character in "*?["):
        return [Path(expanded)]
    if found := sorted(glob.glob(expanded, recursive=True)):
        return [Path(name) for name in found]
    raise UsageError(f"No file matches {target}", "Check the pattern, and that the export wrote a model.")


def _told_apart(workloads: Sequence[Workload]) -> list[Workload]:
    """Different files that share a name and a variant are told apart by their folders."""
    paths: dict[object, set[Path]] = defaultdict(set)
    keys = [(workload.name, tuple(workload.variant.items())) for workload in workloads]
    for key, workload in zip(keys, workloads, strict=True):
        paths[key].add(workload.path.absolute())
    distinct = []
    for key, workload in zip(keys, workloads, strict=True):
        if len(paths[key]) > 1:
            file = workload.path.absolute().relative_to(os.path.commonpath(list(paths[key])))
            workload = replace(workload, variant={**workload.variant, "file": file.as_posix()})
        distinct.append(workload)
    return distinct
