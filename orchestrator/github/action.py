"""The script behind `action.yml`. Its inputs arrive as `INPUT_*` variables, and never meet a shell."""

import os
import shlex
import sys
import tempfile
from pathlib import Path

from device_agents.errors import Problem, UsageError
from orchestrator.catalogue import exit_status
from orchestrator.catalogue.result import Document
from orchestrator.cli.main import attempt, complain
from orchestrator.github import commands
from orchestrator.github.base_model import fetch_base_model
from orchestrator.report import findings
from orchestrator.report.figures import change, change_range
from orchestrator.report.markdown import render
from orchestrator.runfolder import REPORT, RESULT, RunFolder
from orchestrator.runfolder.document import load_document

_OPTIONS = {"INVENTORY": "--devices", "SHARD": "--shard", "EXECUTORCH": "--executorch", "RUNNER": "--runner"}


def main() -> int:
    scratch = Path(tempfile.mkdtemp(prefix="ptebench-", dir=os.environ["RUNNER_TEMP"]))
    out = Path(_input("OUT") or scratch / "run").absolute()
    earlier_result = (out / RESULT).exists()
    try:
        arguments = _arguments(out, scratch)
        with commands.commands_ignored():
            status, problem = attempt(arguments)
            if problem:
                complain(problem)
    except UsageError as error:
        status, problem = exit_status.BAD_INPUT, error
    outputs = {"exit-status": str(status), "artifact-name": _artifact_name(scratch)}
    if (out / RESULT).exists() and not earlier_result:
        document = load_document(RunFolder.open(out))
        summary = render(document)
        _annotate(document)
        if status == exit_status.FAILED and exit_status.of_document(document) != status and not problem:
            problem = Problem("The results could not be delivered", "The step's log says why.")
            summary += f"\n**{problem}**\n"
        regressed = bool(exit_status.regressions(document) or exit_status.broken_budgets(document))
        outputs |= {
            "run": str(out),
            "run-id": document["run_id"],
            "result": str(out / RESULT),
            "report": str(out / REPORT),
            "regressed": str(regressed).lower(),
        }
    else:
        summary = "## ptebench\n\nNothing was measured; the step's annotation says why."
    if problem:
        commands.annotate("error", "ptebench", str(problem))
    (scratch / "summary.md").write_text(summary, encoding="utf-8", errors="backslashreplace")
    commands.add_summary(summary)
    commands.set_outputs({**outputs, "summary": str(scratch / "summary.md")})
    return status


def _arguments(out: Path, scratch: Path) -> list[str]:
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
    if base := _base_model(models, scratch):
        return ["ab", *flags, "--", base, models[0]]
    return ["run", *flags, "--", *models]


def _base_model(models: list[str], scratch: Path) -> str | None:
    given, ref = _input("BASE_MODEL"), _input("BASE_REF")
    if not (given or ref):
        return None
    if len(models) != 1 or (given and ref):
        raise UsageError(
            "An A/B takes one model, and one of `base-model` and `base-ref`", "Use a step for each model."
        )
    if given:
        return given
    if base := fetch_base_model(Path(models[0]), ref, scratch / "base"):
        return str(base)
    commands.annotate("warning", "No base model", f"{ref} has no {models[0]}, so it is measured on its own.")
    return None


def _annotate(document: Document) -> None:
    for result in document["results"]:
        if result["status"] != "ok":
            commands.annotate(
                "error", f"{result['label']} failed on {result['device']}", result["error"] or ""
            )
        for budget in findings.budgets(result):
            if budget.broken:
                message = f"{budget.title} is {budget.value}; the limit is {budget.limit}."
                commands.annotate("error", f"{result['label']} is over budget on {result['device']}", message)
    for one in map(findings.described, exit_status.regressions(document)):
        message = f"{one['title']} {change(one['ratio'])} (interval {change_range(one['ci95'])})"
        commands.annotate("error", f"{one['model']} regressed on {one['device']}", message)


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
