"""Prints what ExecuTorch's own tools make of a model and of ETDumps. It runs only as a subprocess."""

import json
import sys
from pathlib import Path

import torch
from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale
from executorch.exir._serialize._program import deserialize_pte_binary
from executorch.runtime import Runtime


def record_with_etdumpgen(model, path):
    program = Runtime.get().load_program(model, enable_etdump=True, debug_buffer_size=0)
    method = program.load_method("forward")
    for _ in range(3):
        method.execute([torch.randn(8, 32)])
    program.write_etdump_result_to_file(path, f"{path}.buffer")


def inspect(path, etrecord=None):
    inspector = Inspector(etdump_path=path, etrecord=etrecord, target_time_scale=TimeScale.NS)
    return [
        {
            "block": block.name,
            "name": event.name,
            "instruction": event._instruction_id,
            "delegated": event.is_delegated_op,
            "start": start,
            "duration": duration,
            "stacks": list(event.stack_traces.values()),
        }
        for block in inspector.event_blocks
        for event in block.events
        if event.perf_data
        for start, duration in zip(event.start_time, event.perf_data.raw, strict=True)
    ]


def describe(model):
    plan = deserialize_pte_binary(Path(model).read_bytes()).program.execution_plan[0]
    tensors = {}
    for index, value in enumerate(plan.values):
        if place := getattr(value.val, "allocation_info", None):
            tensors[index] = [value.val.sizes, place.memory_id, place.memory_offset]
    return {
        "planned_tensors": tensors,
        "arenas": plan.non_const_buffer_sizes,
        "inputs": plan.inputs,
        "outputs": plan.outputs,
        "args": [step.instr_args.args for step in plan.chains[0].instructions],
    }


if __name__ == "__main__":
    model, ours, stock, answer = sys.argv[1:]
    record_with_etdumpgen(model, stock)
    etrecord = str(Path(model).with_suffix(".etrecord"))
    found = {"ours": inspect(ours, etrecord), "stock": inspect(stock), "program": describe(model)}
    Path(answer).write_text(json.dumps(found))
