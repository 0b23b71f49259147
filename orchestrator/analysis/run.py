"""Builds `result.json`, and every other derived file, from a run folder's raw files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict

from device_agents.contract import Json
from device_agents.errors import Problem
from device_agents.files import write_atomically
from orchestrator.analysis import budgets, conditions, outputs
from orchestrator.analysis.draft import Analyser, Draft
from orchestrator.plan.model import FORMAT
from orchestrator.runfolder import RESULT, CaseFolder, Launch, RunFolder, dump_json
from orchestrator.runfolder.farm_rounds import usage
from orchestrator.version import VERSION

Analysers = Mapping[str, Callable[[], Analyser]]  # each pass's, in the order in which they run
FIGURES_BY_PASS = {
    "timing": ("load_ms", "first_inference_ms", "latency_ms"),
    "trace": ("trace_overhead",),
    "counters": ("counters",),
    "memory": ("memory",),
}
LOG_TAIL_BYTES = 4000
XNNPACK_CAVEAT = (
    "This runtime is a tracer build, in which XNNPACK times its operators even when nothing is traced. "
    "An app built without the tracer may be slightly faster."
)


def analyse(run: RunFolder, analysers: Analysers) -> Json:
    """Writes `result.json` and returns it."""
    plan = run.plan
    results = {case.id: _analyse_case(run.of(case), analysers) for case in plan.cases}
    comparisons: list[Json] = []
    if plan.pairs:
        from orchestrator.analysis.verdicts import compare_pairs

        comparisons = compare_pairs(run, results)
    document: Json = {
        "format": FORMAT,
        "run_id": plan.run_id,
        "created": plan.created,
        "ptebench": VERSION,
        "command": list(plan.command),
        "provenance": dict(plan.provenance),
        "results": list(results.values()),
        "comparisons": comparisons,
    }
    if farm_runs := usage(run.path):
        document["device_farm"] = farm_runs
    write_atomically(run.path / RESULT, dump_json(document))
    return document


def _analyse_case(folder: CaseFolder, analysers: Analysers) -> Json:
    draft = Draft(folder, _empty_result(folder))
    passes = folder.case.settings.passes
    with _failing_on_damage(draft, "The case's notes"):
        _record_failures(draft)
        _record_setup(draft)
    _apply("conditions", conditions.analyse, draft)
    _apply("outputs", outputs.analyse, draft)
    for name, load in analysers.items():
        if name in passes:
            _apply(name, load(), draft)
    _apply("budgets", budgets.analyse, draft)
    if draft.tracks and passes != ("timing",):
        from orchestrator.analysis import trace_file

        _apply("trace file", trace_file.analyse, draft)
    _explain_gaps(draft)
    return draft.result


def _apply(name: str, analyser: Analyser, draft: Draft) -> None:
    with _failing_on_damage(draft, f"The raw files for the {name} analysis"):
        analyser(draft)


@contextmanager
def _failing_on_damage(draft: Draft, files: str) -> Iterator[None]:
    """Raw files come from a device, or from storage: one bad file must not cost the other results."""
    try:
        yield
    except Problem as problem:
        draft.fail(str(problem))
    except (ValueError, LookupError, TypeError, ArithmeticError, FileNotFoundError) as error:
        draft.fail(f"{files} are damaged ({error!r}). Measure this model again.")


def _empty_result(folder: CaseFolder) -> Json:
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
        "load_ms": {"median": None},
        "first_inference_ms": {"median": None},
        "latency_ms": dict.fromkeys(("median", "p90", "p99", "min", "mean", "ci95")),
        "trace_overhead": None,
        "counters": {"instructions": None},
        "memory": dict.fromkeys(("planned_bytes", "peak_heap_bytes", "peak_rss_bytes")),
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
        "settings": {**asdict(case.settings), "passes": list(case.settings.passes)},
    }


def _record_setup(draft: Draft) -> None:
    result = draft.result
    runner, model, device = map(draft.folder.note, ("runner", "model", "device"))
    result.update(runner=runner, backends=model and model["backends"], device_info=device)
    result["hashes"]["runner"] = runner and runner["sha256"]
    if runner and runner["tracer"] and model and "XnnpackBackend" in model["backends"]:
        result["caveats"].append(XNNPACK_CAVEAT)


def _record_failures(draft: Draft) -> None:
    folder, result = draft.folder, draft.result
    if not folder.done:
        unfinished = "The run ended before this was measured in full. Finish it with --resume."
        draft.fail([unfinished, *folder.faults()][-1])
    try:
        passes = folder.case.settings.passes
        launches = [one for one in folder.launches() if one.outcome["pass"] in passes]
        launches.sort(key=lambda launch: passes.index(launch.outcome["pass"]))  # timing first
        for launch in launches:
            if not launch.ok:
                failure = _failure(launch)
                result["failures"].append(failure)
                draft.fail(f"{failure['pass']} pass: {Problem(failure['error'], failure['remedy'] or '')}")
        if first := next((launch.result for launch in launches if launch.ok), None):
            result.update(threads=first.get("threads"), cpus=first.get("cpus"))
            result["hashes"]["inputs"] = first.get("inputs_hash")
            _warn_of_adaptations(draft, first.get("adapted") or {})
    except (ValueError, KeyError, FileNotFoundError) as error:
        draft.fail(f"A launch's files are damaged ({error!r}). Measure this model again.")


def _warn_of_adaptations(draft: Draft, adapted: Json) -> None:
    remedy = "Give real inputs with --inputs, or export with `orchestrate export`."
    if "integer_inputs" in adapted:
        message = f"The model rejected the usual generated integers, so it got {adapted['integer_inputs']}"
        draft.warn("adapted_inputs", message, remedy)
    if every := adapted.get("reset_state_every"):
        message = f"The model's state runs out, so it was reset, untimed, every {every} inferences"
        draft.warn(
            "state_reset", message, "The figures are over those steps; lower --iterations to see fewer."
        )


def _failure(launch: Launch) -> Json:
    outcome, log = launch.outcome, launch.path / "runner.log"
    tail = None
    if log.exists():
        with log.open("rb") as stream:
            stream.seek(max(0, log.stat().st_size - LOG_TAIL_BYTES))
            tail = stream.read().decode(errors="replace")
    kept = ("pass", "status", "error", "remedy", "exit_status", "signal", "phase", "system_log")
    return {**{key: outcome[key] for key in kept}, "launch": outcome["index"], "log": tail}


def _explain_gaps(draft: Draft) -> None:
    """Gives a reason to every headline figure that is null and that no analyser has explained."""
    result = draft.result
    for pass_name, figures in FIGURES_BY_PASS.items():
        asked = pass_name in draft.folder.case.settings.passes
        reason = f"the {pass_name} pass " + ("gave no figure" if asked else "was not asked for")
        for figure in figures:
            value = result[figure]
            parts = value.items() if isinstance(value, dict) else [(None, value)]
            gaps = [f"{figure}.{key}" if key else figure for key, part in parts if part is None]
            if figure not in result["unmeasured"]:
                for gap in [figure] if gaps and len(gaps) == len(parts) else gaps:
                    result["unmeasured"].setdefault(gap, reason)
