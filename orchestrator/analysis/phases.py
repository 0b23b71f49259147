"""Runs a pass's analysers on a language model's steps, whose figures stay apart."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace

from orchestrator.analysis.draft import Analyser, Draft
from orchestrator.catalogue.passes import PASSES_BY_NAME
from orchestrator.catalogue.result.trace import Advice


def analyse_steps(draft: Draft, analysers: Mapping[str, Analyser]) -> None:
    """The last step fills the result's own keys. Prefill, where decode follows it, goes under `prefill`."""
    *earlier, last = draft.folder.case.steps
    result = draft.result
    blank = copy.deepcopy(result)
    blank["artifacts"], blank["unmeasured"], blank["warnings"] = {}, {}, []
    own = _analysed(replace(draft, folder=draft.folder.at_step(last), tracks={}), analysers)
    _adopt(draft, own)
    result["step"] = {"name": last, "tokens": _tokens(own)}
    for step in earlier:
        part = replace(draft, folder=draft.folder.at_step(step), result=blank, tracks={}, prefix=f"{step}_")
        _adopt(draft, _analysed(part, analysers))
        result["prefill"] = {
            "tokens": _tokens(part),
            "trace_overhead": blank["trace_overhead"],
            "profile": blank.get("profile"),
            "counters": blank["counters"],
            "counter_details": blank.get("counter_details", {}),
            "memory": blank["memory"],
        }
        result["artifacts"] |= {f"{step}_{name}": path for name, path in blank["artifacts"].items()}
        result["unmeasured"] |= {f"{step}.{figure}": reason for figure, reason in blank["unmeasured"].items()}
        _merge_advice(draft, [piece for piece in blank.get("advice", ()) if piece.get("step") == step])
        for warning in blank["warnings"]:
            draft.add(warning)
        if blank["error"]:
            draft.fail(blank["error"])


def _merge_advice(draft: Draft, pieces: Sequence[Advice]) -> None:
    """A change that helps both steps is told once, for the step that gains more."""
    if pieces:
        every = sorted([*draft.result.pop("advice", ()), *pieces], key=lambda piece: piece["share"])
        draft.advise({(piece["code"], piece.get("operator")): piece for piece in every}.values())


def _analysed(part: Draft, analysers: Mapping[str, Analyser]) -> Draft:
    part.operator_counters, part.inner_counters = {}, {}
    for name, analyser in analysers.items():
        if part.folder.case.step in PASSES_BY_NAME[name].steps:
            with part.guarded(f"the analysis of the {name} pass"):
                analyser(part)
    return part


def _adopt(draft: Draft, part: Draft) -> None:
    draft.spoilt |= part.spoilt
    draft.tracks |= {f"{track}: {part.folder.case.step}": events for track, events in part.tracks.items()}


def _tokens(part: Draft) -> int:
    told = (launch.result.get("step") for launch in part.folder.launches() if launch.ok)
    return int(next((step["tokens"] for step in told if step), 1))
