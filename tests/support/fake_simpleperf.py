"""A synthetic `simpleperf stat`, run as a program: it starts the workload, and makes its counts up.

Each event counts LOADING once and `per_inference(event)` for each inference. FAKE_SIMPLEPERF holds JSON:
`old` for the layout with percentages, `counters` for the PMU's size, and `kill` to kill the workload.
"""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

LOADING = 1_000


def per_inference(event):
    return 100 * len(event)


def kill_runner():
    record = Path("../pid.0")
    while not (record.exists() and record.read_text().strip()):
        time.sleep(0.001)
    os.kill(int(record.read_text()), signal.SIGKILL)


def main(arguments):
    device = json.loads(os.environ["FAKE_SIMPLEPERF"])
    if "--print-hw-counter" in arguments:
        if device["old"]:
            sys.exit("simpleperf E command.cpp:60] Unknown option for stat command: '--print-hw-counter'.")
        print(f"There are {device.get('claimed', device['counters'])} CPU PMU hardware counters available.")
        return
    _, _, _, output, _, listed, *workload = arguments
    events = listed.split(",")
    if "bus-cycles:u" in events:
        sys.exit(
            "simpleperf E event_selection_set.cpp:186] Event type 'bus-cycles' is not supported on the device"
        )

    process = subprocess.Popen(workload)
    if device.get("kill") and workload != ["true"]:
        kill_runner()
    process.wait()
    result = Path("result.json")
    inferences = json.loads(result.read_text())["steady"]["inferences"] if result.exists() else 0
    share = min(1, device["counters"] / len(events))
    rows = [
        f"{int((LOADING + per_inference(event) * inferences) * share)},{event},1.5,M/sec,"
        + (f"({share:.0%})," if device["old"] else "")
        for event in events
    ]
    Path(output).write_text(
        "\n".join(["Performance counter statistics,", *rows, "Total test time,1,seconds,"])
    )
    if share < 1 and not device["old"]:
        print("It seems the number of hardware events are more than the number of", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1:])
