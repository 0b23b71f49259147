"""With an outlier planted in one of 20 layers, that layer is named first, and the advice restores agreement.

Each trial draws a network, a layer, and a kind and size of outlier. The mended model is quantized again with
the advised flags, and run in PyTorch on inputs that the diagnosis never saw. It counts as restored if it
agrees with eager PyTorch as often as the same network does without the outlier, less two points.
"""

import argparse
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import torch
from common import report
from torch import nn

from orchestrator.analysis.blame import advise
from orchestrator.export.request import ExportRequest, Source
from orchestrator.export.worker import quantizing
from orchestrator.export.worker.blame import diagnose
from orchestrator.export.worker.capturing import program_of
from orchestrator.export.worker.modules import copy_of
from orchestrator.export.worker.probes import Probe
from orchestrator.export.worker.sources import Example

LAYERS, WIDTH, ROWS, UNSEEN_CALLS = 20, 32, 32, 100
SLACK = 0.02


def network():
    layers = [nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(LAYERS)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    return nn.Sequential(*layers).eval().requires_grad_(False)


def planted(clean, place, precision):
    """The next layer all but undoes it in floats, so it shows only where values are rounded."""
    spoilt, size = copy_of(clean), 30 + 70 * torch.rand(())
    channel = int(torch.randint(WIDTH, ()))
    if precision == "int8":  # a channel of the output, which stretches its fixed range
        spoilt[place].weight[channel] *= size
        spoilt[place + 1].weight[:, channel] /= size
    else:  # a column of the weights, which stretches each group's range
        spoilt[place + 1].weight[:, channel] *= size
        spoilt[place].weight[channel] /= size
    return spoilt, str(place + (precision != "int8"))


def agreement(example, request, unseen):
    copied = replace(example, module=copy_of(example.module))
    quantizing.quantize_layers(copied, request)
    model = copied.module
    if quantizing.is_by_graph(copied, request):
        model, _ = quantizing.quantize_graph(program_of(copied), copied, request, is_transformer=False)
    return float((model(unseen).argmax(1) == example.module(unseen).argmax(1)).float().mean())


def trial(seed):
    torch.manual_seed(seed)
    precision = ("int8", "8da4w")[seed % 2]
    request = ExportRequest(Source("module", "bench", str(Path.cwd()), "network"), quantize=precision)
    clean = network()
    spoilt, culprit = planted(clean, int(torch.randint(LAYERS - 1, ())), precision)
    calibration, unseen = torch.randn(ROWS, WIDTH), torch.randn(ROWS * UNSEEN_CALLS, WIDTH)
    probes = [Probe([torch.randn(ROWS, WIDTH)], []) for _ in range(2)]
    diagnosis = diagnose(Example(spoilt, (calibration,)), request, probes)
    mended = replace(request, keep=tuple(shlex.split(advise(diagnosis, {})["flag"] or "")[1::2]))
    runs = ((clean, request), (spoilt, request), (spoilt, mended))
    shares = [agreement(Example(module, (calibration,)), asked, unseen) for module, asked in runs]
    return diagnosis["by_module"][0]["module"] == culprit, shares[2] >= shares[0] - SLACK, *shares


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    torch.set_num_threads(1)
    with torch.no_grad():
        outcomes = torch.tensor([trial(seed) for seed in range(parser.parse_args().trials)])
    named, restored, clean, spoilt, mended = (100 * outcomes.double().mean(0)).tolist()
    print(f"mean agreement: {clean:.1f}% without the outlier, {spoilt:.1f}% with it, {mended:.1f}% mended")
    met = [
        report("the layer is named first", named, at_least=95, unit="%"),
        report("the advice restores agreement", restored, at_least=95, unit="%"),
    ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
