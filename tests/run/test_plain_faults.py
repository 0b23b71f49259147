"""Secrets in addresses, unset variables, absent readers and other systems."""

import os
import subprocess
import sys

import pytest

from device_agents.errors import Problem
from device_agents.host.redaction import without_secrets
from tests.support.command import QUICK, ROOT
from tests.support.synthetic_launches import analysed, case, steady


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://me:hunter2@host/m.pte", "https://host/m.pte"),
        ("https://me:hun/te?r2@@host/m.pte", "https://host/m.pte"),
        ("https:/me:hunter2@host/m.pte?sig=hunter2: gone", "https:/host/m.pte: gone"),
        ("see 'https://hunter2@host/a#hunter2'.", "see 'https://host/a'."),
        ("ssh://me:hunter2/x@pi:22", "ssh://me@pi:22"),
        ("--upload=s3://bucket/runs?token=hunter2&b=c", "--upload=s3://bucket/runs"),
        *((plain, plain) for plain in ("s3://bucket/a#b?c@main", "ssh://me@pi:22", "http://127.0.0.1:9/a@b")),
    ],
)
def test_only_the_secret_leaves_a_url(text, shown):
    assert without_secrets(text) == Problem(text).message == shown


@pytest.mark.parametrize(
    "words",
    [
        ("https://me:hun/hunter2@host.invalid/m.pte?sig=hunter2",),
        ("ab", "https://me:hunter2@host.invalid/m.pte", "new.pte"),
        ("--upload", "s3://key:hunter2/x@bucket/runs"),
        ("--upload", "s3://bucket/runs?X-Amz-Signature=hunter2", "--dry-run"),
        ("--trace-url", "https://me:hunter2@host.invalid/{model}.json?token=hunter2"),
        ("report", "https://me:hunter2@host.invalid/run"),
        ("--uplod=https://me:hunter2@host.invalid",),
    ],
)
def test_a_refused_address_is_not_echoed_with_its_secret(orchestrate, words):
    done = orchestrate(*words, status=2)
    assert "hunter2" not in done.stdout + done.stderr


def test_a_ci_jobs_address_reaches_no_file_with_its_secret(orchestrate, zoo, tmp_path):
    env = {
        "JENKINS_URL": "x",
        "BUILD_URL": "https://me:hunter2@ci.invalid/job/1/?token=hunter2",
        "GITHUB_ACTIONS": "",
    }
    orchestrate(zoo("mlp"), *QUICK, "--out=run", env=env)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert b"https://ci.invalid/job/1/" in stored and b"hunter2" not in stored


@pytest.mark.parametrize("flag", ["--upload", "--device", "--trace-url", "--method"])
def test_an_unset_variable_is_bad_usage(orchestrate, flag):
    assert "empty" in orchestrate(flag, "", status=2).stderr


@pytest.mark.parametrize("redirection", [">&-", ">&- 2>&- <&-", ">&$gone", ">&$gone 2>&$gone"])
@pytest.mark.parametrize(("milliseconds", "status"), [(1, 0), (2, 3)])
def test_nobody_reading_changes_no_status(tmp_path, redirection, milliseconds, status):
    analysed(tmp_path / "base", (case(), steady(1)))
    analysed(tmp_path / "new", (case(build="b"), steady(milliseconds)))
    reader, writer = os.pipe()
    os.close(reader)
    command = ["bash", "-c", f'"$0" -m orchestrator compare base new {redirection}', sys.executable]
    env = {**os.environ, "PYTHONPATH": str(ROOT), "gone": str(writer)}
    done = subprocess.run(command, cwd=tmp_path, env=env, pass_fds=[writer], capture_output=True, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (status, "")


def test_windows_is_told_to_use_wsl():
    """A stand-in: the platform's name, without the modules and signals that Windows lacks."""
    script = """
import signal, sys
del signal.SIGHUP, signal.SIGALRM
sys.modules.update(fcntl=None, pwd=None, termios=None)
from orchestrator.cli.main import main
sys.platform = "win32"
sys.exit(main(["--version"]))
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and "Use WSL" in done.stderr and "Traceback" not in done.stderr


def test_an_interrupt_inside_generated_code_leaves_the_exit_status_alone(tmp_path):
    (tmp_path / "interrupted.py").write_text("""
from orchestrator.cli.signals import stop_on_signals
stop_on_signals()
try:
    exec("import signal; signal.raise_signal(signal.SIGTERM)")
except KeyboardInterrupt:
    raise SystemExit(130)
""")
    env = {"PYTHONPATH": str(ROOT)}
    assert subprocess.run([sys.executable, "-m", "interrupted"], cwd=tmp_path, env=env).returncode == 130


def test_an_interrupt_inside_a_finaliser_is_not_lost():
    script = """
import signal, time
from orchestrator.cli.signals import stop_on_signals
class Doomed:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
stop_on_signals()
try:
    Doomed()
    time.sleep(30)
except KeyboardInterrupt:
    print("stopped")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("stopped\n", "")
