"""Loads the module and example inputs that a spec names."""

import importlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils import _pytree as pytree

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.catalogue.shapes import parse_shapes
from orchestrator.catalogue.text import suggestion
from orchestrator.export.request import Source
from orchestrator.export.worker import own_lowering
from orchestrator.export.worker.dimensions import mend_derived_dimensions
from orchestrator.export.worker.own_lowering import OwnLowering


@dataclass
class Example:
    module: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    program: Any = None  # an ExportedProgram that the user made, dynamic shapes and all
    facts: Json = field(default_factory=dict)  # for the metadata
    input_names: tuple[str, ...] | None = None  # where the module's signature does not give them
    outputs: Any = None  # eager PyTorch's, where the module has been changed since
    dynamic_shapes: Any = None
    getters: Json | None = None  # constants that the program gives as methods
    tokenizer: str | None = None  # the text of a tokenizer.json
    attention: str | None = None  # how it was told to attend
    samples: Iterable[tuple[Any, Any]] | None = None  # arguments and keywords to calibrate with
    partner: "tuple[str, Example] | None" = None  # a second method, by name
    others: "dict[str, Example]" = field(default_factory=dict)  # further methods, made of `module`'s layers
    further: "list[tuple[str, Example]]" = field(default_factory=list)  # more calls to check, by method
    decoder_logits: Any = None  # eager PyTorch's, a row for each prompt that a run checks
    lowered: OwnLowering | None = None

    @property
    def methods(self) -> "dict[str, Example]":
        partner = [self.partner] if self.partner else []
        return {self.facts.get("method", "forward"): self, **dict(partner), **self.others}

    @property
    def argument_names(self) -> list[str]:
        """Of the tensors, as far as they are known before the export."""
        if self.input_names is not None:
            return list(self.input_names)
        positional = zip(inspect.signature(self.module.forward).parameters, self.args, strict=False)
        return [
            name for name, value in (*positional, *self.kwargs.items()) if isinstance(value, torch.Tensor)
        ]

    @property
    def is_language_model(self) -> bool:
        return "generation" in self.facts


def from_pt2(source: Source) -> Example:
    with source.path.open("rb") as stream:
        if stream.read(2) != b"PK":
            raise UsageError("it is not a .pt2 archive", "Write one with torch.export.save.")
    program = torch.export.load(source.path)
    if program.example_inputs is None:
        raise UsageError("it holds no example inputs", "Save it again with its `example_inputs` set.")
    mend_derived_dimensions(program)
    args, kwargs = program.example_inputs
    return Example(program.module(), tuple(args), dict(kwargs), program)


def from_function(source: Source, shape: str | None) -> Example:
    sys.dont_write_bytecode = True
    sys.path.insert(0, source.folder)
    with own_lowering.noting_lowering() as noted:
        function = _function(source)
        returned = function(**_shape_argument(function, source, shape))
    parts = list(returned) if isinstance(returned, tuple | list) else [returned]
    is_lowered = bool(parts) and own_lowering.is_lowered(parts[0])
    example = _lowered_example(parts, noted, source) if is_lowered else _example(returned, source)
    args, kwargs = pytree.tree_map_only(torch.Tensor, _standalone, (example.args, example.kwargs))
    return replace(example, args=args, kwargs=kwargs)


def _lowered_example(parts: list[Any], noted: OwnLowering, source: Source) -> Example:
    """What the function leaves out is taken from its first call of `torch.export.export`."""
    manager, rest = own_lowering.finished(parts[0]), parts[1:]
    [method, *others] = own_lowering.programs_of(manager)
    if not (rest and isinstance(rest[0], torch.nn.Module)):
        if others or not noted.first_export:
            raise UsageError(
                f"{source.function}() does not say which module `{method}` was made from",
                "Return it too, with its example inputs: `return program, model, (x,)`.",
            )
        rest = [noted.first_export[0], *(rest or noted.first_export[1:])]
    example = _example(rest, source)
    return replace(example, lowered=replace(noted, manager=manager), facts={"method": method})


def _function(source: Source) -> Any:
    found: Any = (
        _import_file(source.path) if source.kind == "file" else importlib.import_module(source.location)
    )
    for name in str(source.function).split("."):
        if not hasattr(found, name):
            known = [key for key, value in vars(found).items() if callable(value) and key[0] != "_"]
            raise UsageError(f"{source.location} has no `{name}`", suggestion(name, known[:30], "names"))
        found = getattr(found, name)
    return found


def _shape_argument(function: Any, source: Source, shape: str | None) -> Json:
    """One tuple of sizes, or a tuple of those for several inputs."""
    if shape is None:
        return {}
    if "shape" not in inspect.signature(function).parameters:
        remedy = f"Write `def {source.function}(shape=(1, 3, 224, 224))`, and make the example input from it."
        raise UsageError(f"{source.function}() takes no `shape`", remedy)
    shapes = parse_shapes(shape)
    return {"shape": shapes[0] if len(shapes) == 1 else shapes}


def _standalone(tensor: Any) -> Any:
    """An example is often a view or another model's output, and a device gets only its values."""
    channels_last = tensor.is_contiguous(memory_format=torch.channels_last) and not tensor.is_contiguous()
    return tensor.detach().clone(
        memory_format=torch.channels_last if channels_last else torch.contiguous_format
    )


def _import_file(path: Path) -> ModuleType:
    sys.path.insert(0, str(path.parent))
    name = f"exported_{path.stem}" if path.stem in sys.modules else path.stem
    module = ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module


def _example(returned: Any, source: Source) -> Example:
    match returned:
        case [torch.nn.Module() as module, [*args], Mapping() as kwargs]:
            return Example(module.eval(), tuple(args), dict(kwargs))
        case [torch.nn.Module() as module, [*args]]:
            return Example(module.eval(), tuple(args))
        case [torch.nn.Module() as module, Mapping() as kwargs]:
            return Example(module.eval(), (), dict(kwargs))
        case [torch.nn.Module() as module, torch.Tensor() as only]:
            return Example(module.eval(), (only,))
    parts = returned if isinstance(returned, tuple | list) else [returned]
    raise UsageError(
        f"{source.function}() returned {', '.join(type(part).__name__ for part in parts)}",
        "Return a module and its example inputs: `return model, (x,)`.",
    )
