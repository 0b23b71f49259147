"""Sets our picture of a memory plan against the one that ExecuTorch drew when it exported the model."""

import json
from collections import defaultdict


def live_tensors(trace):
    """By thread, the (memory id, offset, bytes) of each live tensor."""
    live = defaultdict(set)
    for event in json.loads(trace.read_text())["traceEvents"]:
        if event["ph"] == "X" and event["dur"]:
            assert event["cat"] == "memory_allocation"
            live[event["tid"]].add((event["pid"], event["ts"], event["dur"]))
    return live


def both_plans(our_trace, model):
    """Ours and upstream's, each as the set of (step, memory id, offset, bytes)."""
    ours, upstream = live_tensors(our_trace), live_tensors(model.with_name("upstream.json"))
    threads = json.loads(model.with_name("threads.json").read_text())
    return (
        {(step, *tensor) for step, tensors in ours.items() for tensor in tensors},
        {(step, *tensor) for step, thread in enumerate(threads) for tensor in upstream[thread]},
    )
