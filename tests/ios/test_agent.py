"""The iOS agent, against stand-in tools that launch the app's real request code and the real runner."""

import json
import shutil
import signal
import threading
from dataclasses import replace

import pytest

from device_agents.contract import Batch
from device_agents.errors import Cancelled, DeviceError, TransportError
from device_agents.ios import agent as agent_module
from orchestrator.demo import DEMO_MODEL
from tests.agents.contract import BRIEF, ENDLESS, AgentContract, real_job
from tests.support.device_rig import wait_until

PHONE_TOOLS = ("devicectl", "pymobiledevice3")


def tools(*names):
    return pytest.mark.parametrize("ios_tool", names)


@pytest.fixture
def rig(ios_rig):
    return ios_rig


@pytest.fixture
def bundle(ios_bundle):
    return ios_bundle()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(agent_module, "JETSAM_DELAYS_S", (0,))
    monkeypatch.setattr(agent_module, "RETRY_PAUSE_S", 0)


def launch(rig, agent, bundle, spec=BRIEF, model=None):
    return agent.execute(Batch([real_job(rig, bundle, spec, model)]))[0]


def once_measuring(iphone, action):
    def wait_and_act():
        wait_until(
            lambda: [
                p for p in iphone.container.glob("Documents/jobs/*/phase") if p.read_text() == "inference"
            ]
        )
        wait_until(lambda: iphone.pid)  # the stand-in notes it only after the start
        action()

    threading.Thread(target=wait_and_act, daemon=True).start()


@tools(*PHONE_TOOLS, "simctl")
class TestIosAgents(AgentContract):
    pass


@tools(*PHONE_TOOLS)
def test_only_a_changed_app_or_model_is_sent(rig, iphone, ios_bundle):
    first, second = ios_bundle(1), ios_bundle(2)

    def installs_after(bundle):
        agent = rig.hold()
        assert launch(rig, agent, bundle).status == "ok"
        agent.close()
        return len(iphone.calls('"install"'))

    assert [installs_after(first), installs_after(first)] == [1, 1]
    iphone.install(second.root / "ptebench.app")  # as Xcode might
    assert [installs_after(first), installs_after(second)] == [2, 3]
    assert len(iphone.calls("incoming-")) == 1


@tools("devicectl")
def test_a_preinstalled_app_is_left_alone(rig, iphone, bundle):
    iphone.install(bundle.root / "ptebench.app")
    assert launch(rig, rig.hold(preinstalled=True), bundle).status == "ok"
    assert not iphone.calls('"install"')


@tools(*PHONE_TOOLS)
@pytest.mark.parametrize(
    ("condition", "cause", "remedy"),
    [
        ("locked", "iphone is locked", "Auto-Lock"),
        ("unpaired", "iphone is not paired", "tap Trust"),
        ("without-developer-mode", "iphone is not in Developer Mode", "Privacy & Security"),
        ("refusing-signatures", "iphone refused the app's signature", "--team-id"),
        ("unplugged", "iphone is not connected", "cable"),
    ],
)
def test_each_obstacle_has_its_own_cause_and_remedy(rig, iphone, bundle, condition, cause, remedy):
    iphone.set(condition)
    with pytest.raises(DeviceError) as raised:
        launch(rig, rig.open(), bundle)
    assert raised.value.message.startswith(cause)
    assert remedy in raised.value.remedy


@tools(*PHONE_TOOLS)
def test_kills_and_crashes_are_told_apart(rig, iphone, bundle):
    agent = rig.hold()

    def ended_by(action):
        shutil.rmtree(iphone.container / "Documents/jobs", ignore_errors=True)
        once_measuring(iphone, action)
        outcome = launch(rig, agent, bundle, ENDLESS)
        assert outcome.phase == "inference"
        return outcome

    starved = ended_by(iphone.kill_for_memory)
    assert (starved.status, starved.signal) == ("out_of_memory", "SIGKILL")
    assert "per-process-limit" in starved.system_log and "mmap" in starved.remedy
    killed = ended_by(iphone.kill)  # the report about the last process is still there
    assert (killed.status, killed.signal) == ("crashed", "SIGKILL")
    crashed = ended_by(lambda: iphone.kill(signal.SIGSEGV))
    assert (crashed.status, crashed.signal) == ("crashed", "SIGSEGV")


@tools("devicectl")
def test_an_app_that_misses_its_own_deadline_is_stopped(rig, iphone, bundle):
    agent = rig.hold(link_timeout=2)
    job = replace(real_job(rig, bundle, {**ENDLESS, "deadline_s": 600}), timeout_s=0.1)
    [outcome] = agent.execute(Batch([job]))
    assert outcome.status == "timeout" and "suspends" in outcome.remedy
    assert iphone.pid is None


@tools(*PHONE_TOOLS, "simctl")
def test_cancelling_stops_the_app(rig, iphone, bundle):
    agent = rig.hold()
    once_measuring(iphone, agent.cancel)
    with pytest.raises(Cancelled):
        launch(rig, agent, bundle, ENDLESS)
    assert iphone.pid is None


@tools("devicectl")
def test_the_result_decides_and_not_the_launcher(rig, iphone, bundle):
    agent = rig.hold()
    iphone.set("failing-after-launches")
    assert launch(rig, agent, bundle).status == "ok"

    iphone.unset("failing-after-launches")
    program = iphone.app("org.example.bench") / "ptebench"
    program.write_text("#!/bin/sh\nexit 0\n")  # the last job's good result and report are still on the phone
    job = real_job(rig, bundle, BRIEF)
    [outcome] = agent.execute(Batch([job]))
    assert outcome.status == "crashed" and "no result" in outcome.error
    assert not (job.out_dir / "result.json").exists()


@tools(*PHONE_TOOLS)
def test_broken_transfers_are_repeated(rig, iphone, bundle):
    for condition in ("dropping-calls", "damaging-pushes", "cutting-pulls"):
        iphone.set(condition, times=1)
    job = real_job(rig, bundle, BRIEF)
    assert rig.hold().execute(Batch([job]))[0].status == "ok"
    assert json.loads((job.out_dir / "result.json").read_text())["id"] == job.id
    assert len(iphone.calls("incoming-")) == 2


@tools("devicectl")
def test_lasting_faults_end_in_an_error(rig, iphone, bundle):
    agent = rig.hold(retry_for=0)
    iphone.set("damaging-pushes")
    with pytest.raises(DeviceError, match=r"demo\.pte reached iphone damaged"):
        launch(rig, agent, bundle)
    assert not list(iphone.container.glob("Library/Caches/store/*"))
    iphone.set("dropping-calls")
    with pytest.raises(TransportError, match="Connection was invalidated"):
        launch(rig, agent, bundle)


@tools("simctl")
def test_the_store_is_bounded_and_survives_a_purge(rig, iphone, bundle):
    agent = rig.hold(cache_limit=1)
    other = rig.file(DEMO_MODEL.read_bytes() + b"\0")
    store = iphone.container / "Library/Caches/store"
    assert [launch(rig, agent, bundle, model=model).status for model in (None, other)] == ["ok", "ok"]
    assert [path.name for path in store.iterdir()] == [other.sha256]
    shutil.rmtree(store)
    assert launch(rig, agent, bundle, model=other).status == "ok"


@tools("simctl")
def test_a_simulator_is_marked_and_left_as_it_was(rig, iphone, bundle):
    agent = rig.hold(pull_limit=100)
    assert agent.probe().simulated and agent.probe().model == "iPhone 15 Simulator"
    assert "pull_limit" in launch(rig, agent, bundle).remedy
    agent.close()
    assert not iphone.has("booted")
