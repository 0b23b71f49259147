"""The zoo's side that imports torch. It runs only as a subprocess."""

import importlib
import multiprocessing
import shutil
import sys
import traceback
from collections import defaultdict
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower


def model(define):
    """Marks `define(folder)`, which returns what `lower` gives, or bytes, and may write files beside it."""
    return define


class Function(torch.nn.Module):
    """A module whose forward pass is `function`."""

    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def lower(module, *args, xnnpack=False, dynamic_shapes=None, etrecord=False, **backend_config):
    exported = torch.export.export(module.eval(), args, dynamic_shapes=dynamic_shapes)
    edge = to_edge_transform_and_lower(
        exported,
        partitioner=[XnnpackPartitioner()] if xnnpack else None,
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
        generate_etrecord=etrecord,
    )
    return edge.to_executorch(ExecutorchBackendConfig(**backend_config))


def _export(source, folder):
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    torch.manual_seed(0)
    program = getattr(importlib.import_module(f"tests.support.zoo.{source}"), folder.name)(partial)
    (partial / f"{folder.name}.pte").write_bytes(program if isinstance(program, bytes) else program.buffer)
    shutil.rmtree(folder, ignore_errors=True)
    partial.rename(folder)


def _export_each(tasks):
    for source, folder in tasks:
        try:
            _export(source, Path(folder))
        except Exception:  # fails only the tests that need this model
            traceback.print_exc()


if __name__ == "__main__":
    torch.set_num_threads(1)
    by_source = defaultdict(list)
    for task in sys.argv[1:]:
        source, _, folder = task.partition(":")
        by_source[source].append((source, folder))
    # A process for each file, since `quantized_kernels` leaves torch unable to quantize later models.
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        pool.map(_export_each, sorted(by_source.values(), key=len, reverse=True), chunksize=1)
