"""A commit's files in a temporary folder, which goes when the work or this process ends, even by `kill -9`.

It is a worktree that shares the repository's objects and settings, but whose own records lie in that
folder too. So nothing is ever registered in the user's repository, and nothing is removed from it.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from device_agents.errors import Problem
from device_agents.host.lifeline import afterwards

# A second try, since a build that is being killed may still be writing.
_REMOVE = 'rm -rf -- "$1" || { sleep 1; chmod -R u+w "$1"; rm -rf -- "$1"; }'
_SUBMODULE_MODE = "160000"
_GIT_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


@contextmanager
def worktree(checkout: Path, commit: str, parent: Path | None = None) -> Iterator[Path]:
    """Yields the folder of `commit` that matches `checkout`, which may lie deep in its repository."""
    top, prefix = (git(checkout, "rev-parse", flag) for flag in ("--show-toplevel", "--show-prefix"))
    scratch = Path(tempfile.mkdtemp(prefix="ptebench-worktree-", dir=parent)).absolute()
    with afterwards(_REMOVE, str(scratch)):
        tree = scratch / Path(top).name
        _check_out(Path(top), commit, tree, scratch)
        yield tree / prefix


def git(folder: Path, *arguments: str) -> str:
    """Its standard output. Raises `Problem`."""
    # A hook's variables would lead git from a worktree back to the user's own index.
    environment = {name: value for name, value in os.environ.items() if name not in _GIT_PLACES}
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError as error:
        raise Problem(
            f"git could not run: {error}", "Install git, and keep the checkout in its place."
        ) from error
    if done.returncode:
        raise Problem(f"git failed: {done.stderr.decode(errors='replace').strip()}", "Check the checkout.")
    return os.fsdecode(done.stdout).removesuffix("\n")


def _check_out(repository: Path, commit: str, tree: Path, scratch: Path) -> None:
    records = Path(tempfile.mkdtemp(prefix=".git-", dir=scratch))
    common = repository / git(repository, "rev-parse", "--git-common-dir")
    tree.mkdir(parents=True, exist_ok=True)
    (records / "commondir").write_bytes(os.fsencode(f"{common}\n"))
    (records / "HEAD").write_text(f"{commit}\n")
    (tree / ".git").write_bytes(os.fsencode(f"gitdir: {records}\n"))
    git(tree, "read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD")
    for name, wanted in _submodules(tree).items():
        own = repository / name
        if (own / ".git").exists() and _has(own, wanted):
            _check_out(own, wanted, tree / name, scratch)
        elif (own / ".git").exists() or name not in _submodules(repository):  # else the user does without it
            git(
                tree,
                "-c",
                "submodule.active=.",
                "submodule",
                "update",
                "--recursive",
                "--",
                f":(literal){name}",
            )


def _submodules(tree: Path) -> dict[str, str]:
    """The commit of each, by its path."""
    entries = (entry.split("\t", 1) for entry in git(tree, "ls-files", "--stage", "-z").split("\0") if entry)
    return {name: facts.split()[1] for facts, name in entries if facts.startswith(_SUBMODULE_MODE)}


def _has(repository: Path, commit: str) -> bool:
    with suppress(Problem):
        return git(repository, "cat-file", "-t", commit) == "commit"
    return False
