"""Joins run folders into a new one. Work that never arrived becomes a failed result."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from device_agents.errors import UsageError
from device_agents.host.files import write_atomically
from orchestrator.analysis.run import document_of
from orchestrator.catalogue.result import Comparison, Result
from orchestrator.catalogue.settings import Settings
from orchestrator.pipeline.run import check_delivery
from orchestrator.plan import provenance
from orchestrator.plan.build import case_id, new_run_id
from orchestrator.plan.model import Case, Delivery, Pair, Plan
from orchestrator.runfolder import RESULT, CaseFolder, RunFolder, dump_json, sole_writer
from orchestrator.runfolder.document import stored_document
from orchestrator.runfolder.farm_rounds import FARM

UNKNOWN_MODEL = "(unknown)"


@dataclass
class _Stored:
    results: list[Result] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)


def merge(
    runs: Sequence[RunFolder], absent: Sequence[str], out: Path, command: Sequence[str], delivery: Delivery
) -> RunFolder:
    """`absent` names the runs that were asked for and are not there."""
    runs = list({run.plan.run_id: run for run in runs}.values())
    sources: dict[str, CaseFolder] = {}
    cases: list[Case] = []
    pairs: list[Pair] = []
    stored = _Stored()
    arrived = {case.device for run in runs for case in run.plan.cases if case.files}
    for run in runs:
        # A case without files is an earlier merge's mark for missing work, which may have come since.
        kept = [case for case in run.plan.cases if case.files or case.device not in arrived]
        # Two hosts may each have a device of one name, such as `local`.
        clash = any(case.id in sources for case in kept)
        renamed = {case.id: _from_run(case, run) if clash else case for case in kept}
        sources |= {renamed[case.id].id: run.of(case) for case in kept}
        _carry(run, renamed, stored)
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
        base_suite=_base_suite(runs),
    )
    check_delivery(replace(plan, delivery=delivery))
    with sole_writer(out):
        merged = RunFolder.create(out, plan)
    for case in cases:
        _copy(sources[case.id].path, merged.of(case).path)
    for run in runs:
        _copy(run.path / FARM, out / FARM)
    for case in missing:
        merged.of(case).add_fault(
            f"missing: no run arrived for {case.device}. See that job's log, and run it again."
        )
    if stored.results:
        write_atomically(out / RESULT, dump_json(document_of(plan, stored.results, stored.comparisons)))
    return merged


def _base_suite(runs: Sequence[RunFolder]) -> dict[str, list[str]] | None:
    """A case that had only one side stays in the answer."""
    records = [run.plan.base_suite for run in runs if run.plan.base_suite]
    if not records:
        return None
    return {key: list(dict.fromkeys(name for one in records for name in one[key])) for key in records[0]}


def _carry(run: RunFolder, renamed: Mapping[str, Case], stored: _Stored) -> None:
    """The stored figures come along, since they stand where raw files have gone."""
    if (document := stored_document(run)) is None:
        return
    for result in document["results"]:
        if case := renamed.get(result["id"]):
            old, new = f"cases/{result['id']}/", f"cases/{case.id}/"
            artifacts = {name: path.replace(old, new, 1) for name, path in result["artifacts"].items()}
            variant = dict(case.variant)
            stored.results.append(
                {**result, "id": case.id, "label": case.label, "variant": variant, "artifacts": artifacts}
            )
    for comparison in document["comparisons"]:
        for side in (comparison["base"], comparison["new"]):
            if side and (case := renamed.get(side["case"])):
                side["case"], side["variant"] = case.id, dict(case.variant)
        stored.comparisons.append(comparison)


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
