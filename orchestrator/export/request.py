"""What to export, and how."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.backends import BY_NAME, DEFAULT
from orchestrator.backends.targets import check_target
from orchestrator.catalogue.settings import Settings
from orchestrator.export import keeping, sample_files

BACKENDS = tuple(BY_NAME)
DTYPES = ("fp32", "fp16")
QUANTIZATIONS = ("none", "int8", "8da4w")
PRECISIONS = ("fp32", "fp16", "int8", "8da4w")
DEFAULT_CONTEXT_LENGTH = 2048
SHORTEST_CONTEXT = 4
SPEC_FORMS = "file.py:function, package.module:function, a .pt2 file, or hf:NAME"

_HUB_NAME = re.compile(r"([\w.-]+(?:/[\w.-]+)?)(?:@([\w./-]+))?")
_SPEC = re.compile(r"hf:.*|.*\.pt2|.*\.py|.*:[\w.]+", re.IGNORECASE)


def is_spec(text: str) -> bool:
    """Whether it names something to export, and not a model's file or a suite."""
    return bool(_SPEC.fullmatch(text)) and not text.casefold().endswith((".pte", ".bpte", ".yaml", ".yml"))


@dataclass(frozen=True)
class Source:
    kind: Literal["file", "module", "pt2", "hub", "hub_folder"]
    location: str  # a path, a module's name or a name on the Hugging Face Hub
    folder: str  # the export runs here, and a relative `location` starts here
    function: str | None = None
    revision: str | None = None

    @classmethod
    def parse(cls, spec: str, folder: Path) -> "Source":
        folder = folder.absolute()
        if spec[:3].casefold() == "hf:":
            return cls._hugging_face(spec[3:].strip(), folder)
        if spec.casefold().endswith(".pt2"):
            return cls("pt2", _existing(spec, folder), str(folder))
        location, _, function = spec.rpartition(":")
        if location.casefold().endswith(".py") and _is_dotted_name(function):
            return cls("file", _existing(location, folder), str(folder), function)
        if _is_dotted_name(location) and _is_dotted_name(function):
            return cls("module", location, str(folder), function)
        if spec.endswith(".py"):
            remedy = f"Write {spec}:FUNCTION, for a function that returns a module and its example inputs."
            raise UsageError(f"{spec} names no function", remedy)
        raise UsageError(f"{spec!r} is not something that can be exported", f"Give {SPEC_FORMS}.")

    @classmethod
    def _hugging_face(cls, name: str, folder: Path) -> "Source":
        if name.startswith((".", "/", "~")) or os.path.isfile(folder / name / "config.json"):
            config = _existing(f"{name}/config.json", folder)
            return cls("hub_folder", os.path.dirname(config) or ".", str(folder))
        match = _HUB_NAME.fullmatch(name)
        if match is None:
            raise UsageError(
                f"{name!r} is not a Hugging Face model's name", "Write it like hf:microsoft/resnet-50."
            )
        return cls("hub", match[1], str(folder), revision=match[2])

    @property
    def path(self) -> Path:
        return Path(self.folder, self.location)

    @property
    def name(self) -> str:
        """The model's name in results, unless the user gives one."""
        if self.kind in ("hub", "hub_folder"):
            return self.path.name
        if self.kind == "pt2":
            return self.path.stem
        module = self.path.stem if self.kind == "file" else self.location.rpartition(".")[2]
        return f"{module}-{self.function}"

    def __str__(self) -> str:
        prefix = "hf:" if self.kind in ("hub", "hub_folder") else ""
        function = f":{self.function}" if self.function else ""
        return prefix + self.location + function + (f"@{self.revision}" if self.revision else "")


@dataclass(frozen=True)
class ExportRequest:
    source: Source
    backend: str = DEFAULT
    dtype: str = "fp32"
    quantize: str = "none"
    context_length: int | None = None  # of a language model
    shape: str | None = None
    calibration: str | None = None  # the path of samples
    keep: tuple[str, ...] = ()  # each is PATTERN=PRECISION
    soc: str | None = None  # the chip that a backend compiles for
    lengths: tuple[int, ...] = ()  # of a text encoder that takes each of them, the shortest first

    @classmethod
    def in_precision(
        cls, source: Source, backend: str, precision: str, settings: Settings | None = None
    ) -> "ExportRequest":
        dtype, quantize = (precision, "none") if precision in DTYPES else ("fp32", precision)
        given = settings or Settings()
        # A .pt2 has its shapes already, and any that are dynamic are chosen when it runs.
        shape = None if source.kind == "pt2" else given.shape
        # So that in a sweep they are for the exports that they suit.
        keep = tuple(given.keep or ()) if quantize != "none" else ()
        soc = given.soc.upper() if given.soc and BY_NAME[backend].chips else None
        return cls(
            source, backend, dtype, quantize, given.context_length, shape, given.calibration, keep, soc
        )

    @classmethod
    def from_json(cls, stored: Json) -> "ExportRequest":
        lists: Json = {name: tuple(stored.get(name, ())) for name in ("keep", "lengths")}
        return cls(**{**stored, "source": Source(**stored["source"]), **lists})

    def check(self) -> None:
        if self.shape and self.source.kind == "pt2":
            raise UsageError("A .pt2 has its shapes already", "If some are dynamic, give --shape to the run.")
        if self.calibration:
            sample_files.check_exists(Path(self.calibration), "--calibration")
        if self.keep and self.quantize == "none":
            raise UsageError(f"--keep is for a quantized model, not {self.dtype}", "Add --precision int8.")
        keeping.check_precisions(self.keep, self.backend)
        if self.dtype != "fp32" and self.quantize != "none":
            raise UsageError(
                f"{self.quantize} quantization starts from fp32, not {self.dtype}", "Ask for one of the two."
            )
        check_target(self.backend, self.precision, self.soc)
        if self.quantizes_layers and self.source.kind == "pt2":
            cause = "8da4w" if self.quantize == "8da4w" else "That --keep"
            raise UsageError(
                f"{cause} changes a module's layers, which a .pt2 no longer has", "Export file.py:function."
            )
        if self.context_length is not None and not SHORTEST_CONTEXT <= self.context_length < 1 << 31:
            raise UsageError(
                f"A context cannot hold {self.context_length} tokens",
                f"Give --context-length {SHORTEST_CONTEXT} or more, up to the model's own limit.",
            )

    @property
    def precision(self) -> str:
        return self.dtype if self.quantize == "none" else self.quantize

    @property
    def quantizes_layers(self) -> bool:
        """Whether it asks for some of the module's own layers to be quantized, ahead of its graph."""
        kept = {rule.precision for rule in keeping.rules_of(self.keep)}
        return self.quantize == "8da4w" or bool(kept & set(QUANTIZATIONS))

    def __str__(self) -> str:
        details = (
            self.soc and f"on {self.soc}",
            f"in {self.precision}",
            self.shape and f"at {self.shape}",
            self.lengths and f"at {', '.join(map(str, self.lengths))} tokens",
            self.context_length and f"with a context of {self.context_length}",
            self.keep and f"keeping {', '.join(self.keep)}",
        )
        return " ".join([f"{self.source} for {self.backend}", *(str(one) for one in details if one)])


def portable_path(path: Path, folder: Path) -> str:
    """Relative when inside `folder`, so that a moved checkout keeps its cached exports."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


def _existing(written: str, folder: Path) -> str:
    path = folder / os.path.expanduser(written)
    if not os.path.isfile(path):
        raise UsageError(f"Cannot export: {path} is not a file", "Check the path.")
    return portable_path(path, folder)


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))
