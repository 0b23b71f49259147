import json

import pytest

from orchestrator.analysis.memory import plan
from orchestrator.analysis.memory.lifetimes import planned_tensors
from orchestrator.formats.program import Allocation, Instruction, Method, Tensor
from orchestrator.formats.pte import read_program
from tests.support.memory.upstream import both_plans


def forward(path):
    return read_program(path).methods["forward"]


def synthetic(places, instructions, arena):
    """A method of byte tensors, each at an (offset, size). The first is its input, the last its output."""
    values = tuple(
        Tensor("uint8", 1, (size,), (0,), "static", Allocation(1, offset), 0, None, False)
        for offset, size in places
    )
    return Method("forward", values, (0,), (len(values) - 1,), (tuple(instructions),), (), (), (0, arena))


def lifetimes(method):
    return [(one.offset, one.bytes, one.first_step, one.last_step) for one in planned_tensors(method)]


@pytest.mark.parametrize("name", ["plan_branchy", "plan_delegated", "plan_stateful", "plan_dynamic"])
def test_the_plan_matches_executorchs_own_tensor_by_tensor(zoo, tmp_path, name):
    method = forward(zoo(name))
    plan.write_plan_trace(tmp_path / "plan.json", method, planned_tensors(method))
    ours, upstream = both_plans(tmp_path / "plan.json", zoo(name))
    assert ours == upstream
    assert len(ours) > len(method.instructions)


def test_a_fully_delegated_program_has_a_plan_too(zoo):
    tensors = planned_tensors(forward(zoo("mlp")))
    assert [(one.category, one.bytes, one.first_step, one.last_step) for one in tensors] == [
        ("input", 4 * 32 * 4, 0, 1),
        ("activation", 4 * 8 * 4, 1, 2),
    ]


def test_outputs_that_nothing_reads_are_temporary(zoo):
    temporary = [one for one in planned_tensors(forward(zoo("plan_branchy"))) if one.category == "temporary"]
    assert sorted(one.producer.split(".")[0] for one in temporary) == [
        "aten::max_pool2d_with_indices",
        "aten::native_layer_norm",
        "aten::native_layer_norm",
    ]


def test_waste_is_the_arena_less_the_most_that_is_live_at_once():
    calls = [Instruction("kernel", "op", (0, 1, 1)), Instruction("kernel", "op", (1, 2, 2))]
    method = synthetic([(0, 100), (100, 30), (200, 50)], calls, arena=250)
    assert plan.describe_arenas(method, planned_tensors(method)) == [
        {"memory_id": 1, "bytes": 250, "lower_bound_bytes": 130, "waste_bytes": 120, "tensors": 3}
    ]


def test_a_delegates_scratch_lives_for_its_call():
    call = Instruction("delegate", "Backend", (0, 1), scratch=((Allocation(1, 32), 64),))
    assert lifetimes(synthetic([(0, 16), (16, 16)], [call], arena=96)) == [
        (0, 16, 0, 1),
        (16, 16, 1, 2),
        (32, 64, 1, 1),
    ]


def test_a_view_just_before_a_delegates_output_is_an_input():
    calls = [Instruction("kernel", "op", (0, 1, 1)), Instruction("delegate", "Backend", (2, 3))]
    method = synthetic([(0, 16), (16, 16), (16, 16), (0, 16)], calls, arena=32)
    assert lifetimes(method) == [(0, 16, 0, 1), (16, 16, 1, 2), (0, 16, 2, 3)]


def test_a_result_written_inside_a_live_tensor_is_that_tensor():
    method = synthetic([(0, 64), (16, 16)], [Instruction("kernel", "op", (0, 1, 1))], arena=64)
    assert lifetimes(method) == [(0, 64, 0, 2)]


def test_a_very_large_plan_draws_its_state_once_and_says_so(tmp_path):
    state, steps = 500, 500
    calls = [Instruction("kernel", "op", (1 + step % state, state + 1, state + 1)) for step in range(steps)]
    method = synthetic([(16 * index, 16) for index in range(state + 2)], calls, arena=16 * (state + 2))
    plan.write_plan_trace(tmp_path / "plan.json", method, planned_tensors(method))
    trace = json.loads((tmp_path / "plan.json").read_text())
    assert trace["metadata"]["state_drawn_once"]
    assert sum(event.get("args", {}).get("category") == "state" for event in trace["traceEvents"]) == state
