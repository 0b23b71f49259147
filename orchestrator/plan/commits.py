"""Lists a range of commits, and builds a commit's model in a worktree of its own."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from device_agents import ownership
from device_agents.errors import Problem, UsageError
from device_agents.host.lifeline import tied
from device_agents.host.redaction import output_without_secrets
from device_agents.ownership.worktrees import git, worktree
from orchestrator.plan.model import Build, Recipe

_SHORT = 12
_LOG = "build.log"


def commits_of(span: str, checkout: Path) -> tuple[Build, ...]:
    """GOOD, and then the first parents up to BAD. A merge stands for all that it brought."""
    names = span.split("..")
    if len(names) != 2 or not names[0] or names[1].startswith("."):
        raise UsageError(f"{span!r} is not a range of commits", "Write it like v1.2..main.")
    try:
        good, bad = (
            git(checkout, "rev-parse", "--verify", "--end-of-options", f"{name or 'HEAD'}^{{commit}}")
            for name in names
        )
        later = git(checkout, "rev-list", "--first-parent", "--reverse", f"{good}..{bad}").split()
        is_ancestor = not git(checkout, "rev-list", "-1", f"{bad}..{good}")
    except Problem as problem:
        remedy = (
            "Run it in the checkout, with commits that it has; a shallow clone needs `git fetch --unshallow`."
        )
        raise UsageError(f"Cannot list {span}: {problem.message}", remedy) from problem
    if not (later and is_ancestor):
        raise UsageError(
            f"{names[0]} is not an ancestor of {names[1] or 'HEAD'}", "Write the range as GOOD..BAD."
        )
    return tuple(Build(commit[:_SHORT], commit=commit) for commit in (good, *later))


def build_commit(recipe: Recipe, commit: str, kept: Path) -> Path:
    """Returns the model, copied into `kept` with its companions. A `UsageError` is the commit's own fault."""
    ownership.remove(kept, inside=kept.parents[1])
    kept.mkdir(parents=True)
    with worktree(Path(recipe.checkout), commit) as place:
        if not place.is_dir():
            raise UsageError(f"the commit has no folder {place.name}")
        if recipe.command is not None:
            model = _built(recipe.command, recipe.model, place, kept / _LOG)
        elif not (model := place / str(recipe.model)).is_file():
            raise UsageError(f"the commit has no {recipe.model}")
        for path in model.parent.iterdir():
            if path.is_file() and (path.name.startswith(f"{model.stem}.") or path.suffix == ".ptd"):
                shutil.copyfile(path, kept / path.name)
    return kept / model.name


def _built(command: str, named: str | None, place: Path, log: Path) -> Path:
    """Only a file that the command wrote counts: one that was there is no build of this commit."""
    tree = Path(git(place, "rev-parse", "--show-toplevel"))

    def stamps() -> dict[Path, tuple[int, int]]:
        paths = [place / named] if named else tree.rglob("*.pte")
        return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths if path.is_file()}

    for path in stamps():
        if path.resolve().is_relative_to(tree):
            os.utime(path, (1, 1))  # so that `make` builds it again, and a write within a clock tick shows
    before = stamps()
    _run(command, place, log)
    written = [path for path, stamp in stamps().items() if before.get(path) != stamp]
    if len(written) > 1:
        remedy = f"Name the model's path after the options. The log is {log}"
        raise UsageError(f"the build wrote {len(written)} .pte files", remedy)
    if not written:
        hint = "To measure a committed model, name it and leave out --build. " if before else ""
        raise UsageError(f"the build wrote no {named or '.pte file'}", f"{hint}The log is {log}")
    return written[0]


def _run(command: str, place: Path, log: Path) -> None:
    # The log gets its place in the run folder only once it is free of secrets.
    with tempfile.TemporaryFile("w+", errors="replace") as stream:
        try:
            with tied(
                command, shell=True, cwd=place, stdin=subprocess.DEVNULL, stdout=stream, stderr=stream
            ) as build:
                status = build.wait()
        finally:
            stream.seek(0)
            log.write_text(output_without_secrets(stream.read(), command))
    if status:
        raise UsageError(f"the build ended with status {status}", f"The log is {log}")
