"""Real exports for QNN, on Qualcomm's real simulator."""

import json
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from device_agents import qnn as sdk
from device_agents.build.wheel_runner import host_runner
from device_agents.contract import DeviceInfo, Monitor
from device_agents.errors import DeviceError
from device_agents.host.files import HostFile
from orchestrator import backends
from orchestrator.backends.programs import check_runs
from orchestrator.catalogue.metrics import measured
from orchestrator.cli.main import attempt
from tests.support import qnn
from tests.support.profile_helpers import slices
from tests.support.report_page import card, text

pytestmark = [
    pytest.mark.skipif(not qnn.HAS_SIMULATOR, reason="Qualcomm's simulator is for x86-64 Linux"),
    pytest.mark.xdist_group("qnn"),
]
FOR_QNN = ("--backend", "qnn", "--soc", "sm8650")
PHONE = DeviceInfo("android", "aarch64", "phone", "adb", soc="QTI SM8650")


@pytest.fixture(scope="module")
def on_qnn(command):
    return lambda *words, **options: command(*words, env=qnn.environment(), **options)


@pytest.fixture(scope="module")
def sweep(on_qnn):
    return on_qnn("networks.py:split", "--backend", "xnnpack,qnn", "--soc", "sm8650", "--iterations", 5)


@pytest.fixture(scope="module")
def simulated(sweep):
    return sweep.document["results"][1]


@pytest.fixture(scope="module")
def model(sweep):
    return Path(json.loads((sweep.path / "plan.json").read_text())["cases"][1]["files"]["model"]["path"])


@pytest.fixture(scope="module")
def wider(on_qnn):
    return on_qnn("export", "networks.py:wider", *FOR_QNN).path / "model.pte"


@pytest.fixture(scope="module")
def runner():
    return host_runner("1.6.0", Monitor())


def inside(result):
    return [child for call in result["profile"]["operators"] for child in call["children"]]


def test_a_simulated_result_has_checked_outputs_and_no_times(sweep, simulated):
    assert simulated["simulated"] and simulated["correctness"]["status"] == "passed"
    assert (simulated["export"]["dtype"], simulated["export"]["soc"]) == ("fp16", "SM8650")
    assert measured(simulated).keys() <= {"model_bytes", "planned_bytes"}
    assert "simulator" in simulated["unmeasured"]["latency_ms"]
    assert {row["self_ms"] for row in inside(simulated)} == {None}
    schema = json.loads((qnn.ROOT / "orchestrator/schemas/result.schema.json").read_text())
    jsonschema.validate(sweep.document, schema)


def test_a_sweep_says_what_can_be_compared(sweep, simulated):
    real = sweep.document["results"][0]
    assert not real["simulated"] and real["latency_ms"]["median"] and real["export"]["dtype"] == "fp32"
    assert "relative" not in simulated
    assert "Outputs, quality, size and fallbacks can be compared" in sweep.said


def test_cycles_have_modules_and_a_convolution_gets_those_of_its_relu(sweep, simulated):
    rows = inside(simulated)
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    assert sum(row["cycles"] for row in rows) == simulated["profile"]["accelerators"][0]["cycles"]
    convolutions = {row["module"]: row["cycles"] for row in rows if "convolution" in row["name"]}
    assert convolutions.keys() == {"stem", "body"} and all(convolutions.values())
    assert next(row["module"] for row in rows if "permute" in row["name"]) == "stem"
    assert not any("Accelerator" in row["name"] for row in rows)
    trace = slices(sweep.path / simulated["artifacts"]["trace"])
    assert any(event["args"].get("cycles") for event in trace)


def test_a_fallback_has_its_module_and_its_reason(sweep, simulated):
    [cause] = simulated["profile"]["fallback_causes"]
    assert (cause["module"], cause["refusals"], cause["share"]) == ("odd", ["QNN has no such operator"], None)
    assert "fmod in odd" in sweep.said


def test_the_page_shows_each_layers_processor(page, sweep, simulated):
    page.goto((sweep.path / "report.html").as_uri())
    page.get_by_label("Result").select_option(index=1)
    rows = card(page, "Layers by processor").locator("tbody tr")
    rows.first.wait_for()
    assert text(rows.first.locator("td").last) == "1"  # in the order in which they ran
    places = {(text(row).split()[0], text(row.locator("td").nth(1))) for row in rows.all()}
    assert {("stem", "NPU"), ("odd", "CPU"), ("body", "NPU")} <= places


