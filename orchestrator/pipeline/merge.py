"""Joins run folders into a new one. Work that never arrived becomes a failed result."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from device_agents.errors import UsageError
from orchestrator.catalogue.settings import Settings
from orchestrator.pipeline.run import check_delivery
from orchestrator.plan import provenance
from orchestrator.plan.build import case_id, new_run_id
from orchestrator.plan.model import Case, Delivery, Pair, Plan
from orchestrator.runfolder import RunFolder, sole_writer
from orchestrator.runfolder.farm_rounds import FARM

UNKNOWN_MODEL = "(unknown)"


def merge(
    runs: Sequence[RunFolder], absent: Sequence[str], out: Path, command: Sequence[str], delivery: Delivery
) -> RunFolder:
    """`absent` names the runs that were asked for and are not there."""
    runs = list({run.plan.run_id: run for run in runs}.values())
    sources: dict[str, Path] = {}
    cases: list[Case] = []
    pairs: list[Pair] = []
    arrived = {case.device for run in runs for case in run.plan.cases if case.files}
    for run in runs:
        # A case without files is an earlier merge's mark for missing work, which may have come since.
        kept = [case for case in run.plan.cases if case.files or case.device not in arrived]
        # Two hosts may each have a device of one name, such as `local`.
        clash = any(case.id in sources for case in kept)
        renamed = {case.id: _from_run(case, run) if clash else case for case in kept}
        sources |= {renamed[case.id].id: run.of(case).raw for case in kept}
        cases += renamed.values()
        pairs += [Pair(renamed[pair.base].id, renamed[pair.new].id) for pair in run.plan.pairs]
    missing = _missing(runs, absent)
    run_id, created = new_run_id()
    origin = runs[0].plan.provenance if runs else provenance.collect()
    plan = Plan(
        run_id=run_id,
        created=created,
        command=tuple(command),
        cases=(*cases, *missing),
        devices={},
        pairs=tuple(pairs),
        provenance={**origin, "merged_from": [run.plan.run_id for run in runs]},
    )
    check_delivery(replace(plan, delivery=delivery))
    with sole_writer(out):
        merged = RunFolder.create(out, plan)
    for case in cases:
        _copy(sources[case.id], merged.of(case).raw)
    for run in runs:
        _copy(run.path / FARM, out / FARM)
    for case in missing:
        merged.of(case).add_fault(
            f"missing: no run arrived for {case.device}. See that job's log, and run it again."
        )
    return merged


def _from_run(case: Case, run: RunFolder) -> Case:
    variant = {**case.variant, "run": run.plan.run_id}
    return replace(case, id=case_id(case.model, case.method, case.device, variant), variant=variant)


def _missing(runs: Sequence[RunFolder], absent: Sequence[str]) -> list[Case]:
    shards = [run.plan.shard for run in runs if run.plan.shard]
    counts = {shard["count"] for shard in shards}
    if len(counts) > 1:
        raise UsageError(
            "These runs are shards of different matrices", "Merge the shards of one workflow run."
        )
    arrived = {case.device for run in runs for case in run.plan.cases}
    expected = [
        (work["model"], work["device"], work["variant"])
        for shard in shards
        for work in shard["elsewhere"]
        if work["device"] not in arrived
    ]
    if not expected:
        indexes = {shard["index"] for shard in shards}
        # An earlier merge has already accounted for each of its shards.
        counts = counts if all(run.plan.devices for run in runs) else set()
        lost = [f"shard {i}/{count}" for count in counts for i in range(1, count + 1) if i not in indexes]
        expected = [(UNKNOWN_MODEL, name, {}) for name in lost or absent]
    cases = (
        Case(case_id(model, "forward", device, variant), model, "forward", device, Settings(), {}, variant)
        for model, device, variant in expected
    )
    return list({case.id: case for case in cases}.values())


def _copy(source: Path, target: Path) -> None:
    def skipped(folder: str, names: list[str]) -> list[str]:
        # A link could pull any file of this host into the upload.
        return [name for name in names if name.startswith(".") or Path(folder, name).is_symlink()]

    if source.is_dir():
        shutil.copytree(source, target, ignore=skipped, dirs_exist_ok=True)
