"""What the model's files say of each operator. The run folder keeps neither the blobs nor the ETRecord."""

from collections.abc import Iterable, Sequence

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.formats.etrecord import MethodOrigins, Origin, operator_name
from orchestrator.formats.operands import described_operands
from orchestrator.formats.origins import load_origins, of_another_export, origins_of
from orchestrator.formats.program import Instruction
from orchestrator.formats.pte import read_program, read_xnnpack_graphs
from orchestrator.formats.xnnpack import PRODUCTS, Graph
from orchestrator.plan.model import Case
from orchestrator.readings.lineage import lineage
from orchestrator.readings.work import kernel_work

MOST_MODULES = 8
_PRODUCT_NAMES = ("conv", "linear", "mm", "matmul")


def describe(case: Case, xnnpack_calls: Sequence[Json]) -> Json:
    """`instructions` by index, and `inner` by index and then by the operator's name."""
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
            remedy = "Save one as NAME.etrecord beside NAME.pte, as `orchestrate export` does."
            return {**note, "reason": f"{case.model} has no ETRecord. {remedy}"}
        origins = origins_of(every, case.method, instructions)
        graphs = read_xnnpack_graphs(model.path, case.method) if xnnpack_calls else {}
        note["inner"] = _inner(instructions, graphs, xnnpack_calls, origins)
    except UsageError as problem:
        return {**note, "reason": str(problem), "remedy": problem.remedy, "error": problem.message}
    for place, handles in origins["handles"].items():
        index = int(place)
        own = _known(origins, handles if isinstance(handles, list) else [handles])
        rows[index].update(_summarise(own))
        if own and not isinstance(handles, list):
            name = operator_name(instructions[index].name)
            rows[index].update(torch_ops=_called(own), refusal=own[0].get("refusals", {}).get(name))
    return note


def _inner(
    instructions: Sequence[Instruction],
    graphs: dict[int, Graph],
    calls: Sequence[Json],
    origins: MethodOrigins,
) -> Json:
    inner: Json = {}
    for call in calls:
        index = call["instruction"]
        if call["graph"] and (graph := graphs.get(instructions[index].target)):
            _check_products(graph, origins)
            matches = lineage(graph, call["graph"]).items()
            found = {name: _known(origins, (node.handle for node in nodes)) for name, nodes in matches}
            inner[index] = {
                name: {**_summarise(own, 0), "torch_ops": _called(own)} for name, own in found.items() if own
            }
    return inner


def _check_products(graph: Graph, origins: MethodOrigins) -> None:
    """Any two models that are one delegate call have the same instructions, but not the same handles."""
    for node in graph.nodes:
        if node.kind in PRODUCTS and node.handle is not None:
            names = " ".join(
                name for origin in _known(origins, [node.handle]) for name in origin["operators"]
            )
            if not any(word in names for word in _PRODUCT_NAMES):
                raise of_another_export()


def _known(origins: MethodOrigins, handles: Iterable[int | None]) -> list[Origin]:
    return [origin for handle in handles if (origin := origins["nodes"].get(str(handle)))]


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
