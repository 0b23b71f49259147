"""What is settled before an export for QNN, and the reading of its events."""

from pathlib import Path

import pytest

from device_agents import qnn as sdk
from device_agents.errors import UsageError
from orchestrator.backends.events import readable
from orchestrator.backends.qnn.cycles import node_of
from orchestrator.formats.etdump import read_etdump
from orchestrator.plan import chips
from orchestrator.plan.targets import target_workloads
from tests.support.profile_helpers import Event, synthetic_etdump

SPEC = f"{Path(__file__).with_name('networks.py')}:split"
SOCS = {"adb://a": "QTI SM8650P", "adb://b": "QTI SM8750", "adb://c": "Google Tensor G3"}


@pytest.mark.parametrize(
    ("flags", "told"),
    [
        ("", "Give --soc"),
        ("--soc SM865", "Did you mean"),
        ("--soc SM8650 --precision fp32", "--precision fp16 or int8"),
        ("--soc SM8350", "has no fp16"),
        ("--soc SM8650 --precision int8 --keep head=fp32", "Give fp16"),
        ("--soc SM8650", "Correct it, or unset it"),
    ],
)
def test_a_mistake_is_told_before_the_export(orchestrate, tmp_path, flags, told):
    env = {sdk.SDK_VARIABLE: str(tmp_path)}
    refusal = orchestrate(SPEC, "--backend", "qnn", *flags.split(), env=env, status=2).stderr
    assert told in " ".join(refusal.split()) and "Exporting " + SPEC not in refusal


def test_the_chip_comes_from_the_phone(monkeypatch):
    monkeypatch.setattr(chips, "soc_of", lambda name, inventory: SOCS[name])

    def chosen(*devices, **flags):
        workloads = target_workloads(SPEC, {"backends": ("xnnpack", "qnn"), "devices": devices, **flags})
        return [one.supply.identity.soc for one in chips.with_chips(workloads, {}, dry_run=False)]

    assert chosen("adb://a") == [None, "SM8650"]
    assert chosen("adb://a", soc="sm8550") == [None, "SM8550"]
    with pytest.raises(UsageError, match="adb://b has the SM8750"):
        chosen("adb://a", "adb://b")
    with pytest.raises(UsageError, match="Tensor G3"):
        chosen("adb://c")


def test_a_dry_run_asks_no_phone(orchestrate):
    plan = orchestrate(SPEC, "--backend", "qnn", "--device", "adb://nowhere", "--dry-run").stdout
    assert "1 to export" in plan


def test_a_phone_gets_only_its_own_dsps_libraries():
    names = [sdk.HTP, *sdk.dsp_libraries(73), *sdk.dsp_libraries(75)]
    assert sdk.for_other_chips(names, "QTI SM8650") == set(sdk.dsp_libraries(73))
    assert sdk.for_other_chips(names, None) == set()


def test_cycles_divide_the_busy_time_and_totals_are_no_operators(tmp_path):
    counts = {
        "Accelerator (execute) time (cycles)": 4_000_000,
        "aten_convolution_default:OpId_24 (cycles)": 9_000,
        "aten_relu_default:OpId_27 (cycles)": 2_991_000,
        "aten_linear_default:OpId_48 (cycles)": 1_000_000,
        "Accelerator (execute) time (us)": 8,
    }
    events = [Event(name, 0, count, 0, in_delegate=True) for name, count in counts.items()]
    path = tmp_path / "synthetic.etdump"
    path.write_bytes(synthetic_etdump(("Execute", [*events, Event("DELEGATE_CALL", 50_000, 60_000, 0)])))
    dump = readable(read_etdump(path))
    assert list(
        zip((dump.names[one] for one in dump.name), dump.start, dump.end, dump.cycles, strict=True)
    ) == [
        ("aten_convolution_default", 50_000, 56_000, 3_000_000),
        ("aten_relu_default", 56_000, 56_000, 0),
        ("aten_linear_default", 56_000, 58_000, 1_000_000),
        ("DELEGATE_CALL", 50_000, 60_000, -1),
    ]


def test_an_operator_is_never_taken_for_a_node_of_another_number():
    nodes = {"aten_embedding_default": {}}
    assert node_of("aten_embedding_default_gather", nodes) == "aten_embedding_default"
    assert node_of("aten_embedding_default_1", nodes) is None
