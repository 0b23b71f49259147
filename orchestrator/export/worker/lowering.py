"""From captured programs to the `.pte`, its ETRecord and its operators' origins."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from device_agents.contract import Json
from device_agents.host.files import HostFile
from orchestrator.backends import BY_NAME
from orchestrator.export.request import ExportRequest
from orchestrator.export.sidecars import Sidecars
from orchestrator.export.worker import backends
from orchestrator.export.worker.sources import Example
from orchestrator.formats.etrecord import MethodOrigins, method_origins, read_etrecord
from orchestrator.formats.origins import encode_origins


def lower(
    programs: Mapping[str, Any], example: Example, request: ExportRequest, sidecars: Sidecars, etrecord: bool
) -> Json:
    """`programs` are by method. Returns facts for the metadata."""
    from executorch.exir import ExecutorchBackendConfig
    from executorch.exir.passes import MemoryPlanningPass
    from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass

    if request.quantize != "none":
        import executorch.kernels.quantized  # noqa: F401  (for the quantized operators left undelegated)

    exporter = backends.exporter_of(request)
    # The LLM kernels and torchao's operators are outside the core set that is otherwise checked for.
    targets = (str(node.target) for program in programs.values() for node in program.graph.nodes)
    extended = example.is_language_model or any(target.startswith("torchao.") for target in targets)
    with exporter.watching():
        edge = exporter.to_edge(programs, example.getters, extended)
    facts = _delegation([edge.exported_program(name) for name in programs])
    # Without this pass a model's state would start from whatever the memory holds. A KV cache is written
    # before it is read, and its zeros would only swell the file.
    passes = [] if example.is_language_model else [InitializedMutableBufferPass([""])]
    # A decoder reads its encoder's outputs where they are, instead of copying them for each token.
    first = next(iter(programs))
    planning = {name: MemoryPlanningPass(alloc_graph_input=name == first) for name in programs}
    final = edge.to_executorch(
        ExecutorchBackendConfig(
            passes=passes, memory_planning_pass=planning, do_quant_fusion_and_const_prop=extended
        )
    )
    with sidecars.model.open("wb") as stream:
        final.write_to_file(stream)
    if etrecord:
        final.get_etrecord().save(str(sidecars.etrecord))
    if BY_NAME[request.backend].renumbers_handles:
        origins = final_origins(final, programs)
    else:
        origins = read_etrecord(sidecars.etrecord) if etrecord else _origins(final)
    for method in origins.values():
        exporter.add_what_it_saw(method)
        if request.source.kind in ("hub", "hub_folder"):
            _name_as_in_the_checkpoint(method)
    sidecars.origins.write_text(encode_origins(origins, HostFile.of(sidecars.model).sha256))
    return {
        "mutated_inputs": len(final.exported_program(first).graph_signature.user_inputs_to_mutate),
        **facts,
    }


def _origins(final: Any) -> dict[str, MethodOrigins]:
    """From the graphs that an ETRecord would hold, without writing its copies of the weights."""
    from executorch.exir.serde.serialize import serialize

    edge = final.get_etrecord().edge_dialect_program
    return {
        method: method_origins(
            handles, json.loads(serialize(edge[method] if isinstance(edge, dict) else edge).exported_program)
        )
        for method, handles in final.debug_handle_map.items()
        if handles
    }


def final_origins(final: Any, methods: Iterable[str]) -> dict[str, MethodOrigins]:
    """From the graphs that were emitted, which need no ETRecord."""
    maps = {name: final.debug_handle_map[name] for name in methods}
    return {
        name: method_origins(handles, list(_nodes(final.exported_program(name).graph_module, handles)))
        for name, handles in maps.items()
    }


def _nodes(module: Any, handles: Any) -> Iterator[Json]:
    """As an ETRecord has them. Outside a delegate, a node has its instruction's number for a handle."""
    for child in module.children():
        inner = getattr(child, "original_module", None)
        yield from _nodes(inner.graph_module, None) if inner else _nodes(child, handles)
    for node in module.graph.nodes if hasattr(module, "graph") else ():
        if schema := getattr(node.target, "_schema", None):
            handle = node.meta.get("debug_handle")
            stack = (node.meta.get("nn_module_stack") or {}).values()
            metadata = {
                "debug_handle": handles.get(handle) if handles else handle,
                "nn_module_stack": ";".join(f",{path}," for path, _ in stack),
                "stack_trace": node.meta.get("stack_trace") or "",
                "torch_fn": ";".join(node.meta.get("torch_fn") or ()),
            }
            yield {"target": schema.name, "metadata": metadata}


def _delegation(programs: list[Any]) -> Json:
    from executorch.devtools.backend_debug import get_delegation_info

    found = [get_delegation_info(program.graph_module) for program in programs]
    # Picking one of a call's results is a node of the graph, but no work.
    counts = [
        count for one in found for name, count in one.delegation_by_operator.items() if name != "getitem"
    ]
    undelegated: Counter[str] = Counter()
    for count in counts:
        undelegated += Counter({count.op_type: count.non_delegated})
    delegated = sum(count.delegated for count in counts)
    total = delegated + undelegated.total()
    return {
        "operators": total,
        "delegated_operators": delegated,
        "delegated_share": delegated / total if total else None,
        "delegate_calls": sum(one.num_delegated_subgraphs for one in found),
        "undelegated": dict(undelegated),
    }


def _name_as_in_the_checkpoint(origins: MethodOrigins) -> None:
    """Without the wrapper that gives a Hugging Face model a plain call."""
    compiled = (node for nodes in origins.get("inner", {}).values() for node in nodes.values())
    for origin in (*origins["nodes"].values(), *compiled):
        origin["module"] = origin["module"] and origin["module"].partition(".")[2]
