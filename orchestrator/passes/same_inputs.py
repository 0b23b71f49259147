"""Gets both sides' outputs on the same inputs, where their passes have not given such."""

from dataclasses import replace

from device_agents.contract import Json
from orchestrator.catalogue.passes import SAME_INPUTS
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.plan.model import Case
from orchestrator.readings.same_inputs import answering, on_same_inputs, signature

ONCE = {"pass": "timing", "warmup": 0, "iterations": 1, "save_outputs": True}


def collect_pair(session: Session, base: Case, new: Case) -> None:
    """Each side is timed on its own export's inputs, which need not be the other's."""
    folders = session.folder(base), session.folder(new)
    for case, folder in zip((base, new), folders, strict=True):
        if answering(folder) is None:
            session.launch(LaunchRequest(case, SAME_INPUTS, 0, ONCE))
    before, after = map(answering, folders)
    if not (before and after and before.ok and after.ok):
        return
    if "generation" in before.result | after.result or on_same_inputs(before, after, new.settings):
        return
    if signature(before.result) == signature(after.result):
        files = {role: file for role, file in new.files.items() if not role.startswith("input.")}
        files |= {role: file for role, file in base.files.items() if role.startswith("input.")}
        spec = {**ONCE, "inputs": base.job.get("inputs")}
        session.launch(LaunchRequest(replace(new, files=files), SAME_INPUTS, 1, spec))
    elif signature(before.result, any_width=True) == signature(after.result, any_width=True):
        # The runner gives floats of every width the leading bits of the same numbers.
        for case in (base, new):
            session.launch(LaunchRequest(case, SAME_INPUTS, 1, {**ONCE, "inputs": _generated(before.result)}))


def _generated(result: Json) -> list[Json | None]:
    return [{"shape": one["shape"]} if "shape" in one else None for one in result["inputs"]]
