"""The command line from end to end, as design and docs promise it."""

import json
import shutil

import pytest

from orchestrator.formats.pte import check_program
from tests.support.command import QUICK


def results(done):
    return json.loads(done.stdout)["results"]


def test_with_no_arguments_the_demo_runs_every_default_pass_on_local(orchestrate, tmp_path):
    done = orchestrate("--json", "--time-budget", "0.2")
    document = json.loads(done.stdout)
    [folder] = (tmp_path / "runs").iterdir()
    assert document == json.loads((folder / "result.json").read_text())
    assert (document["format"], document["run_id"], document["comparisons"]) == (1, folder.name, [])
    [result] = document["results"]
    identity = [result[key] for key in ("model", "method", "device", "status", "error")]
    assert identity == ["demo", "forward", "local", "ok", None]
    latency = result["latency_ms"]
    assert 0 < latency["min"] <= latency["median"] <= latency["p90"] <= latency["p99"]
    assert latency["ci95"][0] <= latency["median"] <= latency["ci95"][1]
    assert (
        min(result["load_ms"]["median"], result["first_inference_ms"]["median"], result["trace_overhead"]) > 0
    )
    memory = result["memory"]
    assert 0 < memory["planned_bytes"] < memory["peak_heap_bytes"] < memory["peak_rss_bytes"]
    assert result["counters"]["instructions"] or result["unmeasured"]["counters.instructions"]
    assert all(result["hashes"][name] for name in ("model", "inputs", "runner"))
    assert {"etdump", "trace", "memory_timeline"} <= result["artifacts"].keys()
    assert all((folder / path).is_file() for path in result["artifacts"].values())

    raw = {path: path.read_bytes() for path in folder.glob("cases/*/raw/**/*") if path.is_file()}
    for derived in [*folder.glob("cases/*/*.*"), folder / "result.json", folder / "report.html"]:
        derived.unlink()
    orchestrate("report", folder)
    assert json.loads((folder / "result.json").read_text()) == document
    assert all(path.read_bytes() == content for path, content in raw.items())


def test_a_phone_is_found_by_its_model_and_the_run_is_uploaded(orchestrate, guest, s3, zoo, tmp_path):
    env = {**guest.env, **s3.env}
    upload = ("--upload", f"s3://{s3.bucket}/main-job")
    done = orchestrate(
        zoo("mlp"), "--device", "pixel8", *upload, *QUICK, "--passes=timing,trace", "--json", env=env
    )
    document = json.loads(done.stdout)
    [result] = document["results"]
    assert (result["device"], result["device_info"]["platform"]) == ("pixel8", "android")
    key = f"main-job/{document['run_id']}/{result['artifacts']['etdump']}"
    stored = s3.client().get_object(Bucket=s3.bucket, Key=key)["Body"].read()
    assert stored == (tmp_path / "runs" / document["run_id"] / result["artifacts"]["etdump"]).read_bytes()


def test_counts_that_are_given_are_kept_to(orchestrate, zoo, tmp_path):
    [result] = results(orchestrate(zoo("mlp"), *QUICK, "--cpus", "0", "--out", "run", "--json"))
    assert (result["threads"], result["cpus"]) == (1, [0])
    launches = [
        json.loads(path.read_text()) for path in tmp_path.glob("run/cases/*/raw/timing-*/result.json")
    ]
    assert [(len(launch["warmup_ns"]), len(launch["latency_ns"])) for launch in launches] == [(1, 5), (1, 5)]
    assert len({launch["pid"] for launch in launches}) == 2
    assert result["trace_overhead"] is None
    assert result["unmeasured"]["trace_overhead"] == "the trace pass was not asked for"


def test_a_model_that_is_slow_for_its_budget_gets_fewer_launches(orchestrate, zoo):
    [result] = results(orchestrate(zoo("work_200"), "--passes=timing", "--time-budget=0.0001", "--json"))
    assert result["latency_ms"]["launches"] == 3


def test_methods_default_to_all_where_there_is_no_forward(orchestrate, zoo):
    model = zoo("two_methods")
    assert {"encode", "decode"} <= {
        result["method"] for result in results(orchestrate(model, *QUICK, "--json"))
    }
    assert "Did you mean 'encode'" in orchestrate(model, "--method", "encod", status=2).stderr


