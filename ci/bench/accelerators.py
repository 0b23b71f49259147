"""Models from the Hub, each from its name to a checked output on Qualcomm's simulator.

It needs x86-64 Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

from common import ORCHESTRATE, report

from tests.support import qnn

MODELS = ("microsoft/resnet-18", "sentence-transformers/all-MiniLM-L6-v2")


def simulate(name, precision):
    with tempfile.TemporaryDirectory() as out:
        flags = ("--backend=qnn", "--soc=SM8650", f"--precision={precision}", f"--out={out}", "--json")
        env = {**os.environ, **qnn.environment()}
        done = subprocess.run([*ORCHESTRATE, f"hf:{name}", *flags], env=env, capture_output=True, text=True)
    if not done.stdout:
        sys.exit(done.stderr)
    return json.loads(done.stdout)["results"][0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    parser.add_argument("--precision", choices=("fp16", "int8"), default="fp16")
    args, met = parser.parse_args(), []
    for name in args.models:
        start = time.monotonic()
        result = simulate(name, args.precision)
        if result["status"] != "ok" or result["correctness"]["status"] != "passed":
            print(f"MISSED {name}: {result['error'] or 'its outputs were not checked'}")
            met.append(False)
            continue
        [npu], export = result["profile"]["accelerators"], result["export"]
        print(
            f"{name}: outputs right at {result['correctness']['sqnr_db']:.1f} dB, "
            f"{export['delegated_operators']} of {export['operators']} operators on the NPU, "
            f"in {time.monotonic() - start:.0f} s"
        )
        met.append(report(f"cycles with a module, {name}", 100 * npu["named_share"], at_least=90, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
