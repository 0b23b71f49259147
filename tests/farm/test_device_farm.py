import json
import os
import shutil
import signal
import zipfile

import pytest

from device_agents.build.wheel_runner import portable_runner
from device_agents.contract import Monitor
from orchestrator.catalogue.settings import DEFAULT_EXECUTORCH
from orchestrator.farm.collect import unpack
from tests.support.apple.phone import PHONE_UDID
from tests.support.command import ANY_VERDICT, QUICK, started, wait_until
from tests.support.farm.service import MINUTES_A_JOB, POOL, PROJECT, phone

ON_POOL = ("--device", "devicefarm://Flagships", "--out", "run", "--json", *QUICK)


@pytest.fixture
def lab_farm(farm, guest):
    """A farm whose every phone is the lab's."""
    farm.udid, farm.host_env = guest.phone.serial, {**guest.phone.env, "PATH": os.environ["PATH"]}
    return farm


@pytest.fixture
def ios_tool():
    return "devicectl"


@pytest.fixture
def on_iphones(farm, iphone, ios_bundle, tmp_path):
    """The flags for a farm of stand-in iPhones, which are much quicker than the lab's emulated phone."""
    bundle = ios_bundle()
    iphone.install(bundle.root / "ptebench.app")
    farm.platform, farm.udid, farm.phones = "ios", PHONE_UDID, [phone("Apple iPhone 15", "17.4")]
    farm.host_env = {name: os.environ[name] for name in ("PATH", "STAND_IN_PHONE", "ORCHESTRATE_LEASES")}
    (tmp_path / "devices.yaml").write_text("devices: {cloud: {url: 'devicefarm://Flagships', platform: ios}}")
    return (
        "--device=cloud",
        f"--runner={bundle.root}",
        "--out=run",
        "--json",
        "--passes=timing",
        "--launches=1",
    )


