"""One case's result: its set-up and failures, what each analyser adds, and why the rest is null."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import cast

from device_agents.errors import Problem
from device_agents.host.redaction import without_secrets
from device_agents.outcome import LOG
from orchestrator.analysis import app, backends, budgets, conditions, inputs, outputs, speech
from orchestrator.analysis.draft import Analyser, Draft
from orchestrator.analysis.phases import analyse_steps
from orchestrator.catalogue.conditions import conditions_of
from orchestrator.catalogue.figures import lookup
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result import Failure, Result
from orchestrator.catalogue.result.device import Device, Runner
from orchestrator.catalogue.thresholds import common_share
from orchestrator.catalogue.warnings import Warn
from orchestrator.plan.model import Case
from orchestrator.runfolder import GROUP_NOTE, CaseFolder, Launch

Analysers = Mapping[str, Callable[[], Analyser]]  # each pass's, in the order in which they run
LOG_TAIL_BYTES = 4000


def analyse_case(folder: CaseFolder, analysers: Analysers, staging: Path, lost: list[str]) -> Draft:
    draft = Draft(folder, _empty_result(folder), staging, lost)
    passes = backends.passes_with_figures(draft)
    asked = {name: load() for name, load in analysers.items() if name in passes}
    by_step = {
        name: asked.pop(name) for name in list(asked) if folder.case.steps and PASSES_BY_NAME[name].steps
    }
    stages: dict[str, Analyser] = {
        "launches": _record_failures,
        "set-up": _record_setup,
        "app": app.analyse,
        "inputs": inputs.analyse,
        "conditions": conditions.analyse,
        "outputs": outputs.analyse,
        **{f"{name} pass": analyser for name, analyser in asked.items()},
        **({"steps": partial(analyse_steps, analysers=by_step)} if by_step else {}),
        **({"quality's modules": _blame} if "quality" in asked else {}),
        "speech": speech.analyse,
        "backends": backends.analyse,
        "budgets": budgets.analyse,
        "trace": _write_trace,
    }
    for name, analyser in stages.items():
        with draft.guarded(f"the analysis of the {name}"):
            analyser(draft)
    _explain_gaps(draft)
    draft.result["conditions"] = conditions_of(draft.result)
    return draft


def _empty_result(folder: CaseFolder) -> Result:
    case = folder.case
    return {
        "id": case.id,
        "label": case.label,
        "model": case.model,
        "method": case.method,
        "device": case.device,
        "variant": dict(case.variant),
        "status": "ok",
        "error": None,
        "warnings": [],
        "caveats": [],
        "backends": None,
        "model_bytes": model_bytes(case),
        "inputs": [],
        "load_ms": {"median": None},
        "first_inference_ms": {"median": None},
        "latency_ms": {"median": None, "p90": None, "p99": None, "min": None, "mean": None, "ci95": None},
        "cold_start_ms": {"median": None},
        "xnnpack_timing": None,
        "trace_overhead": None,
        "counters": {"instructions": None},
        "memory": {"planned_bytes": None, "peak_heap_bytes": None, "peak_rss_bytes": None},
        "unmeasured": {},
        "failures": [],
        "artifacts": {},
        "hashes": {
            **{role: file.sha256 for role, file in case.files.items()},
            "inputs": None,
            "runner": None,
        },
        "runner": None,
        "device_info": None,
        "threads": None,
        "cpus": None,
        "settings": {
            **asdict(case.settings),
            "passes": list(case.settings.passes),
            "threshold": common_share(case.settings.threshold),
        },
        "family_size": case.family_size,
    }


def model_bytes(case: Case) -> int | None:
    """None for a case whose plan is lost, or whose shard never arrived."""
    sizes = [file.size for role, file in case.files.items() if role.partition(".")[0] in ("model", "data")]
    return sum(sizes) if sizes and all(sizes) else None


def _record_setup(draft: Draft) -> None:
    folder, result = draft.folder, draft.result
    runner = result["runner"] = cast(Runner | None, folder.note("runner", *Runner.__required_keys__))
    result["hashes"]["runner"] = runner["sha256"] if runner else None
    if group := folder.note(GROUP_NOTE, "group"):
        result["interleaved_group"] = group["group"]
    result["device_info"] = cast(Device | None, folder.note("device"))
    result["backends"] = lookup(folder.note("model", "backends"), "backends")
    if obstacle := folder.case.cannot_generate:
        result["generation"] = None
        draft.unmeasured("generation", obstacle)
        remedy = (
            "The passes measure one call instead; docs/language-models.md lists the calls that can generate."
        )
        draft.warn(
            Warn.CANNOT_GENERATE, f"This language model cannot be made to generate: {obstacle}", remedy
        )


def _record_failures(draft: Draft) -> None:
    folder, result = draft.folder, draft.result
    if not folder.done:
        unfinished = "The run ended before this was measured in full. Finish it with --resume."
        draft.fail([unfinished, *folder.faults()][-1])
    passes = folder.case.settings.passes
    named = [(launch.outcome["pass"].rpartition(".")[2], launch) for launch in folder.launches()]
    # The turns of a language model's sides are timing launches too.
    launches = [
        launch for wanted in dict.fromkeys(("timing", *passes)) for name, launch in named if name == wanted
    ]
    for launch in launches:
        if not launch.ok:
            failure = _failure(launch)
            result["failures"].append(failure)
            draft.fail(f"{failure['pass']} pass: {Problem(failure['error'] or '', failure['remedy'] or '')}")
    if first := next((launch.result for launch in launches if launch.ok), None):
        result["threads"], result["cpus"] = first.get("threads"), first.get("cpus")
        if "rss_counts_code" in first:
            result["rss_counts_code"] = first["rss_counts_code"]


def _failure(launch: Launch) -> Failure:
    outcome, log = launch.outcome, launch.path / LOG
    tail = None
    if log.exists():
        with log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - LOG_TAIL_BYTES))
            tail = without_secrets(stream.read().decode(errors="replace"))
    return {
        "pass": outcome["pass"],
        "status": outcome["status"],
        "error": outcome["error"],
        "remedy": outcome["remedy"],
        "exit_status": outcome["exit_status"],
        "signal": outcome["signal"],
        "phase": outcome["phase"],
        "system_log": outcome["system_log"],
        "launch": outcome["index"],
        "log": tail,
    }


def _blame(draft: Draft) -> None:
    from orchestrator.analysis import blame

    blame.analyse(draft)


def _write_trace(draft: Draft) -> None:
    if draft.tracks and draft.folder.case.settings.passes != ("timing",):
        from orchestrator.analysis import trace_file

        trace_file.analyse(draft)


def _explain_gaps(draft: Draft) -> None:
    """Gives a reason to every headline figure that is null and that no analyser has explained."""
    result = draft.result
    if result.get("model_bytes") is None:
        draft.unmeasured("model_bytes", "the run's plan does not say")
    for pass_name, known in PASSES_BY_NAME.items():
        asked = pass_name in draft.folder.case.settings.passes
        reason = f"the {pass_name} pass " + ("gave no figure" if asked else "was not asked for")
        for figure in known.figures:
            value = lookup(result, figure)
            parts = value.items() if isinstance(value, dict) else [(None, value)]
            gaps = [f"{figure}.{key}" if key else figure for key, part in parts if part is None]
            if figure not in result["unmeasured"]:
                for gap in [figure] if gaps and len(gaps) == len(parts) else gaps:
                    result["unmeasured"].setdefault(gap, reason)
