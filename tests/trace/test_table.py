"""The table's arithmetic, on synthetic ETDumps."""

import json

import pytest

from orchestrator.analysis.trace.facts import Facts
from orchestrator.analysis.trace.recording import Recording
from orchestrator.analysis.trace.table import MOST_CHILDREN, MOST_INSTANCES, abridge, operator_table
from orchestrator.analysis.trace.tally import Tally
from orchestrator.analysis.trace.track import operator_track
from orchestrator.formats.etdump import read_etdump
from tests.support.profile_helpers import Event, synthetic_etdump

MS = 1_000_000


def table_of(recording, counters=None, note=None):
    return operator_table(
        Tally([recording]), Facts({"inner": {}} if note is None else note, {}, {}, counters or {})
    )


@pytest.fixture
def record(tmp_path):
    def build(*inferences):
        """Each inference is a list of events that start from 0; it ends 1 ms after the last of them."""
        blocks = []
        for number, events in enumerate(inferences, 1):
            events = [*events, Event("Method::execute", 0, max(event.end for event in events) + MS)]
            shift = number * 10_000 * MS
            blocks.append(("Execute", [e._replace(start=e.start + shift, end=e.end + shift) for e in events]))
        (tmp_path / "dump").write_bytes(synthetic_etdump(*blocks))
        return Recording(read_etdump(tmp_path / "dump"), None)

    return build


def kernel(instruction, start, end):
    call = Event("OPERATOR_CALL", start, end, instruction)
    return [Event("native_call_add.out", start + 1, end - 1, instruction), call]


def delegate(duration, *operators):
    events, start = [], 0
    for name, length in operators:
        events.append(Event(name, start, start + length, 0, in_delegate=True))
        start += length
    return [*events, Event("DELEGATE_CALL", 0, duration, 0)]


def test_a_28_ms_call_whose_operators_take_20_has_8_unattributed(record):
    call = delegate(28 * MS, ("Conv #1", 12 * MS), ("Add #1", 0), ("Conv #2", 8 * MS))
    table = table_of(record([*call, *kernel(1, 28 * MS, 31 * MS)]))
    row = table["operators"][0]
    assert (row["total_ms"], row["self_ms"]) == (28, 8)
    assert [child["name"] for child in row["children"]] == ["Conv #1", "Add #1", "Conv #2"]
    assert [(row["name"], row["instances"], row["self_ms"]) for row in table["by_type"]] == [
        ("Conv", 2, 20),
        ("DELEGATE_CALL", 1, 8),
        ("add.out", 1, 3),
        ("Runtime between instructions", 1, 1),
        ("Add", 1, 0),
    ]
    assert (table["inference_ms"], table["delegated_share"]) == (32, 28 / 32)
    assert table["fallbacks"] == [{"name": "add.out", "instances": 1, "self_ms": 3, "share": 3 / 32}]


def test_operators_in_another_unit_are_not_subtracted(record):
    cycles = [Event("op", 0, 9 * MS, 0, in_delegate=True), Event("DELEGATE_CALL", 0, 2 * MS, 0)]
    (row,) = table_of(record(cycles))["operators"]
    assert (row["self_ms"], row["children"], row["children_unusable"]) == (2, [], True)


@pytest.mark.parametrize("note", [None, {}], ids=["today", "stored by 0.1"])
@pytest.mark.parametrize("inferences", [3, 4, 9])
def test_an_interrupted_inference_is_left_out(record, inferences, note):
    table = table_of(record(kernel(0, 0, 500 * MS), *[kernel(0, 0, 2 * MS)] * (inferences - 1)), note=note)
    assert (table["inferences"], table["operators"][0]["self_ms"]) == (inferences, 2)


def test_ratios_come_from_sums_and_the_trace_has_counts_per_call(record):
    counters = {
        (0, 0): {"cycles": 100, "instructions": 400, "page-faults": 2},
        (0, 1): {"cycles": 300, "instructions": 200, "page-faults": None},
    }
    recording = record([*kernel(0, 0, 10), *kernel(0, 10, 20), *kernel(1, 20, 30)])
    table = table_of(recording, counters)
    added = next(row for row in table["by_type"] if row["kind"] == "kernel")
    assert added["counters"] == {"cycles": 400, "instructions": 600, "page-faults": None, "ipc": 1.5}
    track = operator_track(recording, table["operators"], {}, counters[0, 0])
    slices = [json.loads(f"{{{event}}}") for event in track if isinstance(event, str)]
    calls = [one["args"] for one in slices if one["cat"] == "kernel"]
    assert calls[0] == {"id": "0", "cycles": 50, "instructions": 200, "page-faults": 1, "ipc": 4}
    assert "page-faults" not in calls[2]


def test_a_large_table_keeps_its_heaviest_rows_in_order(record):
    inside = [(f"Conv #{number}", number) for number in range(MOST_CHILDREN + 7)]
    events = delegate(MS, *inside)
    for index in range(1, MOST_INSTANCES + 50):
        events += kernel(index, index * MS, index * MS + 10 * index)
    table = abridge(table_of(record(events)), with_shapes=False)
    assert [row["id"] for row in table["operators"]] == ["0", *map(str, range(51, MOST_INSTANCES + 50))]
    assert (table["omitted"], table["operators"][0]["children_omitted"]) == (50, 7)
    assert table["operators"][0]["children"][0]["name"] == "Conv #7"
    assert sum(row["share"] for row in table["by_type"]) == pytest.approx(1)
