"""All that is particular to a backend, in a folder of its name. `interface.py` says what a folder holds."""

from collections.abc import Iterable
from importlib import import_module
from pkgutil import iter_modules

from orchestrator.backends.interface import Backend

DEFAULT = "xnnpack"
BY_NAME: dict[str, Backend] = {
    folder.name: import_module(f"{__name__}.{folder.name}").BACKEND
    for folder in iter_modules(__path__)
    if folder.ispkg
}
_BY_ID = {backend.id: backend for backend in BY_NAME.values()}


def of_program(ids: Iterable[str] | None) -> list[Backend]:
    """Those of a program's delegates that have a folder here."""
    return [_BY_ID[one] for one in ids or () if one in _BY_ID]


def accelerators(ids: Iterable[str] | None) -> list[Backend]:
    return [backend for backend in of_program(ids) if backend.processor != "CPU"]
