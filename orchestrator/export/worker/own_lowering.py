"""A program that a spec's function has lowered itself."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

import torch

from device_agents.contract import Json
from device_agents.errors import UsageError
from device_agents.host.files import HostFile
from orchestrator.backends import BY_NAME, DEFAULT
from orchestrator.backends.exporting import Exporter
from orchestrator.export import cache
from orchestrator.export.request import ExportRequest
from orchestrator.export.sidecars import Sidecars
from orchestrator.export.worker.backends import exporter_named
from orchestrator.export.worker.modules import copy_of
from orchestrator.formats.held_precision import precision_of
from orchestrator.formats.origins import encode_origins
from orchestrator.formats.pte import check_program

_MANAGERS = ("ExecutorchProgramManager", "EdgeProgramManager")


@dataclass
class OwnLowering:
    watcher: Exporter
    first_export: list[Any] = field(default_factory=list)  # its module, arguments and keywords
    manager: Any = None


@contextmanager
def noting_lowering() -> Iterator[OwnLowering]:
    """The module that is first given to `torch.export.export` is the model before any quantizer's work."""
    export = torch.export.export

    def spy(mod: Any, args: Any, kwargs: Any = None, **options: Any) -> Any:
        if not noted.first_export:
            noted.first_export = [copy_of(mod), *copy.deepcopy((args, kwargs or {}))]
        return export(mod, args, kwargs, **options)

    noted = OwnLowering(exporter_named(DEFAULT))
    with noted.watcher.watching(), patch.object(torch.export, "export", spy):
        yield noted


def is_lowered(returned: Any) -> bool:
    return type(returned).__name__ in _MANAGERS


def finished(manager: Any) -> Any:
    return manager.to_executorch() if hasattr(manager, "to_executorch") else manager


def programs_of(manager: Any) -> dict[str, Any]:
    names = sorted(manager.methods, key=lambda name: (name != "forward", name))
    return {name: manager.exported_program(name) for name in names}


def write(own: OwnLowering, request: ExportRequest, sidecars: Sidecars, etrecord: bool) -> Json:
    """Returns facts for the metadata, which are the file's own."""
    from orchestrator.export.worker import lowering

    final, programs = own.manager, programs_of(own.manager)
    if getattr(final, "_tensor_data", None):
        remedy = "Save it with its .ptd and run that .pte, or lower it without external constants."
        raise UsageError("its program keeps weights in a .ptd file", remedy)
    with sidecars.model.open("wb") as stream:
        final.write_to_file(stream)
    delegates = [name.casefold().removesuffix("backend") for name in check_program(sidecars.model).backends]
    backend, precision = next(iter(delegates), "portable"), precision_of(sidecars.model) or request.precision
    if (
        request.keep
        or request.backend not in (DEFAULT, backend)
        or request.precision not in (BY_NAME[request.backend].precisions[0], precision)
    ):
        raise UsageError(
            f"{request.source.function}() lowers the model itself, for {backend} in {precision}",
            "Leave out --backend, --precision and --keep, or return the module and its inputs.",
        )
    if etrecord and getattr(final, "_etrecord", None):
        final.get_etrecord().save(str(sidecars.etrecord))
    origins = lowering.final_origins(final, programs)
    for method in origins.values() if backend == DEFAULT else ():
        own.watcher.add_what_it_saw(method)
    sidecars.origins.write_text(encode_origins(origins, HostFile.of(sidecars.model).sha256))
    is_quantized = precision not in ("fp32", "fp16")
    return {
        "backend": backend,
        "dtype": "fp32" if is_quantized else precision,
        "quantization": precision if is_quantized else None,
        "quantization_scheme": None,
        "own_lowering": True,
        "recipe": {"version": cache.RECIPE, "attention": None, "constants_folded": False},
        "mutated_inputs": len(next(iter(programs.values())).graph_signature.user_inputs_to_mutate),
        **lowering._delegation(list(programs.values())),
    }
