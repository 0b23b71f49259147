"""Where a device is further off than the model's precision explains, finds the first layer that differs."""

import importlib.util
from dataclasses import replace
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from device_agents.ownership import remove
from orchestrator.catalogue.samples import DIAGNOSIS, FIRST_DIFFERENCE, PASS, decibels
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.export.request import ExportRequest
from orchestrator.plan.model import Case
from orchestrator.runfolder import CaseFolder, read_json

_LAUNCH = "layers"
_EXCESS = 4.0  # times the noise or the divergence that quantizing gives in PyTorch
_ROUNDING = {"fp32": 1e-6, "fp16": 1e-3, "int8": 1e-4, "8da4w": 1e-4}
_LEAST_DIVERGENCE = 1e-3
_SECONDS = 60.0


def locate(session: Session, case: Case) -> None:
    """Leaves a note, unless there is no cause to look. Device Farm's host cannot export."""
    folder, exported = session.folder(case), case.origin.get("export")
    if not (exported and case.job[PASS].get("can_tap")) or folder.note(FIRST_DIFFERENCE):
        return
    if importlib.util.find_spec("torch") is None:
        return
    request = ExportRequest.from_json(exported)
    if (sample := _departing_sample(folder, request)) is None:
        return
    try:
        found = _first(session, case, request, sample)
    except UsageError as error:
        found = {"module": None, "obstacle": error.message.splitlines()[0].rpartition(" failed: ")[2]}
    folder.add_note(FIRST_DIFFERENCE, found)


def _departing_sample(folder: CaseFolder, request: ExportRequest) -> int | None:
    """The worst one, if the samples are off by more than PyTorch's are."""
    import numpy as np

    from orchestrator.readings.quality import read_scores

    job = folder.case.job[PASS]
    if (scores := read_scores(folder)) is None or job["source"] == "base":
        return None
    if scores["non_finite"].any():
        return int(scores["non_finite"].argmax())
    tried, explained = slice(None), 0.0
    if DIAGNOSIS in folder.case.attachments:
        diagnosis = read_json(folder.attachment(DIAGNOSIS))
        tried, explained = diagnosis["samples"], diagnosis["whole"]
    elif request.quantize != "none":
        return None
    columns = [(f"error.{place}", f"signal.{place}") for place in range(len(job.get("outputs", ())))]
    most = _EXCESS * explained + (_ROUNDING[request.precision] if columns else _LEAST_DIVERGENCE)
    for part, whole in columns or [("divergence", "compared")]:
        if scores[part][tried].sum() > most * scores[whole][tried].sum():
            return int(np.argmax(scores[part]))
    return None


def _first(session: Session, case: Case, request: ExportRequest, sample: int) -> Json:
    from orchestrator.export.samples import PREPARED, TAPS, tapped
    from orchestrator.export.sidecars import MODEL
    from orchestrator.formats.pte import check_program, read_program
    from orchestrator.readings.quality import scores_of
    from orchestrator.tensors.samples import SampleFile

    call = sample // case.job[PASS]["rows"] if "rows" in case.job[PASS] else None
    with session.monitor.host_work():
        made = tapped(request, Path(str(case.settings.samples)), call, session.monitor.phase)
        method, summary = read_program(made / MODEL).methods["forward"], check_program(made / MODEL)
        samples = SampleFile(made / PREPARED, made / PREPARED).for_method(method, [], None)
        files = {"model": HostFile.of(made / MODEL), **samples.files}
    job = {PASS: samples.job, "operators": list(summary.operators), "backends": list(summary.backends)}
    spec = {"pass": PASS, "sample_inputs": samples.job["inputs"]}
    stand_in = replace(case, method="forward", files=files, job=job, language=None)
    launch = session.launch(LaunchRequest(stand_in, _LAUNCH, 0, spec, lasts_s=_SECONDS))
    try:
        if not launch.ok:
            return {"module": None, "obstacle": launch.outcome["error"]}
        scores = scores_of(launch, 1)
    finally:
        remove(launch.path, inside=launch.path.parent)  # it is of another program than the result is
    earlier = None
    for place, tap in enumerate(read_json(made / TAPS)["taps"]):
        error, signal, strays = (
            float(scores[f"{name}.{place}"][0]) for name in ("error", "signal", "strays")
        )
        if strays or error > tap["allowed"] * signal:
            level = None if strays or not signal else decibels(error / signal)
            where = {"module": tap["module"], "after": earlier, "sample": None if call is None else sample}
            return {**where, "sqnr_db": level}
        earlier = tap["module"]
    return {"module": None, "obstacle": None}
