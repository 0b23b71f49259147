"""Models with `samples.npz` beside them, and the answers of ExecuTorch's runtime in `runtime.npy`."""

import numpy as np
import torch
from executorch.runtime import Runtime
from torch import nn
from torch.export import export

from tests.support.zoo.exporting import lower, model
from tests.support.zoo.language_models import CONTEXT, VOCABULARY, Toy, lower_methods, zeros

SAMPLES, FEATURES, CLASSES = 402, 24, 10
LARGE_VOCABULARY, PASSAGE = 3000, 32


def classifier():
    layers = nn.Sequential(nn.Linear(FEATURES, 64), nn.ReLU(), nn.Linear(64, CLASSES)).requires_grad_(False)
    return layers, torch.randn(SAMPLES, FEATURES) * 3


def disturbed(module, amount):
    for weight in module.parameters():
        weight += torch.randn_like(weight) * weight.std() * amount
    return module


def with_samples(folder, program, inputs, output, label, rows=1):
    np.savez(folder / "samples.npz", x=inputs.numpy(), output=output.numpy(), label=label.numpy())
    method = Runtime.get().load_program(program.buffer).load_method("forward")
    padded = torch.cat([inputs, inputs[: -len(inputs) % rows]])
    answers = [method.execute([batch.clone()])[0].clone() for batch in padded.split(rows)]
    np.save(folder / "runtime.npy", torch.cat(answers)[: len(inputs)].numpy())
    return program


def classifying(folder, change=lambda layers, _: layers, rows=1, xnnpack=False):
    layers, inputs = classifier()
    output = layers(inputs)
    label = (output + torch.randn_like(output) * 0.1).argmax(1)
    program = lower(change(layers, inputs), inputs[:rows], xnnpack=xnnpack)
    return with_samples(folder, program, inputs, output, label, rows)


@model
def sorter(folder):
    return classifying(folder)


@model
def sorter_again(folder):
    """The same weights, through XNNPACK."""
    return classifying(folder, xnnpack=True)


@model
def sorter_spoilt(folder):
    return classifying(folder, lambda layers, _: disturbed(layers, 0.3))


@model
def sorter_in_batches(folder):
    return classifying(folder, lambda layers, _: disturbed(layers, 0.3), rows=4)


@model
def sorter_int8(folder):
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    def quantized(layers, inputs):
        quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config())
        observed = prepare_pt2e(export(layers, (inputs[:1],)).module(), quantizer)
        for sample in inputs.split(1):
            observed(sample)
        converted = convert_pt2e(observed)
        converted.eval = lambda: converted
        return converted

    return classifying(folder, quantized, xnnpack=True)


@model
def masker(folder):
    layers, inputs = nn.Conv2d(2, 5, 3, padding=1).requires_grad_(False), torch.randn(30, 2, 6, 7)
    output = layers(inputs)
    return with_samples(folder, lower(disturbed(layers, 0.2), inputs[:1]), inputs, output, output.argmax(1))


@model
def toy_passages(folder):
    """For the zoo's toy language models, which all have these weights. The last passage is short."""
    module = Toy(every_row=True)
    ids = torch.randint(VOCABULARY, (3, CONTEXT - 1))
    logits = torch.cat([module(row[None]) for row in ids])
    ids[-1, 13:] = -1
    np.savez(folder / "samples.npz", input_ids=ids.numpy(), output=logits.numpy())
    return b"only the samples count"


def guessing(folder, amount):
    """Its vocabulary is too large for the reference to be kept whole."""
    layers = nn.Sequential(nn.Embedding(LARGE_VOCABULARY, 16), nn.Linear(16, LARGE_VOCABULARY))
    layers.requires_grad_(False)[1].weight *= 3
    ids = torch.randint(LARGE_VOCABULARY, (6, PASSAGE))
    np.savez(folder / "samples.npz", input_ids=ids.numpy(), output=layers(ids).numpy())
    np.save(folder / "runtime.npy", disturbed(layers, amount)(ids).numpy())
    return lower_methods(
        export(layers, (zeros(1, PASSAGE),)), {"get_max_seq_len": PASSAGE, "use_kv_cache": False}
    )


@model
def guesser(folder):
    return guessing(folder, 0.0)


@model
def guesser_spoilt(folder):
    return guessing(folder, 0.15)
