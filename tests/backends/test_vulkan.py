"""A real export for Vulkan. No wheel has its runtime, so the events are synthetic, or recorded."""

import json
from types import SimpleNamespace

import pytest

from device_agents.host.files import HostFile
from orchestrator import backends
from orchestrator.analysis.trace.accelerators import accelerators
from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.recording import Recording
from orchestrator.analysis.trace.table import operator_table
from orchestrator.analysis.trace.tally import Tally
from orchestrator.catalogue.warnings import Doubt, casting
from orchestrator.formats.etdump import read_etdump
from orchestrator.formats.pte import read_program
from orchestrator.passes.operator_details import describe
from tests.support.profile_helpers import Event, slices, synthetic_etdump

pytestmark = pytest.mark.xdist_group("vulkan")
VULKAN = backends.BY_NAME["vulkan"]
GPU_CLOCK = 7_000_000_000


@pytest.fixture(scope="module")
def model(command):
    return command("export", "networks.py:split", "--backend", "vulkan").path / "model.pte"


@pytest.fixture(scope="module")
def note(model):
    case = SimpleNamespace(model="split", method="forward", files={"model": HostFile.of(model)})
    return json.loads(json.dumps(describe(case, {})))


def shader(number, kernel, operator, node, start, end, instruction):
    label = {
        "operator": {"name": operator, "delegate_node_id": node, "args": [{"type": "TENSOR"}] * 60},
        "kernel_name": kernel,
        "dispatch_id": number,
    }
    return Event(json.dumps(label), GPU_CLOCK + start, GPU_CLOCK + end, instruction, in_delegate=True)


@pytest.fixture
def etdump(note, tmp_path):
    call = max(map(int, note["nodes"]))
    last = len(note["nodes"][str(call)]) - 1
    events = [
        Event("ETVK_COMPUTE_GRAPH_EXECUTE", 2_000, 10_000, call, in_delegate=True),
        shader(1, "conv2d_clamp_float", "et_vk.conv_with_clamp.default", 0, 0, 4_000, call),
        shader(2, "linear_float", "aten.linear.default", last, 4_500, 5_500, call),
        shader(3, "image_to_nchw_float", "aten.linear.default", last, 5_500, 6_000, call),
        Event("ETVK_EXECUTE", 1_100, 10_900, call, in_delegate=True),
        Event("DELEGATE_CALL", 1_000, 11_000, call),
        Event("Method::execute", 1_000, 11_000),
    ]
    (tmp_path / "synthetic.etdump").write_bytes(synthetic_etdump(("Execute", events)))
    return tmp_path / "synthetic.etdump"


def test_shaders_get_names_modules_and_the_gpus_times(model, note, etdump):
    inner = {(int(call), name): node for call, nodes in note["nodes"].items() for name, node in nodes.items()}
    recording = Recording(read_etdump(etdump), read_program(model).methods["forward"])
    profile = operator_table(Tally([recording]), Facts(note, {}, inner, backends=[VULKAN]))
    rows = [(row["type"], row["module"], row["self_ms"]) for row in profile["operators"][0]["children"]]
    assert rows == [
        ("conv_with_clamp (conv2d_clamp_float)", "body", 0.004),
        ("linear (linear_float)", "head", 0.001),
        ("Copy (image_to_nchw_float)", None, 0.0005),
    ]
    [gpu] = accelerators(profile)
    assert (gpu["busy_ms"], gpu["unused_ms"]) == pytest.approx((0.0055, 0.0045))


def test_each_call_has_its_own_modules_and_a_fallback_its_reason(note):
    first, second = ([node["module"] for node in nodes.values()] for nodes in note["nodes"].values())
    assert first == ["stem"] and (second[0], second[1], second[-1]) == ("body", "pool", "head")
    [fallback] = [row for row in note["instructions"].values() if row.get("refusal")]
    assert fallback["module"] == "odd" and fallback["refusal"].startswith("Vulkan: ")


def test_shaders_have_a_track_of_their_own_inside_the_wait(orchestrate, etdump, tmp_path):
    orchestrate("trace", etdump, "-o", "trace.json")
    found = {event["name"]: event for event in slices(tmp_path / "trace.json")}
    wait, first = found["Submit and wait for the GPU"], found["conv_with_clamp (conv2d_clamp_float) #1"]
    assert first["tid"] != wait["tid"] and (first["ts"], first["dur"]) == (wait["ts"], 4)


def test_every_shader_of_a_real_recording_is_read(orchestrate, samples, tmp_path):
    orchestrate("trace", samples / "vulkan.etdump", "-o", "trace.json")
    names = {event["name"] for event in slices(tmp_path / "trace.json")}
    assert "mean (mean2d_float) #3" in names
    assert not [name for name in names if name.startswith("{") or "unreadable" in name]


@pytest.mark.parametrize("tracer", [True, False])
def test_a_tracer_build_puts_the_latency_in_doubt(tracer):
    result = {"runner": {"tracer": tracer}, "warnings": []}
    VULKAN.qualify(result, [{}])
    assert bool(casting(Doubt.TIMES, result["warnings"])) == tracer


def test_the_default_runner_is_refused_before_the_push_with_the_steps(command, model):
    run = command(model, status=1)
    assert "VulkanBackend, which this runner lacks" in run.said and "--executorch-prefix" in run.said
    assert not list(run.path.rglob("job.json"))
