import json
import subprocess
import sys

import pytest

from tests.support.lab.image import boot_files
from tests.support.lab.process import ROOT, Unavailable, listening
from tests.support.needs import unavailable

LAB = [sys.executable, "-m", "tests.support.lab.command"]
USE_THE_LAB = """
import json, os, subprocess, sys, boto3
boto3.client("s3").put_object(Bucket="lab", Key="key", Body=b"value")
devices = json.load(open(os.environ["ORCHESTRATE_DEVICES"]))["devices"]
model = subprocess.check_output(["adb", "shell", "getprop ro.product.model"], text=True)
addresses = [devices["phone"]["url"], devices["board"]["url"], os.environ["AWS_ENDPOINT_URL"]]
ports = [address.rpartition(":")[2] for address in addresses] + [os.environ["ANDROID_ADB_SERVER_PORT"]]
print(json.dumps({"model": model.strip(), "ports": ports}))
sys.exit(7)
"""


@pytest.fixture
def can_boot():
    try:
        boot_files()
    except Unavailable as reason:
        unavailable(str(reason))


def test_a_command_gets_the_lab_and_leaves_nothing_running(can_boot):
    command = [*LAB, "--quirk", "samsung", sys.executable, "-c", USE_THE_LAB]
    done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 7, done.stderr
    seen = json.loads(done.stdout)
    assert seen["model"] == "SM-S921U"
    assert not any(listening(int(port)) for port in seen["ports"])


def test_an_unknown_quirk_is_refused_with_the_known_ones():
    done = subprocess.run([*LAB, "--quirk", "gremlins", "true"], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 2 and "parked-cores" in done.stderr
