"""`stock_llm_runner.py MODEL THREADS own|torch PROMPT` is ExecuTorch's LLM runner, in its Python binding.

For each line of input, which is a number of tokens, it generates and prints that runner's statistics.

Attention multiplies with whichever `sgemm_` was loaded first. ExecuTorch's own is what its C++ runner has.
In Python it is otherwise PyTorch's, which on x86-64 is Intel's MKL.
"""

import ctypes
import importlib.util
import os
import sys
from pathlib import Path

model, threads, blas, prompt = sys.argv[1:]
statistics = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # the runner prints what it generates
os.environ["OMP_NUM_THREADS"] = "1"  # or MKL starts threads inside those of ExecuTorch's pool
if blas == "own":
    package = Path(importlib.util.find_spec("executorch.exir").origin).parents[1]
    ctypes.CDLL(package / "lib/libexecutorch_kernels_optimized.so", ctypes.RTLD_GLOBAL)

for kernels in ("extension.llm.custom_ops.custom_ops", "kernels.quantized"):
    importlib.import_module(f"executorch.{kernels}")
importlib.import_module("executorch.extension.pybindings.portable_lib")._unsafe_reset_threadpool(int(threads))
llm = importlib.import_module("executorch.extension.llm.runner")

runner = llm.TextLLMRunner(model, str(Path(model).with_suffix(".tokenizer.json")))
for line in sys.stdin:
    runner.reset()
    config = llm.GenerationConfig(max_new_tokens=int(line), temperature=0.0, echo=False)
    runner.generate(
        prompt, config, None, lambda stats: print(stats.to_json_string(), file=statistics, flush=True)
    )
os._exit(0)
