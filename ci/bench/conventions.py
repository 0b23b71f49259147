"""Each calling convention, against a file that its own exporter made from a tiny model with random weights.

optimum-executorch pins another transformers than the tests use, so pip puts it into a folder of the cache.
The exports are kept there too.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from common import ROOT, command, report

CASES = (
    "executorch_llama",
    "executorch_local_attention",
    "executorch_llava",
    "optimum_llama",
    "optimum_whisper",
    "optimum_llava",
    "optimum_voxtral",
)
OPTIMUM = (
    "optimum-executorch==1.1.0",
    "optimum==2.0.0",
    "transformers==5.0.0rc1",
    "huggingface_hub==1.2.3",
    "tokenizers==0.22.1",
    "accelerate==1.*",
    "httpx==0.28.*",
    "httpcore==1.*",
    "h11",
    "anyio",
    "psutil",
)
EXPORTS = Path(__file__).with_name("conventions_exports.py")
CACHE = Path(os.environ.get("PTEBENCH_CI_CACHE") or ROOT / ".cache").absolute() / "conventions"


def exported(case):
    libraries = CACHE / f"optimum-{hashlib.sha256(str(OPTIMUM).encode()).hexdigest()[:8]}"
    if not libraries.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", libraries]
        subprocess.run([*install, *OPTIMUM], check=True)
    recipe = hashlib.sha256(EXPORTS.read_bytes() + version("executorch").encode()).hexdigest()[:8]
    folder = CACHE / recipe / case
    if not (folder / "expected.json").exists():
        folder.mkdir(parents=True, exist_ok=True)
        env = {**os.environ, "PYTHONPATH": str(libraries), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
        with (folder / "export.log").open("w") as log:
            done = subprocess.run(
                [sys.executable, EXPORTS, case], cwd=folder, env=env, stdout=log, stderr=log
            )
        if done.returncode:
            print(f"MISSED {case}: its exporter failed; see {log.name}")
            return None
    return folder


def holds(case, folder):
    expected = json.loads((folder / "expected.json").read_text())
    tokens = expected["token_ids"]
    flags = [f"--prompt-ids={','.join(map(str, expected['prompt_ids']))}", f"--generate-tokens={len(tokens)}"]
    flags += [f"--inputs={path}" for path in folder.glob("source.npz")]
    [result] = command(folder / "model.pte", *flags, "--launches=1", "--iterations=1", passes="generate")[
        "results"
    ]
    found = result["generation"]
    alike = sum(map(int.__eq__, found["token_ids"], tokens))
    what = f"{case}, called as {found['convention']} in {found['prefill_calls']} prefill calls"
    return report(f"{what}, tokens as in {expected['from']}", alike, at_least=len(tokens), unit="")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, help=f"of {', '.join(CASES)}")
    met = [bool(folder := exported(case)) and holds(case, folder) for case in parser.parse_args().cases]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
