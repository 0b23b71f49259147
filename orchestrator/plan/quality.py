"""Gives the methods of a model their samples, and refuses a quality that could not be measured."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.catalogue.metrics import metric_named
from orchestrator.catalogue.samples import DIAGNOSIS, PASS, ROLE, absences
from orchestrator.catalogue.text import printable
from orchestrator.catalogue.thresholds import is_named
from orchestrator.export.request import ExportRequest
from orchestrator.formats.language_model import LanguageModel
from orchestrator.formats.pte import read_program
from orchestrator.plan.generate import Generating
from orchestrator.plan.model import Case
from orchestrator.plan.models import CheckedModel
from orchestrator.plan.workload import Workload
from orchestrator.tensors.attach import Attached

_ARRAY_FILES = (".npz", ".npy")
_GIVE_A_REFERENCE = (
    "Add the reference's `output` or a `label` to the file, name the model as hf:NAME or file.py:function, "
    "or compare it with another in `orchestrate ab`."
)


def check_samples(workloads: Sequence[Workload]) -> None:
    """What need not wait for an export."""
    for settings in (workload.settings for workload in workloads):
        if PASS in settings.passes and not settings.samples:
            raise UsageError("The quality pass needs samples", "Give --samples, or leave the pass out.")
        if settings.samples and not Path(settings.samples).exists():
            raise UsageError(f"{settings.samples} does not exist", "Check the path of the samples.")


def plan_quality(
    workload: Workload, model: CheckedModel, methods: Mapping[str, Generating]
) -> tuple[dict[str, Generating], dict[str, Attached]]:
    """A method that the samples do not fit loses the pass. One of them must keep it."""
    check_samples([workload])
    if not (samples := workload.settings.samples):
        return dict(methods), {}
    request = workload.supply and workload.supply.identity
    generating = [name for name, one in methods.items() if one.language and not _is_decoder(model, name)]
    sampled, refusals = {}, []
    for method in generating or [name for name, one in methods.items() if not one.language]:
        try:
            sampled[method] = samples_of(model, method, Path(samples), request, method in generating)
        except UsageError as refusal:
            refusals.append(refusal)
    if not sampled:
        raise next(iter(refusals), None) or UsageError(
            f"The quality of {workload.name} is measured on its encoder", "Leave --method out."
        )
    planned = {
        name: replace(one, passes=tuple(each for each in one.passes if each != PASS or name in sampled))
        for name, one in methods.items()
    }
    return {name: one for name, one in planned.items() if one.passes}, sampled


def _is_decoder(model: CheckedModel, method: str) -> bool:
    return (
        isinstance(found := model.language, LanguageModel)
        and found.encoder is not None
        and method != found.encoder.name
    )


def samples_of(model: CheckedModel, method: str, given: Path, request: object, generates: bool) -> Attached:
    """`request` is what supplied the model. Only an export has eager PyTorch, and a processor."""
    from orchestrator.tensors.samples import SampleFile

    attached, path, source = Attached(), given, "file"
    if isinstance(request, ExportRequest):
        from orchestrator.export.samples import prepared_samples

        path, source = prepared_samples(request, given, _tell), "file" if _has_output(given) else "eager"
    elif given.is_dir() or given.suffix.casefold() not in _ARRAY_FILES:
        raise UsageError(
            f"{given} is no .npz, and {model.path.name} has no processor to turn it into tensors",
            "Give an .npz, or name the model as hf:NAME.",
        )
    file, record = SampleFile(path, given), model.export_record
    if generates and isinstance(model.language, LanguageModel):
        samples = file.for_language_model(model.language)
    else:
        called = read_program(model.files["model"].path).methods[method]
        samples = file.for_method(called, record.get("input_names") or [], record.get("architecture"))
    attached.files = samples.files
    attached.job[PASS] = {**samples.job, "source": source if "reference" in samples.job else None}
    if isinstance(request, ExportRequest) and not record.get("own_lowering"):
        attached.job[PASS]["can_tap"] = method == record.get("method", "forward")
        if request.quantize != "none" and attached.job[PASS]["can_tap"]:
            _diagnose(attached, request, path)
    return attached


def _diagnose(attached: Attached, request: ExportRequest, prepared: Path) -> None:
    """The figures are worth having without it."""
    from orchestrator.export.samples import diagnosis

    try:
        attached.attachments[DIAGNOSIS] = HostFile.of(diagnosis(request, prepared, _tell))
    except UsageError as error:
        _tell(f"note: {error}")
        attached.job[PASS]["undiagnosed"] = error.message.splitlines()[0]


def _tell(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _has_output(given: Path) -> bool:
    from orchestrator.formats.stored_arrays import stored_arrays
    from orchestrator.tensors.examples import OUTPUT_NAME

    return given.suffix.casefold() == ".npz" and any(map(OUTPUT_NAME.fullmatch, stored_arrays(given)))


def against_base(base: Case, new: Case) -> tuple[Case, Case]:
    """Unless both sides have a reference of their own, the base is the reference of both."""
    jobs = [side.job.get(PASS) for side in (base, new)]
    if not (jobs[0] and jobs[1]) or (jobs[0]["source"] and jobs[1]["source"]):
        return base, new
    sides = []
    for side, reference in ((base, "write"), (new, "read")):
        job: Json = {**side.job[PASS], "reference": reference, "source": "base", "reference_surprise": None}
        if "outputs" in job:
            shared = job["outputs"][: min(len(one.get("outputs", ())) for one in filter(None, jobs))]
            job["outputs"] = [{"index": one["index"]} for one in shared]
        files = {role: file for role, file in side.files.items() if not _is_reference(role)}
        sides.append(replace(side, files=files, job={**side.job, PASS: job}))
    if (
        len({tuple(one.get(key) for key in ("samples", "tokens", "predicted")) for one in filter(None, jobs)})
        > 1
    ):
        raise UsageError(
            f"{base.model} and {new.model} take the samples in unlike forms, so they cannot be compared",
            "Give both the same --context-length, or an .npz of samples.",
        )
    return sides[0], sides[1]


def _is_reference(role: str) -> bool:
    return role.startswith((f"{ROLE}output.", f"{ROLE}reference_"))


def check_measurable(case: Case) -> None:
    if not (job := case.job.get(PASS)):
        return
    absent = absences(job)
    if not job["source"] and absent.keys() >= {"accuracy", "perplexity"}:
        raise UsageError(f"There is nothing to hold the outputs of {case.label} to", _GIVE_A_REFERENCE)
    settings = case.settings
    for metric in map(metric_named, absent):
        if (
            metric.path in case.budgets
            or settings.best == metric.name
            or is_named(settings.threshold, metric)
        ):
            raise UsageError(
                f"{case.label} will have no {metric.title}: {absent[metric.name]}",
                "Ask for another figure, or give samples that have this one."
                if job["source"]
                else _GIVE_A_REFERENCE,
            )
