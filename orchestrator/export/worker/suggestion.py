"""A function for a checkpoint that ptebench cannot export by itself. It is tried before it is suggested."""

import inspect
import textwrap
from typing import Any
from unittest.mock import patch

import torch

from orchestrator.export.request import Source
from orchestrator.export.worker.hub_inputs import IMAGE_SIZE

_TOKENS = "torch.ones(1, 8, dtype=torch.int64)"
_FUNCTION = """\
import torch, transformers
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = transformers.{kind}.from_pretrained({where}, attn_implementation="eager")
    def forward(self, {names}):
        return self.model({arguments})[0]
def build():
    return Net(), [{tensors}]
"""


def own_function(source: Source, config: Any, kind: Any) -> str:
    """The remedy for a refused checkpoint."""
    inputs, where = _inputs(config, kind), repr(source.location)
    uncached = ["use_cache=False"] * ("decoder_input_ids" in inputs)
    code = _FUNCTION.format(
        kind=kind.__name__,
        where=f"{where}, revision={source.revision!r}" if source.revision else where,
        names=", ".join(inputs),
        arguments=", ".join([*(f"{name}={name}" for name in inputs), *uncached]),
        tensors=", ".join(inputs.values()),
    )
    if not (inputs and _exports(code, config, kind)):
        return "Write a function that returns a module and its inputs, and run `orchestrate net.py:build`."
    return f"For one call of it, save this and run `orchestrate net.py:build`:\n{textwrap.indent(code, '  ')}"


def _inputs(config: Any, kind: Any) -> dict[str, str]:
    vision = getattr(config, "vision_config", None) or getattr(config, "encoder", config)
    size = getattr(vision, "image_size", IMAGE_SIZE)
    height, width = size if isinstance(size, list | tuple) else (size, size)
    known = {"input_ids": _TOKENS, "pixel_values": f"torch.rand(1, 3, {height}, {width})"}
    if getattr(config, "is_encoder_decoder", False):
        known["decoder_input_ids"] = _TOKENS
    taken = inspect.signature(kind.forward).parameters
    return {name: tensor for name, tensor in known.items() if name in taken}


def _exports(code: str, config: Any, kind: Any) -> bool:
    """Without weights, so that none need be downloaded."""

    def weightless(*_: Any, attn_implementation: str, **__: Any) -> Any:
        return kind._from_config(config, attn_implementation=attn_implementation)

    names: dict[str, Any] = {"__name__": __name__}
    try:
        with patch.object(kind, "from_pretrained", weightless), torch.device("meta"):
            exec(code, names)
            module, inputs = names["build"]()
        torch.export.export(module.eval(), tuple(inputs))
    except Exception as error:  # whatever the model's own code raises
        print(f"No function to suggest: {error!r}")
        return False
    return True