def test_weights_are_taken_from_the_ptd_beside_the_model(orchestrate, zoo, tmp_path):
    shutil.copy(zoo("mlp_external"), tmp_path / "m.pte")
    assert "m.ptd" in orchestrate("m.pte", status=2).stderr
    shutil.copy(zoo("mlp_external").with_suffix(".ptd"), tmp_path / "weights.ptd")
    assert "data.0" in results(orchestrate("m.pte", *QUICK, "--json"))[0]["hashes"]
    shutil.copy(tmp_path / "weights.ptd", tmp_path / "other.ptd")
    assert "Both other.ptd and weights.ptd" in orchestrate("m.pte", status=2).stderr


def test_a_model_that_cannot_run_fails_alone(orchestrate, zoo):
    broken, fine = results(orchestrate(zoo("missing_backend"), zoo("mlp"), *QUICK, "--json", status=1))
    assert (broken["status"], broken["latency_ms"]["median"]) == ("failed", None)
    assert broken["backends"][0] in broken["error"]
    assert fine["status"] == "ok"


def test_a_missing_operator_is_named(orchestrate, zoo):
    [result] = results(orchestrate(zoo("missing_operator"), "--json", status=1))
    [custom] = [
        name for name in check_program(zoo("missing_operator")).operators if not name.startswith("aten::")
    ]
    assert f"no kernel for {custom}" in result["error"]
    assert len(result["failures"]) == 1


def test_names_stay_text_and_namesakes_stay_apart(orchestrate, zoo, tmp_path):
    name = "-a 'b\" $(touch pwned) é.pte"
    for folder in ("x", "y"):
        (tmp_path / folder).mkdir()
        shutil.copy(zoo("mlp"), tmp_path / folder / name)
    found = results(orchestrate(*QUICK, "--out=-o $(u) ü", "--json", "--", f"x/{name}", f"y/{name}"))
    assert [result["model"] for result in found] == [name.removesuffix(".pte")] * 2
    assert len({result["label"] for result in found}) == 2
    assert not list(tmp_path.rglob("pwned"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["absent.pte"], "absent.pte"),
        (["build/*.pte"], "No file matches"),
        (["text.pte"], "text.pte"),
        (["cut.pte"], "cut off"),
        (["devics"], "Did you mean 'devices'"),
        (["--thread", "2"], "Did you mean '--threads'"),
        (["--threads", "0"], "--threads"),
        (["--passes", "timming"], "timing"),
        (["--device", "telnet://x"], "not a device URL"),
        (["--device", "all:phones"], "tag"),
        (["--export-perfetto"], "--upload"),
        (["--resume", "nowhere"], "not a run folder"),
    ],
)
def test_bad_input_exits_2_before_anything_is_written(orchestrate, demo_model, tmp_path, arguments, expected):
    (tmp_path / "text.pte").write_text("not a model")
    (tmp_path / "cut.pte").write_bytes(demo_model.read_bytes()[:-100])
    done = orchestrate(*arguments, "--json", status=2)
    assert expected in done.stderr
    assert done.stdout == ""
    assert not (tmp_path / "runs").exists()


def test_doctor_says_what_is_missing_and_how_to_get_it(orchestrate, tmp_path):
    report = " ".join(orchestrate("doctor", env={"PATH": str(tmp_path)}).stdout.split())
    assert "missing" in report
    assert "platform-tools" in report
    (tmp_path / "devices.yaml").write_text("devices: {a: {urll: local}}")
    assert "urll" in orchestrate("doctor", env={"PATH": str(tmp_path)}, status=1).stdout


def test_the_self_test_reports_every_pass(orchestrate):
    report = orchestrate("doctor", "--device", "local").stdout
    for name in ("timing", "trace", "memory", "sustained"):
        assert f"\n{name:<9} ok: " in report
    for name in ("counters", "stacks", "energy"):
        assert f"\n{name:<9} ok: " in report or f"\n{name:<9} not measured: " in report
