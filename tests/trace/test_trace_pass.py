import json
import shutil
from pathlib import Path

import pytest

from device_agents.build.wheel_runner import host_runner
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.pipeline.documents import analyse
from tests.support.profile_helpers import Event, slices, synthetic_etdump
from tests.support.synthetic_launches import as_if_measured

pytestmark = pytest.mark.xdist_group("profile")
BLOCK = ["XnnpackBackend", "aten::native_layer_norm.out", "aten::cumsum.out"]


@pytest.fixture
def trace(orchestrate):
    def run(model, *flags, status=0):
        flags = ("--passes", "trace", "--iterations", 4, "--warmup", 0, "--json", "--out", "run", *flags)
        return json.loads(orchestrate(model, *flags, status=status).stdout)["results"][0]

    return run


@pytest.fixture
def reanalyse(profiled, tmp_path):
    """Analyses a copy of the shared run, with other raw files for its trace pass."""

    def run(etdump, **reported):
        shutil.copytree(profiled.path, tmp_path / "run")
        path = tmp_path / "run" / profiled.result["artifacts"]["etdump"]
        path.write_bytes(etdump)
        result = path.with_name("result.json")
        result.write_text(json.dumps({**json.loads(result.read_bytes()), **reported}))
        return analyse(as_if_measured(tmp_path / "run"))["results"][0]

    return run


def test_the_table_names_every_call_and_accounts_for_all_the_time(profiled):
    profile = profiled.profile
    assert [row["name"] for row in profile["operators"]] == BLOCK * 2
    assert {row["calls"] for row in profile["operators"]} == {1}
    assert any("Fully Connected" in child["type"] for child in profile["operators"][0]["children"])
    assert sum(row["self_ms"] for row in profile["by_type"]) == pytest.approx(profile["inference_ms"], 1e-4)
    parts = [profile[f"{part}_share"] for part in ("delegated", "kernel", "unattributed")]
    assert min(parts) > 0 and sum(parts) == pytest.approx(1)
    assert {row["name"]: row["instances"] for row in profile["fallbacks"]} == dict.fromkeys(BLOCK[1:], 2)
    assert not any("whole microseconds" in note for note in profile["notes"])
    assert json.loads(profiled.files["operators"].read_bytes()) == profile


def test_the_overhead_comes_from_as_many_untraced_inferences(profiled):
    launch = json.loads(profiled.files["etdump"].with_name("result.json").read_bytes())
    assert len(launch["traced_ns"]) == len(launch["untraced_ns"]) == profiled.profile["inferences"] == 20
    low, high = profiled.profile["overhead_ci95"]
    assert 0 < low <= profiled.result["trace_overhead"] <= high


def test_details_give_shapes_modules_and_the_users_own_line(profiled):
    delegate, norm, cumsum = profiled.profile["operators"][3:]
    activation = {"dtype": "float32", "shape": [8, 32]}
    assert delegate["inputs"] == delegate["outputs"] == cumsum["inputs"] == cumsum["outputs"] == [activation]
    assert [tensor["shape"] for tensor in norm["inputs"]] == [[8, 32], [32], [32]]
    assert [tensor["shape"] for tensor in norm["outputs"]] == [[8, 32], [8, 1], [8, 1]]
    assert [row["module"] for row in (delegate, norm, cumsum)] == ["1", "1.norm", "1"]
    assert {"1.widen", "1.narrow"} <= set(delegate["modules"])
    file, line = norm["source"].rsplit(":", 1)
    source = Path(__file__).parents[1] / "support/zoo" / Path(file).name
    assert "the line that the tests look for" in source.read_text().splitlines()[int(line) - 1]


def test_the_trace_has_loading_inferences_and_each_operator_once(profiled):
    events = slices(profiled.files["trace"])
    assert {event["tid"] for event in events if event["pid"] == 1} == {1}
    assert [e["name"] for e in events if e["cat"] == "load"] == [
        *("Program::load", "Program::load_method", "Method::init")
    ]
    assert sum(event["cat"] == "inference" for event in events) == 21
    calls = [event for event in events if event["cat"] in ("kernel", "delegate")]
    assert [event["name"] for event in calls] == BLOCK * 2 * 21
    assert calls[-1]["args"]["inputs"] == ["float32[8, 32]"]
    assert calls[-1]["args"]["module"] == "1"


