"""Builds `result.json`, and every other derived file, from a run folder's raw files.

A stored result is never made worse: where raw files are gone, or the analysis fails, it stands.
"""

import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from device_agents.host.files import write_atomically
from device_agents.ownership import move
from orchestrator.analysis.case import Analysers, analyse_case
from orchestrator.analysis.draft import Draft
from orchestrator.analysis.workers import each_of
from orchestrator.catalogue.answer import answer
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.metrics import MODEL_SIZE, measured
from orchestrator.catalogue.result import Alert, Comparison, Document, Result
from orchestrator.catalogue.result.ranking import BaseSuite
from orchestrator.catalogue.warnings import Warn
from orchestrator.plan.model import FORMAT, Plan
from orchestrator.readings.terms import stored_terms
from orchestrator.runfolder import OUTCOME, RESULT, RunFolder, dump_json
from orchestrator.runfolder.document import stored_results
from orchestrator.runfolder.farm_rounds import usage
from orchestrator.runfolder.losses import loss_alert, lost_files
from orchestrator.version import VERSION

_PROGRESS_SECONDS = 2.0
_MOST_INDENTED = 20  # results; indenting takes the slow encoder, and seconds for a hundred
KEPT = "The stored figures stand."


@dataclass(frozen=True)
class _Analysed:
    """A case alone, or the two sides of a pair, which stand or fall together."""

    results: list[Result]
    comparisons: list[Comparison]
    kept_because: dict[str, Alert]  # by id; empty unless these are the stored entries


def analyse(
    run: RunFolder, analysers: Analysers, stored: Document | None, say: Callable[[str], None], write: bool
) -> Document:
    """`stored` is the earlier analysis. With `write`, the folder gets the new one."""
    plan, units = run.plan, []
    spoke = time.monotonic()
    with tempfile.TemporaryDirectory(prefix=".analysis-", dir=run.path if write else None) as staging:
        analysis = _Analysis(run, analysers, stored, Path(staging), write)
        with closing(each_of(len(plan.units), analysis.of_unit)) as analysed_units:
            for analysed in analysed_units:
                units.append(analysed)
                if time.monotonic() - spoke > _PROGRESS_SECONDS:
                    spoke = time.monotonic()
                    say(f"analysing: {len(units)} of {len(plan.units)} done")
    results = {result["id"]: result for unit in units for result in unit.results}
    comparisons = [comparison for unit in units for comparison in unit.comparisons]
    if any("profile" in result for result in results.values()):
        from orchestrator.analysis.trace.limits import share_limits

        share_limits(results.values())
    document = document_of(plan, [results[case.id] for case in plan.cases], comparisons)
    if farm_runs := usage(run.path) or (stored and stored.get("device_farm")):
        document["device_farm"] = farm_runs
    if write and not (units and all(unit.kept_because for unit in units)):
        write_atomically(run.path / RESULT, dump_json(document, indented=len(results) <= _MOST_INDENTED))
    # Not stored, since the files may come back.
    for analysed in units:
        for case_id, alert in analysed.kept_because.items():
            results[case_id]["warnings"] = [alert, *results[case_id]["warnings"]]
    return document


def document_of(plan: Plan, results: list[Result], comparisons: list[Comparison]) -> Document:
    document: Document = {
        "format": FORMAT,
        "run_id": plan.run_id,
        "created": plan.created,
        "ptebench": VERSION,
        "command": list(plan.command),
        "provenance": plan.provenance.copy(),
        "results": results,
        "comparisons": comparisons,
    }
    if len(results) > 1 or any(case.settings.best for case in plan.cases):
        from orchestrator.analysis.ranking import rank

        rank(document)
    if plan.bisect:
        from orchestrator.analysis.search import Search

        document["bisect"] = Search(plan.bisect, plan.pairs, document).outcome()
    if plan.base_suite is not None:
        document["base_suite"] = cast(BaseSuite, plan.base_suite)
    document["answer"] = answer(document)
    return document


