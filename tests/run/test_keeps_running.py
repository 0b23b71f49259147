"""Many devices, shared use, interruptions and resume."""

import json
import os
import pty
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from orchestrator.demo import DEMO_MODEL
from orchestrator.execute.gate import HostGate
from tests.support.command import QUICK, ROOT, started, wait_until
from tests.support.needs import unavailable
from tests.support.s3_spy import spy_on

ENDLESS = ("--passes=timing", "--threads=1", "--launches=1", "--time-budget=500", "--iterations=10000000")


def write_inventory(folder, **devices):
    (folder / "devices.yaml").write_text(json.dumps({"devices": devices}))


def launches(run):
    return {path: path.read_bytes() for path in run.glob("cases/*/raw/timing-*/outcome.json")}


def intervals(result):
    return [(one["started"], one["started"] + one["seconds"]) for one in result["device_state"]["launches"]]


def runner_of(process):
    """The id of the runner that `process` started, if one runs. It is detached, so its environment tells."""
    assert process.poll() is None, process.stderr.read()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_runner = (folder / "comm").read_text().startswith("ptebench-runner")
            if is_runner and process.mark.encode() in (folder / "environ").read_bytes():
                return int(folder.name)
    return None


def test_a_dead_device_fails_alone_and_the_rest_is_uploaded(orchestrate, s3, zoo, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"ssh://bench@127.0.0.1:{closed.getsockname()[1]}"
        write_inventory(tmp_path, dead={"url": url, "retry_for": 0})
        flags = ("--device=dead", "--device=local", f"--upload=s3://{s3.bucket}/dead", "--json")
        document = json.loads(orchestrate(zoo("mlp"), *QUICK, *flags, env=s3.env, status=1).stdout)
    assert [result["status"] for result in document["results"]] == ["failed", "ok"]
    stored = s3.client().get_object(Bucket=s3.bucket, Key=f"dead/{document['run_id']}/result.json")
    assert json.load(stored["Body"]) == document


def test_one_device_under_two_names_and_transports_runs_one_job_at_a_time(orchestrate, sshd, zoo, tmp_path):
    write_inventory(tmp_path, also={"url": sshd.url, **sshd.options}, here={"url": "local"})
    done = orchestrate(zoo("mlp"), *QUICK, "--device=also", "--device=here", "--wait=0", "--json")
    first, second = sorted(map(intervals, json.loads(done.stdout)["results"]))
    assert first[-1][1] <= second[0][0]


def test_a_busy_device_names_its_holder_and_a_tag_takes_the_free_one(orchestrate, zoo, tmp_path):
    pool = {name: {"url": "local", "identity": name, "tags": ["rack"]} for name in ("one", "two")}
    write_inventory(tmp_path, **pool)
    with started(zoo("work_200"), *ENDLESS, "--device=one", cwd=tmp_path) as holder:
        wait_until(lambda: runner_of(holder))
        refused = orchestrate(zoo("mlp"), *QUICK, "--device=one", "--wait=0", "--json", status=1)
        assert f"pid {holder.pid}" in json.loads(refused.stdout)["results"][0]["error"]

        [result] = json.loads(orchestrate(zoo("mlp"), *QUICK, "--device=rack", "--json").stdout)["results"]
        assert (result["device"], result["device_info"]["name"]) == ("rack", "two")

        with started(zoo("mlp"), *QUICK, "--device=one", cwd=tmp_path) as waiter:
            assert any(f"pid {holder.pid}" in line for line in waiter.stderr)
            holder.terminate()
            assert waiter.wait(60) == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_stops_the_runner_and_leaves_a_readable_run(orchestrate, zoo, tmp_path, number):
    with started(zoo("work_200"), *ENDLESS, "--out=run", cwd=tmp_path, start_new_session=True) as process:
        runner = wait_until(lambda: runner_of(process))
        os.killpg(process.pid, number)
        assert any("Stopping" in line for line in process.stderr)
        assert process.wait(60) == 130
        assert "--resume" in process.stderr.read()
    stat = Path(f"/proc/{runner}/stat")
    assert not stat.exists() or stat.read_text().split()[2] == "Z"
    [result] = json.loads((tmp_path / "run/result.json").read_text())["results"]
    assert (result["status"], result["failures"], result["latency_ms"]["median"]) == ("failed", [], None)
    orchestrate(zoo("mlp"), *QUICK, "--wait=0")


def test_a_signal_that_is_delivered_twice_interrupts_once():
    script = """
import signal
from orchestrator.cli.signals import stop_on_signals
stop_on_signals()
try:
    signal.raise_signal(signal.SIGTERM)
except KeyboardInterrupt:
    signal.raise_signal(signal.SIGTERM)
    print("cleaned up")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "cleaned up\n"


def test_a_run_outlives_the_reader_of_its_progress(zoo, tmp_path):
    with started(zoo("mlp"), *QUICK, "--json", cwd=tmp_path) as process:
        process.stderr.close()
        assert json.load(process.stdout)["results"][0]["status"] == "ok"
        assert process.wait(60) == 0


def test_a_folder_has_one_writer_at_a_time(orchestrate, zoo, tmp_path):
    with started(zoo("work_200"), *ENDLESS, "--out=run", cwd=tmp_path) as process:
        wait_until(lambda: runner_of(process))
        assert "still writing" in orchestrate("--resume=run", "--wait=0", status=2).stderr
        assert not (tmp_path / "run/result.json").exists()
        process.terminate()
        process.wait(60)


def test_nothing_is_silently_dropped_or_replaced(orchestrate, zoo, tmp_path):
    assert "own folder" in orchestrate("--resume=run", "--out=other", status=2).stderr
    assert "cannot preview" in orchestrate("--resume=run", "--dry-run", status=2).stderr
    assert "empty" in orchestrate("--out=", status=2).stderr
    assert "no plan.json" in orchestrate("--resume=~nobody-at-all/run", status=2).stderr
    (tmp_path / "report.html").write_text("mine")
    orchestrate(zoo("mlp"), *QUICK, "--out=.", status=2)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.fixture
def analysed_with_note(orchestrate, zoo, tmp_path):
    """Overwrites a note of the first of two cases. Gives the note's path, and both results, analysed anew."""

    def analyse(name, text):
        orchestrate(zoo("mlp"), DEMO_MODEL, *QUICK, "--out=run")
        [note] = tmp_path.glob(f"run/cases/mlp-*/raw/{name}")
        note.write_text(text)
        (tmp_path / "run/result.json").unlink()
        return note, json.loads(orchestrate("report", "run", "--json").stdout)["results"]

    return analyse


def test_a_damaged_note_is_named_and_its_case_can_be_measured_again(analysed_with_note, orchestrate):
    _, (damaged, sound) = analysed_with_note("device.json", "")
    assert "device.json is damaged" in damaged["error"]
    assert sound["status"] == "ok"
    orchestrate("--resume=run")


def test_a_note_that_lacks_a_key_fails_its_case_alone(analysed_with_note):
    _, (damaged, sound) = analysed_with_note("model.json", '{"other": 1}')
    assert "model.json is damaged (it lacks" in damaged["error"]
    assert sound["status"] == "ok"


def test_a_flag_whose_pass_is_left_out_is_named(orchestrate, zoo):
    flags = (*QUICK, "--profile-details", "--counters=page-faults")
    said = orchestrate(zoo("mlp"), *flags, "--passes=timing,counters").stderr
    assert "--profile-details has no effect without the trace pass" in said
    assert "--counters has no effect" not in said


def test_an_interrupted_upload_still_shows_the_results(s3, zoo, tmp_path):
    def interrupt(_path, body):
        if not sent.is_set():
            sent.set()
            process.terminate()
        return body

    sent = threading.Event()
    with spy_on(s3.endpoint) as proxy:
        proxy.spoil = interrupt
        flags = (*QUICK, "--json", "--out=run", f"--upload=s3://{s3.bucket}/cut")
        env = {**s3.env, "AWS_ENDPOINT_URL_S3": proxy.url}
        with started(zoo("mlp"), *flags, cwd=tmp_path, env=env) as process:
            output, log = process.communicate(timeout=60)
    assert (process.returncode, json.loads(output)["results"][0]["status"]) == (130, "ok"), log
    assert f"`orchestrate upload run s3://{s3.bucket}/cut`" in log


def test_after_a_kill_resume_does_only_what_is_missing(orchestrate, zoo, tmp_path):
    model = tmp_path / "m.pte"
    model.write_bytes(zoo("work_100").read_bytes())
    counts = ("--passes=timing", "--threads=1", "--launches=12", "--iterations=100")
    with started(model, *counts, "--out=run", cwd=tmp_path) as process:
        wait_until(lambda: launches(tmp_path / "run"))
        process.kill()
    before = launches(tmp_path / "run")
    assert len(before) < 12
    assert "--resume" in orchestrate(model, "--out=run", status=2).stderr

    model.write_bytes(zoo("work_110").read_bytes())
    assert "has changed" in orchestrate("--resume=run", status=2).stderr
    model.write_bytes(zoo("work_100").read_bytes())
    [result] = json.loads(orchestrate("--resume=run", "--json").stdout)["results"]
    assert result["latency_ms"]["launches"] == 12
    assert before.items() <= launches(tmp_path / "run").items()


def test_a_killed_runner_costs_its_own_pass_only(zoo, tmp_path):
    flags = ("--passes=timing,memory", "--threads=1", "--launches=1", "--time-budget=500", "--json")
    with started(zoo("work_200"), *flags, cwd=tmp_path) as process:
        os.kill(wait_until(lambda: runner_of(process)), signal.SIGSEGV)
        output, _ = process.communicate(timeout=120)
    [result] = json.loads(output)["results"]
    assert (process.returncode, result["status"]) == (1, "failed")
    assert [(failure["pass"], failure["signal"]) for failure in result["failures"]] == [("timing", "SIGSEGV")]
    assert result["memory"]["peak_heap_bytes"] > 0


def test_a_full_host_disk_says_so_and_can_be_resumed(zoo, tmp_path):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        unavailable("a small disk needs a mount namespace")
    script = """
        mkdir disk && mount -t tmpfs -o size=100k none disk
        "$@" --passes=timing --launches=12 --iterations=5 --out=disk/run 2>full.txt; echo $? >status.txt
        mount -o remount,size=10m disk && "$1" -m orchestrator --resume=disk/run --json
    """
    command = ["unshare", "-rm", "sh", "-c", script, "sh", sys.executable, "-m", "orchestrator", zoo("mlp")]
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    complaint = (tmp_path / "full.txt").read_text()
    assert "disk is full" in complaint
    assert "Traceback" not in complaint
    assert (tmp_path / "status.txt").read_text() == "1\n"
    assert json.loads(done.stdout)["results"][0]["latency_ms"]["launches"] == 12


def test_a_terminal_gets_the_live_display(zoo, tmp_path):
    ours, theirs = pty.openpty()
    with started(
        zoo("work_200"),
        *ENDLESS[:2],
        "--launches=50",
        "--iterations=300",
        cwd=tmp_path,
        stderr=theirs,
        env={"TERM": "xterm"},
    ) as process:
        os.close(theirs)
        shown = b""
        while b"timing, launch" not in shown:
            shown += os.read(ours, 4096)
        process.terminate()
        process.wait(60)
    os.close(ours)
    assert b"\x1b[" in shown
    assert b"[local]" not in shown


def test_host_work_waits_for_a_measurement_and_the_next_measurement_for_it():
    gate, order, threads = HostGate(), [], []

    def enter(name, exclusive):
        with gate.enter(exclusive=exclusive):
            order.append(name)

    with gate.enter(exclusive=True):
        for name, exclusive in (("push", False), ("second measurement", True)):
            threads.append(threading.Thread(target=enter, args=(name, exclusive)))
            threads[-1].start()
            wait_until(lambda: len(gate._queue) == len(threads) + 1)
        enter("the measurement's own work", False)
    for thread in threads:
        thread.join()
    assert order == ["the measurement's own work", "push", "second measurement"]


def test_the_display_is_not_held_up_by_a_measurement_that_is_only_waiting():
    gate, order = HostGate(), []

    def enter(name, **kind):
        with gate.enter(**kind):
            order.append(name)

    measurement = threading.Thread(target=enter, args=("measurement",), kwargs={"exclusive": True})
    redraw = threading.Thread(target=enter, args=("redraw",), kwargs={"exclusive": False, "brief": True})
    with gate.enter(exclusive=False):
        measurement.start()
        wait_until(lambda: len(gate._queue) == 2)
        redraw.start()
        redraw.join(10)
    measurement.join()
    assert order == ["redraw", "measurement"]
