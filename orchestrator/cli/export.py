"""`orchestrate export SPEC -o MODEL.pte`"""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from device_agents.contract import Json
from device_agents.errors import UsageError
from orchestrator.backends import DEFAULT
from orchestrator.backends.targets import usual_precision
from orchestrator.catalogue.settings import SWEPT, flag_of
from orchestrator.catalogue.text import printable
from orchestrator.cli import options
from orchestrator.export import placing
from orchestrator.export.description import describe_export, missing_weights
from orchestrator.export.exporter import cached_export, export
from orchestrator.export.request import (
    BACKENDS,
    DTYPES,
    PRECISIONS,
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
    add("--backend", type=str.lower, choices=BACKENDS, default=DEFAULT, help=f"default: {DEFAULT}")
    add("--precision", type=str.lower, choices=PRECISIONS, help="default: fp32, and fp16 for qnn")
    add("--dtype", type=str.lower, choices=DTYPES, help="another way to give a --precision")
    add("--quantize", type=str.lower, choices=QUANTIZATIONS, help="another way to give a --precision")
    options.add_settings(parser, "exporting")
    options.add_setting(parser, "shape")
    add("--force", action="store_true", help="export again, even if the cache holds the result")
    add(
        "--no-etrecord", action="store_true", help="skip the ETRecord, which only ExecuTorch's own tools need"
    )
    add("--json", action="store_true", help="print the export's metadata, and nothing else")


def run(args: argparse.Namespace) -> int:
    request = _request(args)
    request.check()
    target = _writable_target(Path(os.path.expanduser(args.output)))
    etrecord = not args.no_etrecord
    placing.check_free(target, etrecord)
    cached = None if args.force else cached_export(request, _say, etrecord)
    model = cached or export(request, _say, force=True, etrecord=etrecord)
    written = placing.place(Sidecars(model), target, etrecord, _say)
    metadata = json.loads(target.metadata.read_bytes())
    if request.backend != "portable" and not metadata["delegated_operators"]:
        print(f"warning: {request.backend} took none of the model's operators", file=sys.stderr)
    if missing := missing_weights(metadata):
        print(printable(f"warning: {missing}"), file=sys.stderr)
    if metadata.get("tokenizer") is False:
        print(f"warning: no tokenizer was found, which --prompt needs; see {target.log}", file=sys.stderr)
    print(json.dumps(metadata, indent=1) if args.json else _summary(target, written, metadata, bool(cached)))
    return 0


def _request(args: argparse.Namespace) -> ExportRequest:
    source, given = Source.parse(args.spec, Path.cwd()), options.settings(args)
    if swept := next((name for name in SWEPT if isinstance(given.get(name), tuple)), None):
        remedy = "Export each, or give them all to a run of the spec."
        raise UsageError(f"One file has one {flag_of(swept)}", remedy)
    if args.precision and (args.dtype or args.quantize):
        raise UsageError("--precision stands for both --dtype and --quantize", "Give it alone.")
    dtype = args.precision if args.precision in DTYPES else args.dtype
    quantize = args.precision if args.precision in QUANTIZATIONS else args.quantize
    given["soc"] = given["soc"].upper() if "soc" in given else None
    usual = usual_precision(args.backend) if quantize in (None, "none") else "fp32"
    given["keep"] = tuple(given.get("keep", ()))
    return ExportRequest(source, args.backend, dtype or usual, quantize or "none", **given)


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def _writable_target(model: Path) -> Sidecars:
    """Checked first, since an export can take minutes."""
    if model.suffix.casefold() != ".pte" or os.path.isdir(model):
        raise UsageError(f"{model} is not the name of a .pte file", "Give -o a name such as model.pte.")
    folder = next(parent for parent in model.absolute().parents if os.path.exists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise UsageError(f"Cannot write {model}: {folder} is not a writable folder", "Choose another -o.")
    return Sidecars(model)


def _summary(target: Sidecars, written: Sequence[Path], metadata: Json, cached: bool) -> str:
    size = target.model.stat().st_size
    shown = f"{size / 1e6:.1f} MB" if size >= 1e6 else f"{size / 1e3:.1f} kB"
    precision = metadata["quantization"] or metadata["dtype"]
    beside = [path.name for path in written if path != target.model]
    return (
        f"Wrote {target.model}{' from the cache' if cached else ''}: {shown}, {metadata['backend']}, "
        f"{precision}\n{describe_export(metadata)}\n"
        f"Beside it: {', '.join(beside)}"
    )
