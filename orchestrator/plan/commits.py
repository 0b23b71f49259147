"""Lists a range of commits, and builds a commit's model in a worktree of its own."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from device_agents.errors import Problem, UsageError
from device_agents.redaction import without_secrets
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
            _git(checkout, "rev-parse", "--verify", "--end-of-options", f"{name or 'HEAD'}^{{commit}}")
            for name in names
        )
        later = _git(checkout, "rev-list", "--first-parent", "--reverse", f"{good}..{bad}").split()
        is_ancestor = not _git(checkout, "rev-list", "-1", f"{bad}..{good}")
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
    checkout = Path(recipe.checkout)
    shutil.rmtree(kept, ignore_errors=True)
    kept.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="ptebench-bisect-", ignore_cleanup_errors=True) as scratch:
        tree = Path(scratch, commit[:_SHORT])
        try:
            _git(checkout, "worktree", "add", "--detach", str(tree), commit)
            place = tree / _git(checkout, "rev-parse", "--show-prefix")
            before = _models(tree)
            _run(recipe.command, place, kept / _LOG)
            model = place / recipe.model if recipe.model else _only_new(before, _models(tree), kept / _LOG)
            if not model.is_file():
                raise UsageError(f"the build wrote no {recipe.model}", f"The log is {kept / _LOG}")
            for path in model.parent.iterdir():
                if path.is_file() and (path.name.startswith(f"{model.stem}.") or path.suffix == ".ptd"):
                    shutil.copyfile(path, kept / path.name)
        finally:
            with suppress(Problem):
                _git(checkout, "worktree", "remove", "--force", "--force", str(tree))
    return kept / model.name


def _run(command: str, place: Path, log: Path) -> None:
    if not place.is_dir():
        raise UsageError(f"the commit has no folder {place.name}")
    with (
        log.open("wb") as stream,
        subprocess.Popen(
            command,
            shell=True,
            cwd=place,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=stream,
            process_group=0,
        ) as build,
    ):
        try:
            status = build.wait()
        except BaseException:
            os.killpg(build.pid, signal.SIGKILL)
            raise
    log.write_text(without_secrets(log.read_text(errors="replace")))
    if status:
        raise UsageError(f"the build ended with status {status}", f"The log is {log}")


def _models(tree: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in tree.rglob("*.pte") if path.is_file()}


def _only_new(before: dict[Path, int], after: dict[Path, int], log: Path) -> Path:
    """A repository that stores its one model needs no build that writes it."""
    written = [path for path, stamp in after.items() if before.get(path) != stamp] or list(after)
    if len(written) != 1:
        remedy = f"Name the model's path after the options. The log is {log}"
        raise UsageError(f"the build left {len(written)} .pte files", remedy)
    return written[0]


def _git(checkout: Path, *arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=checkout, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise Problem(
            f"git could not run: {error}", "Install git, and keep the checkout in its place."
        ) from error
    if done.returncode:
        cause = without_secrets(done.stderr.decode(errors="replace").strip())
        raise Problem(f"git {arguments[0]} failed: {cause}", "Check the checkout.")
    return os.fsdecode(done.stdout).strip()
