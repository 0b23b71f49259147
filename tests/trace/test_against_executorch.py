"""The ETDump writer and the readers, held against ExecuTorch's own tools."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator.formats.pte import read_program
from tests.support.profile_helpers import slices

pytestmark = pytest.mark.xdist_group("profile")


@pytest.fixture(scope="module")
def oracle(profiled, tmp_path_factory):
    folder = tmp_path_factory.mktemp("oracle")
    files = {"ours": profiled.files["etdump"], "stock": folder / "stock.etdump"}
    script = Path(__file__).parents[1] / "support/profile_oracle.py"
    subprocess.run([sys.executable, script, profiled.model, *files.values(), folder / "answer"], check=True)
    return {**json.loads((folder / "answer").read_bytes()), "files": files}


@pytest.mark.parametrize("writer", ["ours", "stock"])
def test_converted_events_and_times_are_inspectors(oracle, writer, orchestrate, tmp_path):
    orchestrate("trace", oracle["files"][writer], "-o", "trace.json")
    origin = json.loads((tmp_path / "trace.json").read_bytes())["otherData"]["origin_ticks"]
    converted = [
        (
            *(event["args"]["block"], event["name"], event["args"]["instruction"]),
            *(
                event["cat"] == "delegate_operator",
                origin + round(event["ts"] * 1000),
                round(event["dur"] * 1000),
            ),
        )
        for event in slices(tmp_path / "trace.json")
    ]
    keys = ("block", "name", "instruction", "delegated", "start", "duration")
    assert len(converted) > 40
    assert sorted(converted) == sorted(tuple(event[key] for key in keys) for event in oracle[writer])


def test_an_inference_has_the_events_that_etdumpgen_records(oracle):
    def of_an_inference(writer):
        steady = (event for event in oracle[writer] if event["block"] == "Execute")
        return {(event["name"], event["instruction"], event["delegated"]) for event in steady}

    assert of_an_inference("ours") == of_an_inference("stock")
    assert sum(e["name"] == "Method::execute" and e["block"] == "Execute" for e in oracle["ours"]) == 20


def test_source_lines_are_inspectors(oracle, profiled):
    kernels = [row for row in profiled.profile["operators"] if row["kind"] == "kernel"]
    assert kernels
    for row in kernels:
        event = next(e for e in oracle["ours"] if e["instruction"] == int(row["id"]) and e["stacks"])
        file, line = row["source"].rsplit(":", 1)
        assert f'File "{file}", line {line},' in event["stacks"][0]


def test_the_program_reads_as_executorch_reads_it(oracle, profiled):
    method = read_program(profiled.model).methods["forward"]
    planned = {
        str(index): [list(value.shape), value.allocation.memory_id, value.allocation.offset]
        for index, value in enumerate(method.values)
        if getattr(value, "allocation", None)
    }
    assert oracle["program"] == {
        "planned_tensors": planned,
        "arenas": list(method.arenas),
        "inputs": list(method.inputs),
        "outputs": list(method.outputs),
        "args": [list(instruction.args) for instruction in method.instructions],
    }
