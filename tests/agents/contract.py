"""What every agent must do, shown with the real runner.

To hold an agent to it, subclass `AgentContract` as `TestSomething` and give it two fixtures: `rig`, a
`tests.support.device_rig.Rig` for the device, and `bundle`, the runner that the device can run.
"""

import json
import threading
from dataclasses import replace

import pytest

from device_agents.contract import Batch
from device_agents.errors import Cancelled, DeviceBusy
from device_agents.host.files import HostFile
from orchestrator.demo import DEMO_MODEL

BRIEF = {"pass": "timing", "method": "forward", "threads": 1, "warmup": 0, "iterations": 2}
ENDLESS = {**BRIEF, "iterations": 10_000_000}


def real_job(rig, bundle, spec, model=None):
    return replace(rig.job(""), runner=bundle, spec=spec, files={"model": model or HostFile.of(DEMO_MODEL)})


class AgentContract:
    """One long test, because a session costs seconds on an emulated device."""

    def test_a_session_from_the_lease_to_its_release(self, rig, bundle):
        agent, rival = rig.open(), rig.open()
        info = agent.probe()
        assert info.os and info.arch == bundle.arch and info.identity == rival.probe().identity

        agent.acquire("ann's $(nightly) run")
        with pytest.raises(DeviceBusy, match=r"ann's \$\(nightly\) run"):
            rival.acquire("bob")

        model = rig.file(DEMO_MODEL.read_bytes(), name="-it's a $(model) é.pte")
        good = real_job(rig, bundle, {**BRIEF, "save_outputs": True}, model)
        refused = real_job(rig, bundle, {**BRIEF, "method": "no such method"})
        late = real_job(rig, bundle, {**ENDLESS, "deadline_s": 0.2})
        outcomes = agent.execute(Batch([good, refused, late]))

        assert [outcome.status for outcome in outcomes] == ["ok", "error", "timeout"]
        result = json.loads((good.out_dir / "result.json").read_text())
        assert result["id"] == good.id and len(result["latency_ns"]) == 2
        assert (good.out_dir / result["outputs"][0]["file"]).stat().st_size > 0
        assert "no such method" in outcomes[1].error
        assert outcomes[2].phase

        threading.Timer(0.3, agent.cancel).start()
        with pytest.raises(Cancelled):
            agent.execute(Batch([real_job(rig, bundle, ENDLESS)]))

        agent.close()
        agent.close()
        rival.acquire("bob")
