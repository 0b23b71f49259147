"""Synthetic ETDumps, built with the `flatbuffers` package, and checks on traces."""

import gzip
import json
from collections import defaultdict
from typing import NamedTuple

import flatbuffers
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

QUICK = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


class Event(NamedTuple):
    name: str | int  # a number makes it a delegate's event
    start: int
    end: int
    instruction: int = -1
    in_delegate: bool = False


ALLOCATION = object()


def synthetic_etdump(*blocks, size_prefixed=True):
    """Each block is a name and its events, in the order in which they ended."""
    builder = flatbuffers.Builder()

    def table(references):
        builder.StartObject(4)
        for slot, target in references.items():
            builder.PrependUOffsetTRelativeSlot(slot, target, 0)
        return builder.EndObject()

    def vector(items):
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()

    def event(one):
        if one is ALLOCATION:
            return table({1: table({})})
        name = builder.CreateString(one.name) if isinstance(one.name, str) else None
        builder.StartObject(8)
        if name is None:
            builder.PrependInt32Slot(3, one.name, -1)
        else:
            builder.PrependUOffsetTRelativeSlot(4 if one.in_delegate else 0, name, 0)
        builder.PrependInt32Slot(1, -1 if one.instruction < 0 else 0, 0)
        builder.PrependInt32Slot(2, one.instruction, -1)
        builder.PrependUint64Slot(6, one.start, 0)
        builder.PrependUint64Slot(7, one.end, 0)
        return table({0: builder.EndObject()})

    tables = [table({0: builder.CreateString(name), 3: vector([*map(event, run)])}) for name, run in blocks]
    finish = builder.FinishSizePrefixed if size_prefixed else builder.Finish
    finish(table({1: vector(tables)}), b"ED00")
    return bytes(builder.Output())


def corruptions(original):
    """`original` with a few words or bytes overwritten."""
    word = st.sampled_from([0, 1, 4, 0xFFFF, 2**31 - 1, 2**31, 2**32 - 4]).map(
        lambda n: n.to_bytes(4, "little")
    )
    edit = st.tuples(st.integers(0, len(original) - 4), word | st.binary(min_size=1, max_size=4))

    def apply(edits):
        data = bytearray(original)
        for position, patch in edits:
            position -= position % len(patch)
            data[position : position + len(patch)] = patch
        return bytes(data)

    return st.lists(edit, min_size=1, max_size=6).map(apply)


def slices(path):
    """A trace's slices, after checking that it is strict JSON and that each thread's slices nest."""
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    events = json.loads(content, parse_constant=_refuse)["traceEvents"]
    found = [event for event in events if event["ph"] == "X"]
    threads = defaultdict(list)
    for event in found:
        start, duration = round(event["ts"] * 1000), round(event["dur"] * 1000)
        assert start >= 0 and duration >= 0
        threads[event["pid"], event["tid"]].append((start, -duration))
    for spans in threads.values():
        open_ends = []
        for start, negative_duration in sorted(spans):
            open_ends = [end for end in open_ends if end > start]
            assert all(start - negative_duration <= end for end in open_ends), "slices overlap"
            open_ends.append(start - negative_duration)
    return found


def _refuse(constant):
    raise AssertionError(f"the trace holds {constant}")
