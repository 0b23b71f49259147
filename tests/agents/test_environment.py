"""The variables that a runner and its recorders start with."""

import json
import sys

import pytest

from device_agents.environment import VARIABLE, asked_for
from device_agents.errors import UsageError
from device_agents.ios.commands import Commands
from tests.support.device_fixtures import routes


def names_in(path):
    return {line.partition("=")[0] for line in path.read_text().splitlines()}


@routes("local", "openssh", "dropbear", "adb-program")
def test_the_devices_own_variables_stay_out(rig):
    agent = rig.hold()
    theirs = {line.partition("=")[0] for line in agent.shell.run("env").stdout.splitlines()}
    recorder = ("sh", "-c", 'env >recorder.txt; exec "$@"', "recorder")
    outcome, folder = rig.launch(agent, "env >runner.txt; finish", prefix=recorder, after="env >after.txt")
    assert outcome.status == "ok"
    private = theirs & {"USER", "LOGNAME", "SHELL", "SSH_CONNECTION", "PYTEST_CURRENT_TEST"}
    assert private
    for name in ("recorder.txt", "runner.txt", "after.txt"):
        assert "PATH" in names_in(folder / name) and not private & names_in(folder / name)


@routes("local")
def test_vendors_variables_and_those_asked_for_arrive_as_they_are(rig, monkeypatch):
    odd = "a b '$(touch pwned)' *\nXNN_SECOND_LINE=1"
    given = {"OPENVINO_LIB_PATH": odd, "MY_KEY": "", "QNN_API_KEY": "marked", "AWS_REGION": "marked"}
    for name, value in {**given, VARIABLE: "MY_KEY, ABSENT"}.items():
        monkeypatch.setenv(name, value)
    _, folder = rig.launch(rig.hold(), "env >runner.txt; finish")
    seen = (folder / "runner.txt").read_text()
    assert f"OPENVINO_LIB_PATH={odd}\n" in seen and "MY_KEY=\n" in seen
    assert "marked" not in seen and "ABSENT" not in seen


def test_apples_tools_hand_on_no_more(monkeypatch):
    for name in ("SIMCTL_CHILD_HF_TOKEN", "DEVICECTL_CHILD_AWS_REGION", "SIMCTL_CHILD_MTL_DEBUG_LAYER"):
        monkeypatch.setenv(name, "1")
    script = "import json, os; print(json.dumps([name for name in os.environ if '_CHILD_' in name]))"
    printed = Commands("simulator", 60).run([sys.executable, "-c", script]).stdout
    assert json.loads(printed) == ["SIMCTL_CHILD_MTL_DEBUG_LAYER"]


@pytest.mark.parametrize("text", ["A=marked", "A;reboot", "*"])
def test_only_names_can_be_asked_for(monkeypatch, text):
    monkeypatch.setenv(VARIABLE, text)
    with pytest.raises(UsageError, match="not a variable's name") as raised:
        asked_for()
    assert "marked" not in str(raised.value)
