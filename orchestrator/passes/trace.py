"""The trace pass: one launch, in which traced and untraced inferences take turns."""

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.execute.session import LaunchRequest, Session
from orchestrator.formats.etrecord import Origin, find_etrecord, read_origins
from orchestrator.formats.operands import operands
from orchestrator.formats.program import Method
from orchestrator.formats.pte import read_program
from orchestrator.plan.model import Case

BUDGET_SECONDS = 1.0
LONGEST_SECONDS = 4.0  # for a model too slow to give enough pairs within the budget
MOST_MODULES = 8


def collect(session: Session, case: Case) -> None:
    if not session.runner(case).tracer:
        return
    settings = case.settings
    if settings.profile_details:
        with session.monitor.host_work():
            session.folder(case).add_note("operator_details", _details(case))
    # A short --time-budget or --timeout is meant for this pass too.
    longest = min(LONGEST_SECONDS, settings.time_budget or LONGEST_SECONDS, settings.timeout / 4)
    spec = {
        "iterations": settings.iterations,
        "warmup": settings.warmup,
        "budget_s": min(BUDGET_SECONDS, longest),
        "longest_s": longest,
    }
    session.launch(LaunchRequest(case, "trace", 0, spec))


def _details(case: Case) -> Json:
    """Taken now, because the run folder keeps neither the delegates' blobs nor the ETRecord."""
    model = case.files["model"].path
    rows: dict[int, Json] = {}
    try:
        method = read_program(model).methods[case.method]
        for index, (inputs, outputs) in enumerate(operands(method)):
            rows[index] = {"inputs": _shapes(method, inputs), "outputs": _shapes(method, outputs)}
        if not rows:
            return {"instructions": rows}
        etrecord = find_etrecord(model)
        if etrecord is None:
            remedy = "Save one as NAME.etrecord beside NAME.pte, as `orchestrate export` does."
            return {"instructions": rows, "reason": f"{case.model} has no ETRecord. {remedy}"}
        for index, origins in read_origins(etrecord, case.method, method.instructions).items():
            rows[index].update(_summarise(origins))
    except UsageError as problem:
        return {
            "instructions": rows,
            "reason": str(problem),
            "remedy": problem.remedy,
            "error": problem.message,
        }
    return {"instructions": rows}


def _shapes(method: Method, indices: list[int]) -> list[Json]:
    return [
        {
            "dtype": tensor.dtype,
            "shape": tensor.shape,
            **({} if tensor.dynamism == "static" else {"dynamic": True}),
        }
        for tensor in map(method.tensor, indices)
    ]


def _summarise(origins: list[Origin]) -> Json:
    """A delegate covers many nodes: it gets the module that holds them all, and the first one's line."""
    modules = list(dict.fromkeys(origin.module for origin in origins if origin.module is not None))
    common = []
    for parts in zip(*(module.split(".") for module in modules), strict=False):
        if len(set(parts)) > 1:
            break
        common.append(parts[0])
    return {
        "module": ".".join(common) if modules else None,
        "source": next((origin.source for origin in origins if origin.source), None),
        **({"modules": modules[:MOST_MODULES]} if len(modules) > 1 else {}),
    }
