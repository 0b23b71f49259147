"""What the model's files say of each operator. The run folder keeps neither the blobs nor the ETRecord."""

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator import backends
from orchestrator.backends.interface import known_origins
from orchestrator.formats.etrecord import Origin, how_to_get_names, operator_name
from orchestrator.formats.operands import described_operands
from orchestrator.formats.origins import load_origins, origins_of
from orchestrator.formats.pte import read_program
from orchestrator.plan.model import Case
from orchestrator.readings.work import kernel_work

MOST_MODULES = 8


def describe(case: Case, traced: Json) -> Json:
    """`instructions` by index; `inner` and `nodes` by index and then by name. A launch gave `traced`."""
    model = case.files["model"]
    rows: dict[int, Json] = {}
    note: Json = {"instructions": rows, "inner": {}}
    try:
        method = read_program(model.path).methods[case.method]
        instructions = method.instructions
        for index, (inputs, outputs) in enumerate(described_operands(method)):
            rows[index] = {"inputs": inputs, "outputs": outputs}
            if work := kernel_work(method, instructions[index], inputs, outputs):
                rows[index]["flops"], rows[index]["bytes"] = work
        if not rows:
            return note
        if (every := load_origins(model)) is None:
            return {**note, "reason": f"{case.model} has no ETRecord. {how_to_get_names(model.path.stem)}"}
        origins = origins_of(every, case.method, instructions)
        for backend in backends.of_program({delegate.backend for delegate in method.delegates}):
            if backend.renumbers_handles and "inner" not in origins:
                remedy = f"Export it with `orchestrate export --backend {backend.name}`."
                return {**note, "reason": f"{backend.title} renumbers what an ETRecord names. {remedy}"}
            for index, found in backend.origins(
                model.path, case.method, instructions, traced, origins
            ).items():
                note["inner"][index] = {
                    name: {**_summarise(own, 0), "torch_ops": _called(own)}
                    for name, own in found.items()
                    if own
                }
        if nodes := origins.get("inner"):
            note["nodes"] = nodes
    except UsageError as problem:
        return {**note, "reason": str(problem), "remedy": problem.remedy, "error": problem.message}
    for place, handles in origins["handles"].items():
        index = int(place)
        own = known_origins(origins, handles if isinstance(handles, list) else [handles])
        rows[index].update(_summarise(own))
        if own and not isinstance(handles, list):
            name = operator_name(instructions[index].name)
            rows[index].update(torch_ops=_called(own), refusal=own[0].get("refusals", {}).get(name))
    return note


def _called(origins: list[Origin]) -> list[str]:
    return list(dict.fromkeys(origin["torch_op"] for origin in origins if origin["torch_op"]))


def _summarise(origins: list[Origin], most_modules: int = MOST_MODULES) -> Json:
    """What covers many nodes gets the module that holds them all, and the first one's line."""
    modules = list(dict.fromkeys(origin["module"] for origin in origins if origin["module"] is not None))
    common = []
    for parts in zip(*(module.split(".") for module in modules), strict=False):
        if len(set(parts)) > 1:
            break
        common.append(parts[0])
    return {
        "module": ".".join(common) if modules else None,
        "source": next((origin["source"] for origin in origins if origin["source"]), None),
        **({"modules": modules[:most_modules]} if len(modules) > 1 and most_modules else {}),
    }
