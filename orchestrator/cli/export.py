"""`orchestrate export SPEC -o MODEL.pte`"""

import argparse
import json
import os
import shutil
import sys
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import Problem, UsageError
from orchestrator.catalogue.text import printable
from orchestrator.cli import options
from orchestrator.export.description import describe_export, missing_weights
from orchestrator.export.exporter import export
from orchestrator.export.request import (
    BACKENDS,
    DTYPES,
    QUANTIZATIONS,
    SPEC_FORMS,
    ExportRequest,
    Source,
)
from orchestrator.export.sidecars import Sidecars


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("spec", metavar="SPEC", help=SPEC_FORMS)
    add("-o", "--output", type=Path, required=True, metavar="MODEL.pte", help="its other files go beside it")
    add("--backend", type=str.lower, choices=BACKENDS, default="xnnpack", help="default: xnnpack")
    add("--dtype", type=str.lower, choices=DTYPES, default="fp32", help="default: fp32")
    add("--quantize", type=str.lower, choices=QUANTIZATIONS, default="none", help="default: none")
    options.add_settings(parser, "exporting")
    options.add_setting(parser, "shape")
    add("--force", action="store_true", help="export again, even if the cache holds the result")
    add("--json", action="store_true", help="print the export's metadata, and nothing else")


def run(args: argparse.Namespace) -> int:
    source = Source.parse(args.spec, Path.cwd())
    given = options.settings(args)
    if isinstance(given.get("shape"), tuple):
        raise UsageError("One file has one --shape", "Export each, or give them all to a run of the spec.")
    request = ExportRequest(source, args.backend, args.dtype, args.quantize, **given)
    request.check()
    target = _writable_target(Path(os.path.expanduser(args.output)))
    progress: list[str] = []

    def say(text: str) -> None:
        progress.append(text)
        print(text, file=sys.stderr, flush=True)

    _copy(Sidecars(export(request, say, args.force)), target)
    metadata = json.loads(target.metadata.read_bytes())
    if request.backend != "portable" and not metadata["delegated_operators"]:
        print(f"warning: {request.backend} took none of the model's operators", file=sys.stderr)
    if missing := missing_weights(metadata):
        print(printable(f"warning: {missing}"), file=sys.stderr)
    if metadata.get("tokenizer") is False:
        print(f"warning: no tokenizer was found, which --prompt needs; see {target.log}", file=sys.stderr)
    print(json.dumps(metadata, indent=1) if args.json else _summary(target, metadata, cached=not progress))
    return 0


def _writable_target(model: Path) -> Sidecars:
    """Checked first, since an export can take minutes."""
    if model.suffix.casefold() != ".pte" or os.path.isdir(model):
        raise UsageError(f"{model} is not the name of a .pte file", "Give -o a name such as model.pte.")
    folder = next(parent for parent in model.absolute().parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write {model}: {folder} is not a writable folder", "Choose another -o.")
    return Sidecars(model)


def _copy(cached: Sidecars, target: Sidecars) -> None:
    """An earlier export stays whole until every new file has been copied."""
    partials = [path.with_name(f".{path.name}.{os.getpid()}.partial") for path in target.files]
    try:
        target.model.parent.mkdir(parents=True, exist_ok=True)
        try:
            for source, partial in zip(cached.files, partials, strict=True):
                if source not in (cached.tokenizer, cached.origins) or source.exists():
                    shutil.copyfile(source, partial)
            target.tokenizer.unlink(missing_ok=True)  # an earlier model's
            for partial, path in zip(partials, target.files, strict=True):
                if partial.exists():
                    partial.replace(path)
        finally:
            for partial in partials:
                partial.unlink(missing_ok=True)
    except OSError as error:
        remedy = "The export is cached: make room or choose another -o, and repeat the command."
        raise Problem(f"Cannot write {target.model}: {error.strerror}", remedy) from error


def _summary(target: Sidecars, metadata: Json, cached: bool) -> str:
    size = target.model.stat().st_size
    shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
    precision = metadata["quantization"] or metadata["dtype"]
    beside = [path.name for path in target.files if path != target.model and path.exists()]
    return (
        f"Wrote {target.model}{' from the cache' if cached else ''}: {shown}, {metadata['backend']}, "
        f"{precision}\n{describe_export(metadata)}\n"
        f"Beside it: {', '.join(beside)}"
    )
