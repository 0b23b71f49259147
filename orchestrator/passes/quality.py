"""The quality pass: one launch that runs every sample, and keeps only a few figures for each."""

from dataclasses import replace
from itertools import count
from pathlib import Path

from device_agents.contract import Json
from device_agents.host.files import HostFile
from device_agents.ownership import move, remove
from orchestrator.catalogue.passes import SAME_INPUTS
from orchestrator.catalogue.samples import PASS, ROLE
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.passes.first_difference import locate
from orchestrator.passes.same_inputs import ONCE
from orchestrator.plan.model import Case
from orchestrator.runfolder import CaseFolder, Launch

_SPARE = 3  # times what the samples should take, before --timeout begins to count
_UNKNOWN_SECONDS = 3.0  # for an inference, which a simulator may take


def collect(session: Session, case: Case) -> None:
    if case.job.get("save_outputs") and not case.language and not session.folder(case).launches():
        session.launch(LaunchRequest(case, SAME_INPUTS, 0, ONCE))  # for the check on the export's own input
    _launch(session, case)
    locate(session, case)


def collect_pair(session: Session, base: Case, new: Case) -> None:
    if base.job[PASS]["source"] != "base":
        for case in (base, new):
            _launch(session, case)
            locate(session, case)
        return
    folder = session.folder(base)
    # Outputs tell much of the samples, so they wait where no upload looks, and only as long as they must.
    waiting = folder.raw / ".reference"
    if not session.folder(new).launches(PASS) and (launch := _reference(session, folder, waiting)).ok:
        job = new.job[PASS]
        if "outputs" in job:
            sizes = zip(job["outputs"], launch.result["elements"], strict=True)
            job = {**job, "outputs": [{**one, "elements": size} for one, size in sizes]}
        with session.monitor.host_work():
            files = {path.name: HostFile.of(path) for path in waiting.iterdir()}
        _launch(session, replace(new, files={**new.files, **files}, job={**new.job, PASS: job}))
    remove(waiting, inside=folder.raw)


def _reference(session: Session, folder: CaseFolder, waiting: Path) -> Launch:
    """A stored launch whose outputs are gone, as from a copied run folder, is followed by another."""
    for index in count():
        launch = _launch(session, folder.case, index)
        for path in launch.path.glob(f"{ROLE}*"):
            waiting.mkdir(exist_ok=True)
            move(path, waiting / path.name, inside=waiting)
        if waiting.exists() or not launch.ok:
            break
    return launch


def _launch(session: Session, case: Case, index: int = 0) -> Launch:
    job = case.job[PASS]
    calls = job.get("predicted") or job["samples"] / job["rows"]
    lasts = _SPARE * calls * _seconds_a_call(session.folder(case))
    spec: Json = {"sample_inputs": job.get("inputs")}
    return session.launch(LaunchRequest(case, PASS, index, spec, lasts_s=lasts))


def _seconds_a_call(folder: CaseFolder) -> float:
    timed = (launch.result for launch in folder.launches("timing")[:1] if launch.ok)
    return next((one["first_inference_ns"] / 1e9 for one in timed), _UNKNOWN_SECONDS)
