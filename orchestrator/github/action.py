"""The script behind `action.yml`. Its inputs arrive as `INPUT_*` variables, and never meet a shell."""

import os
import shlex
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from device_agents.errors import Problem, UsageError
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.answer import Finding, findings
from orchestrator.catalogue.figures import lookup
from orchestrator.cli.main import attempt, complain
from orchestrator.github import base_ref, commands
from orchestrator.plan.targets import default_suite, is_suite, matching_paths
from orchestrator.report.markdown import render
from orchestrator.runfolder import REPORT, RESULT, RunFolder
from orchestrator.runfolder.document import load_document

_LEVELS = {"failed": "error", "regression": "error", "undecided": "warning"}
_OPTIONS = {"INVENTORY": "--devices", "SHARD": "--shard", "EXECUTORCH": "--executorch", "RUNNER": "--runner"}


def main() -> int:
    scratch = Path(tempfile.mkdtemp(prefix="ptebench-", dir=os.environ["RUNNER_TEMP"]))
    out = Path(_input("OUT") or scratch / "run").absolute()
    earlier_result = (out / RESULT).exists()
    try:
        with ExitStack() as checkouts:
            arguments = _arguments(out, scratch, checkouts)
            with commands.commands_ignored():
                status, problem = attempt(arguments)
                if problem:
                    complain(problem)
    except UsageError as error:
        status, problem = exit_status.BAD_INPUT, error
    outputs = {"exit-status": str(status), "answer": "failed", "artifact-name": _artifact_name(scratch)}
    if (out / RESULT).exists() and not earlier_result:
        document = load_document(RunFolder.open(out))
        summary = render(document)
        found = findings(document)
        for finding in found:
            _annotate(finding)
        if status == exit_status.FAILED and exit_status.of_document(document) != status and not problem:
            problem = Problem("The results could not be delivered", "The step's log says why.")
            summary += f"\n**{problem}**\n"
        if status == exit_status.of_document(document):
            outputs["answer"] = document["answer"]["kind"]
        outputs |= {
            "run": str(out),
            "run-id": document["run_id"],
            "result": str(out / RESULT),
            "report": str(out / REPORT),
            "regressed": str(any(finding.kind == "regression" for finding in found)).lower(),
        }
    else:
        summary = "## ptebench\n\nNothing was measured; the step's annotation says why."
    if problem:
        commands.annotate("error", "ptebench", str(problem))
    (scratch / "summary.md").write_text(summary, encoding="utf-8", errors="backslashreplace")
    commands.add_summary(summary)
    commands.set_outputs({**outputs, "summary": str(scratch / "summary.md")})
    return status


def _arguments(out: Path, scratch: Path, checkouts: ExitStack) -> list[str]:
    try:
        extra = shlex.split(_input("ARGS"))
    except ValueError as error:
        raise UsageError(
            f"The input `args` cannot be split into words: {error}", "Mend its quotes."
        ) from error
    flags = [f"--out={out}", *([f"--upload={_input('UPLOAD')}"] if _input("UPLOAD") else []), *extra]
    if shards := _lines("MERGE"):
        return ["merge", *flags, "--", *shards]
    flags += [f"--device={device}" for device in _lines("DEVICES")]
    flags += [f"{flag}={_input(name)}" for name, flag in _OPTIONS.items() if _input(name)]
    models = _lines("MODELS")
    if not (_input("BASE_MODEL") or _input("BASE_REF")):
        return ["run", *flags, "--", *models]
    if _input("SHARD"):
        raise UsageError("A comparison with a base takes no `shard`", "Name this job's `devices` alone.")
    return ["ab", *flags, *_sides(models or [str(default_suite())], scratch, checkouts)]


def _sides(models: list[str], scratch: Path, checkouts: ExitStack) -> list[str]:
    given, ref = _input("BASE_MODEL"), _input("BASE_REF")
    paths = [path for model in models for path in matching_paths(model)]
    suites = all(map(is_suite, paths))
    if (given and ref) or (bool(given) if suites else len(paths) != 1):
        raise UsageError(
            "An A/B takes suites and `base-ref`, or one model and one of `base-model` and `base-ref`",
            "List several models in a suite.",
        )
    if given:
        return ["--", given, str(paths[0])]
    folder = checkouts.enter_context(base_ref.checked_out(ref, paths[0], scratch))
    if suites:
        return [f"--base={base_ref.top_of(folder, paths[0])}", "--", *map(str, paths)]
    base = base_ref.base_model(paths[0], folder, ref)
    if base != folder / paths[0].name:
        message = f"{ref} has no {paths[0]}, so it is compared with {base.name}, which has gone since."
        commands.annotate("notice", "A renamed model", message)
    return ["--", str(base), str(paths[0])]


def _annotate(finding: Finding) -> None:
    if finding.kind in _LEVELS:
        cause = lookup(finding.subject, "error") if finding.told_apart else None
        commands.annotate(
            _LEVELS[finding.kind], f"ptebench {finding.kind}", f"{finding.text} {cause or ''}".strip()
        )


def _artifact_name(scratch: Path) -> str:
    """A shard's name is stable, so that a repeated job replaces its first attempt."""
    if shard := _input("SHARD"):
        return f"ptebench-shard-{shard.partition('/')[0]}"
    return scratch.name.replace("ptebench-", "ptebench-run-")


def _input(name: str) -> str:
    return os.environ.get(f"INPUT_{name}", "").strip()


def _lines(name: str) -> list[str]:
    return [line.strip() for line in _input(name).splitlines() if line.strip()]


if __name__ == "__main__":
    sys.exit(main())
