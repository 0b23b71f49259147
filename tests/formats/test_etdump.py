"""The ETDump reader and `orchestrate trace`, on synthetic files."""

import os
import struct
import subprocess
import sys
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from device_agents.errors import UsageError
from orchestrator.formats.etdump import read_etdump
from orchestrator.formats.etdump_timeline import convert
from tests.support.profile_helpers import ALLOCATION, QUICK, Event, corruptions, slices, synthetic_etdump

T = 10**15  # a clock that has run for a while
BLOCKS = (
    ("Default", [ALLOCATION, Event("Method::init", T, T + 900)]),
    (
        "Execute",
        [
            Event("Conv #1", T + 2100, T + 3100, 0, in_delegate=True),
            Event(7, T + 3100, T + 4100, 0),
            Event("DELEGATE_CALL", T + 2000, T + 5000, 0),
            Event("Method::execute", T + 1000, T + 6000),
        ],
    ),
)
SAMPLE = synthetic_etdump(*BLOCKS)

events = st.builds(
    lambda name, start, length, instruction, inside: Event(
        name, T + start, T + start + length, instruction, inside
    ),
    st.text(min_size=1, max_size=8) | st.integers(0, 2**31 - 1) | st.just("DELEGATE_CALL"),
    st.integers(0, 40),
    st.integers(0, 40),
    st.integers(-1, 3),
    st.booleans(),
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.etdump"


def converted(path, content):
    path.write_bytes(content)
    convert(read_etdump(path), path.with_suffix(".json"))
    return slices(path.with_suffix(".json"))


@QUICK
@given(st.lists(st.tuples(st.text(max_size=4), st.lists(events, max_size=12)), max_size=4), st.booleans())
def test_any_events_come_back_and_convert_to_nested_slices(path, blocks, size_prefixed):
    found = converted(path, synthetic_etdump(*blocks, size_prefixed=size_prefixed))
    written = [(title, event) for title, run in blocks for event in run]
    dump = read_etdump(path)
    assert dump.start.tolist() == [event.start for _, event in written]
    assert dump.in_delegate.tolist() == [e.in_delegate or isinstance(e.name, int) for _, e in written]
    assert sorted(
        (e["args"]["block"], e["name"], e["args"]["instruction"], round(e["dur"] * 1000)) for e in found
    ) == sorted((title, str(e.name), e.instruction, e.end - e.start) for title, e in written)


@QUICK
@given(corruptions(SAMPLE))
def test_a_corrupted_file_converts_or_is_refused(path, content):
    try:
        assert len(converted(path, content)) <= len(content) // 8
    except UsageError as error:
        assert str(path) in error.message and error.remedy


def test_every_cut_is_noticed(path):
    for size in range(len(SAMPLE)):
        path.write_bytes(SAMPLE[:size])
        with pytest.raises(UsageError, match="cut off" if size >= 12 else "not an ETDump"):
            read_etdump(path)


def test_blocks_that_all_share_one_long_list_cost_no_memory(path):
    count = 20_000  # blocks, and events in each: 400 million in a file of 160 kB

    def shared(layout):
        references = b"".join(struct.pack("<I", 4 * (count - i) + len(layout)) for i in range(count))
        return struct.pack("<I", count) + references + layout + struct.pack("<iI", len(layout), 4)

    root = struct.pack("<I4s4HiI", 16, b"ED00", 8, 8, 0, 4, 8, 4)
    path.write_bytes(root + shared(struct.pack("<6H", 12, 8, 0, 0, 0, 4)) + shared(struct.pack("<2H", 4, 4)))
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match="400,020,000 entries"):
            read_etdump(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_32_bit_clock_is_unwrapped(path):
    top = 2**32
    run = [Event("a", top - 3000, top - 2000), Event("b", top - 1000, 1000), Event("c", 2000, 3000)]
    found = converted(path, synthetic_etdump(("Execute", run)))
    assert [(event["ts"], event["dur"]) for event in found] == [(0, 1), (2, 2), (5, 1)]


def test_a_delegates_own_clock_starts_with_its_call_on_another_thread(path):
    run = [Event(1, 0, 9000, 0), Event(2, 9000, 9500, 0), Event("DELEGATE_CALL", T + 1000, T + 2000, 0)]
    found = converted(path, synthetic_etdump(("Execute", [*run, Event("Method::execute", T, T + 3000)])))
    assert {event["name"]: (event["tid"], event["ts"], event["dur"]) for event in found} == {
        "Method::execute": (1, 0, 3),
        "DELEGATE_CALL": (1, 1, 1),
        "1": (2, 1, 9),
        "2": (2, 10, 0.5),
    }


def test_the_command_scales_compresses_and_says_what_it_left_out(orchestrate, path, tmp_path):
    path.write_bytes(SAMPLE)
    done = orchestrate("trace", path, "-o", "new/trace.json.gz", "--tick-ns", 2.5)
    assert "Wrote 5 events" in done.stderr and "Left out 1 " in done.stderr
    assert [event["dur"] for event in slices(tmp_path / "new/trace.json.gz")] == [2.25, 12.5, 7.5, 2.5, 2.5]


def test_the_command_needs_no_torch_and_writes_to_a_pipe(path):
    path.write_bytes(SAMPLE)
    command = [sys.executable, "-X", "importtime", "-m", "orchestrator", "trace", path, "-o", "/dev/stdout"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.count('"ph":"X"') == 5
    assert not {"torch", "executorch"} & set(done.stderr.split())


@pytest.mark.parametrize(
    ("content", "output", "cause"),
    [
        (b"", "t.json", "it is empty"),
        (SAMPLE[:100], "t.json", "is cut off: it has 100 bytes"),
        (b"\x10\0\0\0ET12" + bytes(40), "t.json", "it is an ExecuTorch program"),
        (synthetic_etdump(("Execute", [])), "t.json", "no timed events"),
        (synthetic_etdump(("Execute", [Event("a", T, 5)])), "t.json", "ends before it starts"),
        (SAMPLE, "model.etdump", "is the ETDump itself"),
        (SAMPLE, ".", "is a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_exits_2_and_writes_nothing(orchestrate, path, tmp_path, content, output, cause):
    path.write_bytes(content)
    assert cause in orchestrate("trace", path, "-o", output, status=2).stderr
    assert os.listdir(tmp_path) == [path.name] and path.read_bytes() == content