def test_a_loop_counts_its_calls_and_is_no_fallback(trace, zoo):
    result = trace(zoo("traced_loop"), "--profile-details")
    sine = next(row for row in result["profile"]["operators"] if row["name"] == "aten::sin.out")
    assert (sine["calls"], sine["inputs"][0]["shape"], sine["module"]) == (5, [16], None)
    assert "has no ETRecord" in result["unmeasured"]["profile.operators.source"]
    assert (result["profile"]["delegated_share"], result["profile"]["fallbacks"]) == (0, [])


@pytest.mark.parametrize(("whole", "cause"), [(True, "another export"), (False, "not a readable ETRecord")])
def test_a_wrong_etrecord_is_a_warning_and_never_a_wrong_line(trace, zoo, tmp_path, whole, cause):
    record = zoo("with_fallbacks").with_suffix(".etrecord").read_bytes()
    (tmp_path / "mlp.etrecord").write_bytes(record if whole else record[:5000])
    result = trace(shutil.copy(zoo("mlp"), tmp_path), "--profile-details")
    assert cause in next(w["message"] for w in result["warnings"] if w["code"] == "etrecord_unusable")
    (row,) = result["profile"]["operators"]
    assert (row["source"], row["outputs"][0]["shape"]) == (None, [4, 8])


def test_a_runner_without_a_tracer_gives_null_and_the_reason(trace, zoo, tmp_path):
    bundle = shutil.copytree(host_runner(DEFAULT_EXECUTORCH, Monitor()).root, tmp_path / "bundle")
    manifest = bundle / "bundle.json"
    manifest.write_text(json.dumps({**json.loads(manifest.read_bytes()), "tracer": False}))
    result = trace(zoo("mlp"), "--runner", bundle)
    assert (result["status"], result["profile"], result["trace_overhead"]) == ("ok", None, None)
    assert "without the event tracer" in result["unmeasured"]["trace_overhead"]


def test_a_failed_launch_keeps_what_it_traced(trace, zoo, tmp_path):
    result = trace(zoo("missing_operator"), status=1)
    assert "zoo::mystery" in result["error"] and result["profile"] is None
    assert "Method::init" in {e["name"] for e in slices(tmp_path / "run" / result["artifacts"]["trace"])}


def test_equal_stamps_give_nulls_and_no_nan(reanalyse, tmp_path):
    stopped = [Event("DELEGATE_CALL", 7, 7, 0), Event("Method::execute", 7, 7)]
    result = reanalyse(synthetic_etdump(("Execute", stopped)), traced_ns=[0], untraced_ns=[0])
    assert (result["status"], result["trace_overhead"]) == ("ok", None)
    assert "one tick" in result["unmeasured"]["trace_overhead"]
    assert {row["share"] for row in result["profile"]["by_type"]} == {None}
    events = slices(tmp_path / "run" / result["artifacts"]["trace"])
    assert [event["dur"] for event in events if event["pid"] == 1] == [0, 0]


def test_the_overhead_ignores_drift_and_interruptions(reanalyse, profiled):
    untraced = [1000 + 100 * turn for turn in range(21)]
    traced = [round(1.1 * ns) for ns in untraced]
    traced[3], untraced[8] = 90_000, 70_000
    result = reanalyse(profiled.files["etdump"].read_bytes(), traced_ns=traced, untraced_ns=untraced)
    assert result["trace_overhead"] == pytest.approx(1.1)


def test_a_noisy_overhead_says_so(reanalyse, profiled):
    noisy = {"traced_ns": [700, 1400] * 4, "untraced_ns": [1000] * 8}
    result = reanalyse(profiled.files["etdump"].read_bytes(), **noisy)
    assert any("between 0.70x and 1.40x" in note for note in result["profile"]["notes"])


def test_a_damaged_etdump_fails_the_result_and_keeps_its_latency(reanalyse, profiled):
    result = reanalyse(profiled.files["etdump"].read_bytes()[:900])
    assert result["status"] == "failed" and "cut off" in result["error"]
    assert result["latency_ms"] == profiled.result["latency_ms"]
