"""Notes the files that a model is built from, so that the cache sees a change to any of them."""

import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from orchestrator.export.worker.causes import is_users_file

_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/")
_NOT_SOURCES = (".pyc", ".lock", "/token", "/stored_tokens", "/.netrc")


@contextmanager
def noting_reads() -> Iterator[set[Path]]:
    """The set is filled when the block ends."""
    _audit_safetensors()
    opened: set[str] = set()
    found: set[Path] = set()
    modules_before = set(sys.modules)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            opened.add(os.path.abspath(os.fsdecode(arguments[0])))

    sys.addaudithook(audit)
    yield found
    paths = opened | module_files(modules_before)
    found.update(Path(path) for path in paths if _is_source(path))


def module_files(except_for: set[str]) -> set[str]:
    modules = (module for name, module in list(sys.modules.items()) if name not in except_for)
    files = (getattr(module, "__dict__", {}).get("__file__") for module in modules)
    return {file for file in files if isinstance(file, str) and os.path.isabs(file)}


def _is_source(path: str) -> bool:
    if path.startswith(_SYSTEM) or path.endswith(_NOT_SOURCES):
        return False
    return is_users_file(path) or path.startswith(sysconfig.get_path("purelib"))


def _audit_safetensors() -> None:
    """It opens files from native code, which Python's audit events miss."""
    with suppress(ImportError):
        import safetensors

        native = safetensors.safe_open

        class AuditedOpen:
            def __new__(cls, filename: str, *arguments: Any, **options: Any) -> Any:
                sys.audit("open", os.fspath(filename), "r", os.O_RDONLY)
                return native(filename, *arguments, **options)

        vars(safetensors)["safe_open"] = AuditedOpen