def test_int8_keeps_a_module_in_fp16_and_measures_quality(on_qnn, tmp_path):
    for seed, name in enumerate(("calibration", "samples")):
        np.savez(tmp_path / name, x=np.random.default_rng(seed).standard_normal((4, 3, 16, 16), np.float32))
    files = [f"--{name}={tmp_path / name}.npz" for name in ("calibration", "samples")]
    run = on_qnn("networks.py:pooled", *FOR_QNN, "--precision", "int8", "--keep", "body=fp16", *files)
    [result] = run.document["results"]
    assert result["correctness"]["status"] == "passed"
    assert result["quality"]["samples"] == 4 and 20 < result["quality"]["sqnr_db"] < 60
    assert "body" in {row["module"] for row in inside(result) if "to_copy" in row["name"]}
    assert [cause["module"] for cause in result["profile"]["fallback_causes"]] == ["odd.0"]
    assert [row["module"] for row in inside(result) if "max_pool" in row["name"]] == ["odd.1"]


def test_simulated_times_reach_no_budget_or_ranking(on_qnn, model):
    run = on_qnn(model, "--passes", "timing", "--budget", "latency=100s", "--best", "latency", status=1)
    [budget] = run.document["results"][0]["budgets"]
    assert budget["broken"] is None and "simulator" in budget["reason"]
    assert run.document["best"][0]["winner"] is None


def test_ab_names_the_layer_and_gives_simulated_times_no_verdict(on_qnn, model, wider):
    run = on_qnn("ab", model, wider, status=1)
    latency = run.document["comparisons"][0]
    assert (latency["verdict"], latency["ratio"]) == ("missing", None) and "simulator" in latency["reason"]
    assert "body" in {row["module"] for row in latency["programs"]["differences"]}
    assert "stem" not in {row["module"] for row in latency["programs"]["differences"]}


def test_on_an_npu_the_sides_alternate_and_only_traces_are_profiled(model, wider, monkeypatch, tmp_path):
    """The simulator is passed off as an NPU, so this shows the path of a phone, and none of its times."""
    monkeypatch.setattr(backends.BY_NAME["qnn"], "simulator", lambda arch: None)
    monkeypatch.setenv(sdk.HTP_VARIABLE, str(qnn.filled_folder() / "onnxruntime_qnn" / sdk.HTP))
    flags = ["--passes=timing,trace,memory", "--launches=2", "--iterations=2", "--warmup=0"]
    attempt(["ab", str(model), str(wider), *flags, f"--out={tmp_path / 'run'}"])
    document = json.loads((tmp_path / "run/result.json").read_text())
    new, latency = document["results"][1], document["comparisons"][0]
    assert new["status"] == "ok" and not new["simulated"], new["error"]
    assert latency["design"] == "alternating" and "modules" in latency
    assert any("both use the NPU" in warning["message"] for warning in latency["warnings"])
    assert any("NPU's own memory" in caveat for caveat in new["caveats"])
    assert sum(row["self_ms"] for row in inside(new)) <= new["profile"]["inference_ms"]
    jobs = [json.loads(path.read_text()) for path in tmp_path.rglob("job.json")]
    levels = {(job["pass"], job["backend_options"][0]["value"]) for job in jobs}
    assert levels == {("timing", 0), ("memory", 0), ("trace", 2)}


def test_inspect_gives_the_chip_and_the_versions(orchestrate, model):
    assert "Compiled for: SM8650, QAIRT 2.51.0, Hexagon V75" in orchestrate("inspect", model).stdout


def test_no_run_or_bundle_carries_qualcomms_libraries(sweep, runner):
    assert "lib/libexecutorch_backend_qnn.so" in runner.files
    assert not [name for name in runner.files if "libQnn" in name] + list(sweep.path.rglob("libQnn*"))


def test_all_that_stands_in_a_phones_way_is_named_at_once(model, runner, tmp_path):
    check_runs(model, PHONE, runner)
    old = tmp_path / sdk.HTP
    old.write_bytes(b"synthetic v2.47.0.260101123456")
    lacking = replace(runner, backends=(), files={f"lib/{sdk.HTP}": HostFile.of(old)})
    with pytest.raises(DeviceError) as refusal:
        check_runs(model, replace(PHONE, soc="QTI SM8750"), lacking)
    named = ("SM8650", "--soc SM8750", "2.51.0", "2.47.0", "libQnnHtpV79Skel.so", "--target android")
    assert [part for part in named if part not in str(refusal.value)] == []
    with pytest.raises(DeviceError, match="is not Qualcomm's"):
        check_runs(model, replace(PHONE, soc="Google Tensor G3"), runner)


def test_a_users_older_sdk_wins_and_is_refused_before_any_launch(command, model, tmp_path):
    library = tmp_path / sdk.HOST_FOLDER / sdk.HTP
    library.parent.mkdir(parents=True)
    library.write_bytes(b"synthetic v2.47.0.260101123456")
    run = command(model, env={**qnn.environment(), sdk.SDK_VARIABLE: str(tmp_path)}, status=1)
    assert "QAIRT 2.51.0, and the runner has the older QAIRT 2.47.0" in run.said
    assert not list(run.path.rglob("job.json"))
