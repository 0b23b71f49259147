"""Brings a finished farm run's files into the run folder, whatever its result."""

import hashlib
import shutil
import threading
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from device_agents.contract import Json
from device_agents.devicefarm.service import DeviceFarm
from device_agents.host.files import write_atomically
from device_agents.ownership import remove
from orchestrator.catalogue.text import slug
from orchestrator.farm import limits
from orchestrator.farm.host import ENDING, RUN
from orchestrator.plan.model import Case, Pair
from orchestrator.runfolder import PLAN, CaseFolder, RunFolder, dump_json, read_json
from orchestrator.runfolder.farm_rounds import Round

PHONE = "phone"
SPEC_OUTPUT = "testspec-output.txt"
_plan_lock = threading.Lock()


@dataclass(frozen=True)
class Unfinished:
    """The units that one job left, in the order in which they were to run."""

    units: Sequence[Sequence[Case]]
    reason: str
    limit: str | None  # "time" or "size", when the job stopped itself
    progressed: bool


def phone_name(job: Json) -> str:
    device = job["device"]
    return f"{device['name']} ({device['os']})"


def collect(farm: DeviceFarm, run_path: Path, one: Round, jobs: Mapping[str, Json]) -> list[Unfinished]:
    """`jobs` is by phone."""
    planned = one.note("planned")
    run = _expand_over_phones(run_path, planned["device"], list(jobs))
    cases = {case.id: case for case in run.plan.cases}
    left = []
    for number, (phone, job) in enumerate(jobs.items()):
        folder = one.path / f"{number}-{slug(phone)}"
        _download(farm, job, folder)
        unfinished = []
        faults = []
        for unit in planned["units"]:
            here = [run.of(cases[sent if planned[PHONE] else _id_on(sent, phone)]) for sent in unit]
            there = [
                CaseFolder(folder / RUN, replace(own.case, id=sent))
                for sent, own in zip(unit, here, strict=True)
            ]
            # Part of a case is not adopted: the next job may get another phone of the same model.
            if all(sent.done for sent in there):
                for sent, own in zip(there, here, strict=True):
                    _adopt(sent, own)
            else:
                unfinished.append([own.case for own in here])
                faults += [fault for sent in there for fault in sent.faults()]
        if unfinished:
            ending = folder / RUN / ENDING
            limit = read_json(ending)["limit"] if ending.exists() else None
            reason = faults[-1] if faults and not limit else _reason(job, limit, folder.relative_to(run_path))
            left.append(Unfinished(unfinished, reason, limit, len(unfinished) < len(planned["units"])))
    return left


def drop_adopted(one: Round) -> None:
    """Only once the round is marked collected, so that a kill before then loses nothing."""
    for done in one.path.glob(f"*/{RUN}/cases/*/raw/done.json"):
        remove(done.parent.parent, inside=one.path)


def _expand_over_phones(run_path: Path, device: str, phones: Sequence[str]) -> RunFolder:
    """Which phones a pool yields is known only now, so each of its cases becomes one for each phone."""
    with _plan_lock:
        plan = RunFolder.open(run_path).plan
        open_ids = {case.id for case in plan.cases if case.device == device and PHONE not in case.variant}
        cases: list[Case] = []
        for case in plan.cases:
            copies = (
                replace(case, id=_id_on(case.id, p), variant={**case.variant, PHONE: p}) for p in phones
            )
            cases += copies if case.id in open_ids else [case]
        pairs: list[Pair] = []
        for pair in plan.pairs:
            copied = (Pair(_id_on(pair.base, phone), _id_on(pair.new, phone)) for phone in phones)
            pairs += copied if pair.base in open_ids else [pair]
        plan = replace(plan, cases=tuple(cases), pairs=tuple(pairs))
        write_atomically(run_path / PLAN, dump_json(plan.to_json()))
        return RunFolder(run_path, plan)


def _id_on(case_id: str, phone: str) -> str:
    """The hash keeps apart names that share a slug, such as a Galaxy S24 and an S24+."""
    return f"{case_id}.{slug(phone)}-{hashlib.sha256(phone.encode()).hexdigest()[:8]}"


def _download(farm: DeviceFarm, job: Json, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for artifact in farm.listing("list_artifacts", "artifacts", arn=job["arn"], type="FILE"):
        if artifact["type"] == "TESTSPEC_OUTPUT":
            farm.download(artifact["url"], folder / SPEC_OUTPUT)
        elif artifact["type"] == "CUSTOMER_ARTIFACT":
            archive = folder / "artifacts.zip"
            farm.download(artifact["url"], archive)
            if unpack(archive, folder / RUN):
                remove(archive, inside=folder)


def unpack(archive: Path, target: Path) -> bool:
    """Extracts the run folder, wherever the farm has nested it. Returns false for an unusable archive."""
    try:
        with zipfile.ZipFile(archive) as opened:
            if sum(member.file_size for member in opened.infolist()) > 2 * limits.KEEP_BYTES:
                return False
            for member in opened.infolist():
                parts = PurePosixPath(member.filename).parts
                if RUN in parts[:-1] and ".." not in parts and not member.is_dir():
                    path = target.joinpath(*parts[parts.index(RUN) + 1 :])
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with opened.open(member) as source, path.open("wb") as stream:
                        shutil.copyfileobj(source, stream)
    except (zipfile.BadZipFile, zlib.error, EOFError):
        remove(target, inside=target.parent)
        return False
    return True


def _adopt(sent: CaseFolder, own: CaseFolder) -> None:
    if not own.done:
        shutil.copytree(sent.raw, own.raw, dirs_exist_ok=True, ignore=shutil.ignore_patterns("done.json"))
        own.mark_done()


def _reason(job: Json, limit: str | None, logs: Path) -> str:
    if limit == "time":
        return f"This alone outlasts a Device Farm job's {limits.JOB_MINUTES} minutes. Lower the counts."
    if limit == "size":
        return "This alone writes more than the 1 GB that Device Farm keeps. Use fewer passes or iterations."
    message = f": {job['message']}" if job.get("message") else ""
    return (
        f"The Device Farm job ended {job['result']} before this was measured{message}. "
        f"Its logs are in {logs}; --resume tries again."
    )
