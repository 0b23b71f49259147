"""Sees a model's code open, list and look for files, and read variables."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from itertools import takewhile
from pathlib import Path
from types import FrameType
from typing import Any, Literal
from unittest.mock import patch

from orchestrator.export.dependencies import ALL_VARIABLES
from orchestrator.export.worker.causes import is_in_library
from orchestrator.export.worker.reads import Reads

# Their variables say how to compute, log and download, and some go through the whole environment.
_FRAMEWORKS = {
    *("torch", "torchao", "torchvision", "executorch", "numpy", "transformers", "timm", "huggingface_hub"),
    *(
        "requests",
        "urllib3",
        "httpx",
        "httpx2",
        "botocore",
        "tqdm",
        "filelock",
        "orchestrator",
        "device_agents",
    ),
}
# They search the module path, which holds the user's folder, or look up source lines.
_MACHINERY = {"importlib", "importlib_metadata", "pkgutil", "zipimport", "linecache", "inspect"}
# Any other helper, such as `exists`, passes on only what kind of file it found.
_GIVE_THE_STATUS = {"stat", "lstat", "getmtime", "getctime", "getatime", "getsize"}

Asker = Literal["model", "framework", "machinery"]


@contextmanager
def watching(reads: Reads) -> Iterator[None]:
    watcher = _Watcher(reads)
    sys.addaudithook(watcher.audit)  # a hook cannot be removed, only silenced
    with ExitStack() as undo:
        # These raise no audit event.
        for name in ("stat", "lstat", "access", "readlink"):
            original = getattr(os, name)
            spy = undo.enter_context(patch.object(os, name, watcher.spying(original, watcher.probed)))
            for able in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
                if original in able:
                    able.add(spy)
        for name, note in (("__getitem__", watcher.asked), ("__iter__", watcher.asked_all)):
            spy = watcher.spying(getattr(type(os.environ), name), note)
            undo.enter_context(patch.object(type(os.environ), name, spy))
        with suppress(ImportError):
            from safetensors import safe_open  # it opens files from native code

            spied = _class_like(watcher.spying(safe_open, watcher.opened))
            for names in [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]:
                if names.get("safe_open") is safe_open:
                    names["safe_open"] = spied
        finder: Any = watcher
        sys.meta_path.append(finder)
        undo.callback(sys.meta_path.remove, finder)
        watcher.is_on = True
        try:
            yield
        finally:
            watcher.is_on = False
    reads.note_modules(with_libraries=True)


class _Watcher:
    def __init__(self, reads: Reads) -> None:
        self.is_on = False
        self._reads = reads
        self._busy = threading.local()
        source = reads.source
        self._own_package = source.location.partition(".")[0] if source.kind == "module" else None

    def spying(self, function: Callable[..., Any], note: Callable[..., None]) -> Callable[..., Any]:
        @wraps(function, updated=())
        def spy(*arguments: Any, **options: Any) -> Any:
            self._carefully(note, *arguments, **options)
            return function(*arguments, **options)

        return spy

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self._carefully(self._wrote, arguments[0])
        if event == "open" and not arguments[2] & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self._carefully(self.opened, arguments[0])
        elif event == "os.mkdir":
            self._carefully(self._made, arguments[0])
        elif event == "os.rename":
            self._carefully(self._wrote, arguments[1])
        elif event in ("os.listdir", "os.scandir"):
            self._carefully(self._listed, arguments[0] or ".", event == "os.scandir")

    def find_spec(self, name: str, search: Sequence[str] | None, _target: object = None) -> None:
        """As the last of Python's finders, it hears of each module that was not found."""
        self._carefully(self._missed, name.rpartition(".")[2], search)

    def opened(self, filename: Any, *_: Any, **__: Any) -> None:
        path = _absolute(filename)
        if path.is_file() or self._asker() != "machinery":
            self._reads.note_file(path)

    def probed(self, path: Any, *_: Any, dir_fd: int | None = None, **__: Any) -> None:
        if dir_fd is None and (asker := self._asker()) != "machinery":
            self._reads.note("kinds", _absolute(path))
            helpers = {frame.f_code.co_name for frame in _standard_frames()}
            if asker == "model" and helpers <= _GIVE_THE_STATUS:
                self._reads.note("ages", _absolute(path))

    def asked(self, _environment: object, name: str | bytes) -> None:
        if self._asker() == "model":
            self._reads.variables.add(os.fsdecode(name))

    def asked_all(self, environment: object) -> None:
        self.asked(environment, ALL_VARIABLES)

    def _listed(self, folder: Any, gives_status: bool) -> None:
        if (asker := self._asker()) != "machinery":
            self._reads.note("listings", path := _absolute(folder))
            if gives_status and asker == "model" and not _standard_frames():
                for entry in filter(lambda entry: entry.name != "__pycache__", path.iterdir()):
                    self._reads.note("ages", entry)  # `DirEntry.stat` cannot be watched

    def _missed(self, name: str, search: Sequence[str] | None) -> None:
        importer = next(frame for frame in _callers() if _package(frame) != "importlib")
        if not is_in_library(importer.f_code.co_filename):
            for folder in search or sys.path:
                for ending in ("", ".py"):
                    self._reads.note("kinds", _absolute(os.path.join(folder, name + ending)))

    def _wrote(self, path: Any) -> None:
        self._reads.note_written(_absolute(path))

    def _made(self, folder: Any) -> None:
        if not os.path.lexists(folder):
            self._wrote(folder)

    def _carefully(self, note: Callable[..., None], *arguments: Any, **options: Any) -> None:
        """What noting itself looks at is not noted. A descriptor or a bad path is left to the real call."""
        if self.is_on and not getattr(self._busy, "is_set", False):
            self._busy.is_set = True
            try:
                with suppress(TypeError, ValueError, OSError):
                    note(*arguments, **options)
            finally:
                self._busy.is_set = False

    def _asker(self) -> Asker:
        """Any library but a framework asks on the model's behalf, unless it is only being imported."""
        asker: Asker = "model"
        for frame in _callers():
            package = _package(frame)
            if package in _MACHINERY:
                return "machinery"
            if package in sys.stdlib_module_names and _is_installed(frame):
                continue
            if package == self._own_package or not _is_installed(frame):
                break
            if package in _FRAMEWORKS:
                asker = "framework"
        return asker


def _callers() -> Iterator[FrameType]:
    """The innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _standard_frames() -> list[FrameType]:
    """Those of the standard library between the watched call and the code that wants its answer."""
    return list(
        takewhile(lambda one: _package(one) in sys.stdlib_module_names and _is_installed(one), _callers())
    )


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_installed(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith("<") or is_in_library(file)


def _absolute(path: Any) -> Path:
    return Path(os.path.abspath(os.fsdecode(path)))


def _class_like(function: Callable[..., Any]) -> type:
    """Libraries name `safe_open` in their annotations, where only a class will do."""
    return type(
        "safe_open", (), {"__new__": lambda _, *arguments, **options: function(*arguments, **options)}
    )
