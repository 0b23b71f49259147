"""A cold start reads what the first inference needs from storage, whether the model is read or mapped.

What it needs is taken from the model, not from ptebench's own dropping of pages: every weight of these is
used. The runner's share is what a start reads for a tiny model of the same operators.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from common import ROOT, command, report

from tests.support.zoo import model_path


def bytes_read(model, load_mode):
    (result,) = command(model, "--load-mode", load_mode, "--launches", 1, passes="cold")["results"]
    if (count := result["cold_start_ms"].get("bytes_read")) is None:
        sys.exit(f"no cold start here: {result['unmeasured']}")
    return count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    trials = range(parser.parse_args().trials)
    met, tiny = [], model_path("small_layers")
    # Beside the cache, since the folder for temporary files may be in memory.
    (ROOT / ".cache").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".cache") as folder:
        for name, how in (("heavy_weights", "copied"), ("large_layers", "dropped in place")):
            model = Path(shutil.copy(model_path(name), folder))
            for mode in ("read", "mmap"):
                runner = min(bytes_read(tiny, mode) for _ in trials) - tiny.stat().st_size
                size = model.stat().st_size
                least = min(bytes_read(model, mode) for _ in trials)
                what = f"read, of {size >> 20} MiB of weights ({how}, {mode}) and {runner >> 20} of runner"
                met.append(report(what, 100 * least / (size + runner), at_least=95, unit="%"))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