def test_a_pool_gives_an_ordinary_run_folder_despite_throttling_and_broken_transfers(
    orchestrate, lab_farm, zoo, tmp_path
):
    lab_farm.throttle, lab_farm.broken_transfers = 1, 8
    lab_farm.forced_result = "FAILED"
    done = orchestrate(zoo("with_fallbacks"), *ON_POOL, "--passes", "timing,trace", "--launches", "1")

    document = json.loads(done.stdout)
    [result] = document["results"]
    assert (result["device"], result["variant"]) == (
        "devicefarm://Flagships",
        {"phone": "Google Pixel 8 (14)"},
    )
    assert result["device_info"]["arch"] == "aarch64"
    assert result["latency_ms"]["median"] > 0
    assert (tmp_path / "run" / result["artifacts"]["etdump"]).is_file()
    assert "1.widen" in {row["module"] for row in result["profile"]["by_module"]}
    assert document["device_farm"][0]["device_minutes"] == MINUTES_A_JOB
    [request] = lab_farm.requests("ScheduleRun")
    assert (request["projectArn"], request["devicePoolArn"]) == (PROJECT, POOL)
    assert request["executionConfiguration"]["videoCapture"] is False
    assert request["test"]["parameters"] == {"app_performance_monitoring": "false"}
    with zipfile.ZipFile(lab_farm.uploads[request["test"]["testPackageArn"]]["path"]) as package:
        packed = {name.split("/", 2)[2] for name in package.namelist() if name.startswith("runners/")}
    runner = portable_runner("aarch64", DEFAULT_EXECUTORCH, Monitor())
    assert runner.programs["default"] in packed
    assert runner.files.keys() - packed  # what the model does not call stays behind
    stored = [path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(b"secret" in content for content in [done.stderr.encode(), *stored])


def test_both_sides_of_an_ab_run_in_one_job(orchestrate, lab_farm, zoo):
    done = orchestrate("ab", zoo("mlp"), zoo("mlp"), *ON_POOL, status=ANY_VERDICT)
    latency = next(c for c in json.loads(done.stdout)["comparisons"] if c["metric"] == "latency")
    assert latency["design"] == "turns"
    assert latency["ratio"] > 0
    assert len(lab_farm.requests("ScheduleRun")) == 1


def test_work_past_the_size_limit_goes_into_a_second_run_on_the_same_model(
    orchestrate, farm, on_iphones, zoo, tmp_path
):
    for name in "ab":
        shutil.copy(zoo("mlp"), tmp_path / f"{name}.pte")
    # 4,000 samples of three to six digits take 16 to 28 kB, and other files 5 kB: one case fits, never two.
    farm.work_changes = [{"keep_bytes": 35_000}]
    done = orchestrate("a.pte", "b.pte", *on_iphones, "--warmup=0", "--iterations=4000")
    assert [result["status"] for result in json.loads(done.stdout)["results"]] == ["ok", "ok"]
    _, second = farm.requests("ScheduleRun")
    [rule] = second["deviceSelectionConfiguration"]["filters"]
    assert rule["values"] == [farm.phones[0]["arn"]]


def test_a_case_that_outlasts_a_job_fails_and_the_next_is_still_measured(
    orchestrate, farm, on_iphones, zoo, tmp_path
):
    farm.work_changes = [{"seconds": 0}]
    (tmp_path / "suite.yaml").write_text(
        f"models:\n  - {{name: endless, path: {zoo('work_200')}, iterations: 10000000}}\n"
        f"  - {{name: short, path: {zoo('mlp')}, iterations: 3}}\n"
    )
    done = orchestrate(*on_iphones, status=1)
    endless, short = json.loads(done.stdout)["results"]
    assert "150 minutes" in endless["error"]
    assert short["status"] == "ok"


def test_ctrl_c_stops_the_remote_run_and_resume_schedules_it_again(orchestrate, farm, on_iphones, tmp_path):
    farm.released.clear()
    with started(*on_iphones, "--iterations=3", cwd=tmp_path) as process:
        wait_until(lambda: farm.requests("GetRun"))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert farm.requests("StopRun") == [{"arn": next(iter(farm.runs))}]

    farm.released.set()
    document = json.loads(orchestrate("--resume", "run", "--json").stdout)
    assert [run["result"] for run in document["device_farm"]] == ["STOPPED", "PASSED"]


def test_resume_reattaches_even_if_the_runs_arn_was_never_written(orchestrate, farm, on_iphones, tmp_path):
    farm.released.clear()
    with started(*on_iphones, "--iterations=3", cwd=tmp_path) as process:
        wait_until(lambda: farm.requests("GetRun"))
        process.kill()
    [note] = tmp_path.glob("run/farm/*/scheduled.json")
    note.unlink()
    farm.released.set()
    [result] = json.loads(orchestrate("--resume", "run", "--json").stdout)["results"]
    assert result["status"] == "ok"
    assert len(farm.requests("ScheduleRun")) == 1


def test_a_run_that_a_lost_answer_started_twice_is_paid_for_once(farm, on_iphones, tmp_path):
    farm.lose_answer_to = "ScheduleRun"
    farm.released.clear()
    with started(*on_iphones, cwd=tmp_path) as process:
        wait_until(lambda: farm.requests("GetRun") or process.poll())
    twin, kept = farm.runs
    assert (farm.requests("StopRun"), farm.requests("GetRun")[0]) == ([{"arn": twin}], {"arn": kept})


def test_each_iphone_of_a_pool_runs_the_app_that_the_farm_installed(orchestrate, farm, on_iphones):
    farm.phones = [phone("iPhone $(id)", "18"), phone("iPhone $(id)+", "18")]
    done = orchestrate(*on_iphones, "--iterations=3")
    results = json.loads(done.stdout)["results"]
    assert [result["variant"]["phone"] for result in results] == ["iPhone $(id) (18)", "iPhone $(id)+ (18)"]
    assert results[0]["device_state"] != results[1]["device_state"]
    assert {result["device_info"]["platform"] for result in results} == {"ios"}
    assert f"{2 * MINUTES_A_JOB} device minutes" in done.stderr
    [request] = farm.requests("ScheduleRun")
    with zipfile.ZipFile(farm.uploads[request["appArn"]]["path"]) as app:
        assert "Payload/ptebench.app/Info.plist" in app.namelist()


@pytest.mark.parametrize(("limit", "jobs"), [({}, 2), ({"maxDevices": 1}, 1)])
def test_a_mixed_pool_is_kept_to_one_platform(orchestrate, farm, on_iphones, limit, jobs):
    farm.phones = [phone("Google Pixel 8", "14"), phone("iPhone 15", "17"), phone("iPhone 16", "18")]
    farm.pool_limit = limit
    results = json.loads(orchestrate(*on_iphones, "--iterations=3").stdout)["results"]
    assert [result["variant"]["phone"] for result in results] == ["iPhone 15 (17)", "iPhone 16 (18)"][:jobs]
    assert [len(run["jobs"]) for run in farm.runs.values()] == [jobs]


def test_a_pool_of_the_other_platform_costs_nothing(orchestrate, farm):
    farm.phones = [phone("iPhone 15", "17")]
    [result] = json.loads(orchestrate(*ON_POOL, status=1).stdout)["results"]
    assert "no android phone" in result["error"]
    assert not farm.uploads and not farm.runs


def test_a_role_that_may_not_look_into_the_pool_still_measures(orchestrate, farm, on_iphones):
    farm.forbidden = "GetDevicePoolCompatibility"
    assert "allow devicefarm:GetDevicePoolCompatibility" in orchestrate(*on_iphones, "--iterations=3").stderr


def test_the_python_that_the_test_host_really_chose_is_checked(orchestrate, farm, on_iphones, tmp_path):
    farm.host_env["STAND_IN_PYTHON"] = "3.10"
    orchestrate(*on_iphones, "--iterations=3", status=1)
    [log] = tmp_path.glob("run/farm/*/*/testspec-output.txt")
    assert "no Python 3.11 or later, only Python 3.9" in log.read_text()
    farm.host_env["STAND_IN_PYTHON"] = "3.13"
    orchestrate("--resume", "run")


def test_a_job_that_measured_nothing_keeps_its_log_and_is_not_paid_for_twice(orchestrate, farm, tmp_path):
    farm.host_env = {"PATH": str(tmp_path)}
    for tool in ("bash", "sh"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    [result] = json.loads(orchestrate(*ON_POOL, status=1).stdout)["results"]
    assert result["status"] == "failed"
    assert result["latency_ms"]["median"] is None
    [log] = tmp_path.glob("run/farm/*/*/testspec-output.txt")
    assert "failed" in log.read_text()
    assert len(farm.requests("ScheduleRun")) == 1


def test_filters_from_the_inventory_choose_the_phones(orchestrate, farm, tmp_path):
    (tmp_path / "devices.yaml").write_text(f"""\
devices:
  cloud:
    url: devicefarm://
    project: {PROJECT}
    max_devices: 2
    execution_role: arn:aws:iam::123456789012:role/bench
    filters:
      - {{attribute: MODEL, operator: CONTAINS, values: [Nokia]}}
""")
    [result] = json.loads(orchestrate("--device", "cloud", "--json", status=1).stdout)["results"]
    assert "on no phone" in result["error"]
    [request] = farm.requests("ScheduleRun")
    assert request["deviceSelectionConfiguration"]["maxDevices"] == 2
    assert request["configuration"]["executionRoleArn"].endswith("role/bench")


def test_a_rejected_upload_says_why_and_schedules_nothing(orchestrate, farm):
    farm.rejected_upload = "APPIUM_NODE_TEST_PACKAGE_INVALID"
    [result] = json.loads(orchestrate(*ON_POOL, status=1).stdout)["results"]
    assert farm.rejected_upload in result["error"]
    assert not farm.requests("ScheduleRun")


def test_an_unknown_pool_lists_the_known_ones(orchestrate, farm):
    done = orchestrate("--device", "devicefarm://Flagship", "--json", status=1)
    assert "Flagships, Top Devices" in json.loads(done.stdout)["results"][0]["error"]


def test_an_archive_cannot_write_outside_its_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name in ("x/ptebench-run/../../escaped", "/ptebench-run/kept", "elsewhere"):
            archive.writestr(name, "text")
    assert unpack(tmp_path / "a.zip", tmp_path / "deep/in/run")
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == ["a.zip", "kept"]