class _Analysis:
    def __init__(
        self, run: RunFolder, analysers: Analysers, stored: Document | None, staging: Path, write: bool
    ) -> None:
        self._run = run
        self._analysers = analysers
        self._stored = stored_results(stored)
        self._stored_comparisons: dict[str, list[Comparison]] = {}
        for comparison in stored["comparisons"] if stored else ():
            if comparison["new"]:
                self._stored_comparisons.setdefault(comparison["new"]["case"], []).append(comparison)
        self._staging = staging
        self._write = write

    def of_unit(self, number: int) -> _Analysed:
        folders = [self._run.of(case) for case in self._run.plan.units[number]]
        ids = [folder.case.id for folder in folders]
        losses = [lost_files(folder, self._stored.get(folder.case.id)) for folder in folders]
        has_stored = all(case_id in self._stored for case_id in ids)
        if has_stored and any(losses):
            pairs = zip(folders, losses, strict=True)
            return self._kept(ids, {one.case.id: loss_alert(one, lost, KEPT) for one, lost in pairs if lost})
        drafts = [
            analyse_case(folder, self._analysers, self._staging / folder.case.id, lost)
            for folder, lost in zip(folders, losses, strict=True)
        ]
        for draft in drafts:
            _admit_losses(draft)
            _keep_judged_budgets(draft.result, self._stored.get(draft.result["id"]))
        comparisons = self._compare(*drafts) if len(drafts) == 2 else []
        if has_stored and (worse := [draft for draft in drafts if self._is_worse(draft)]):
            return self._kept(ids, {draft.result["id"]: _spoilt_alert(draft) for draft in worse})
        for draft in drafts if self._write else ():
            for path in draft.staging.glob("*"):
                draft.folder.path.mkdir(parents=True, exist_ok=True)
                move(path, draft.folder.path / path.name, inside=draft.folder.path)
        return _Analysed([draft.result for draft in drafts], comparisons, {})

    def _compare(self, base: Draft, new: Draft) -> list[Comparison]:
        from orchestrator.analysis.verdicts.entry import Sides
        from orchestrator.analysis.verdicts.evidence import weigh
        from orchestrator.analysis.verdicts.exact import compare_exact
        from orchestrator.analysis.verdicts.outputs import compare_sides
        from orchestrator.analysis.verdicts.paired import compare_pair

        comparisons, settings = compare_pair(base, new, self._run.plan.pair_count), new.folder.case.settings
        with new.guarded("the comparison of outputs"):
            sides = (base.result, base.folder), (new.result, new.folder)
            if error := compare_sides(comparisons, *sides, settings):
                new.fail(error)
        # A pair that an earlier release measured keeps the verdicts that it was given.
        with new.guarded("the comparison"):
            terms, design = stored_terms(new.folder, self._run.plan.pair_count), comparisons[0]["design"]
            if terms.planned_looks:
                alpha = terms.alphas[MODEL_SIZE.name]
                comparisons += compare_exact(Sides(base.result, new.result, design, terms.thresholds, alpha))
                weigh(comparisons, base.result, new.result, settings.threshold)
        return comparisons

    def _kept(self, ids: Sequence[str], alerts: dict[str, Alert]) -> _Analysed:
        results = [self._stored[case_id].copy() for case_id in ids]
        return _Analysed(results, self._stored_comparisons.get(ids[-1], []), alerts)

    def _is_worse(self, draft: Draft) -> bool:
        before, now = self._stored[draft.result["id"]], draft.result
        lost_figures = measured(before).keys() - measured(now).keys()
        lost_artifacts = before["artifacts"].keys() - now["artifacts"].keys()
        return bool(lost_figures or lost_artifacts) or (draft.spoilt and before["status"] == "ok")


def _admit_losses(draft: Draft) -> None:
    """With no stored figures to keep, those that the remaining files give are all there is."""
    if not draft.lost:
        return
    alert = loss_alert(draft.folder, draft.lost, "The figures come from the rest.")
    draft.add(alert)
    if any(name.endswith((f"/{OUTCOME}", f"/{RESULT}")) for name in draft.lost):
        draft.fail(f"{alert['message']} Restore them, or measure those launches again with --resume.")


def _keep_judged_budgets(result: Result, stored: Result | None) -> None:
    """Those that an earlier release judged keep their verdicts."""
    earlier = {one["metric"]: one for one in (stored or result).get("budgets", ()) if "reason" not in one}
    for place, budget in enumerate(result.get("budgets", ())):
        if budget["broken"] is None and lookup(earlier.get(budget["metric"]), "broken"):
            result["budgets"][place] = earlier[budget["metric"]]


def _spoilt_alert(draft: Draft) -> Alert:
    cause = draft.result["error"] if draft.spoilt else "Its raw files give fewer figures than they did."
    return Warn.ANALYSIS_FAILED.alert(f"{KEPT} It could not be analysed again", cause or "")
