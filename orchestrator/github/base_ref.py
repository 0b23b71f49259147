"""The base branch of a pull request, checked out beside the workspace."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from device_agents.errors import Problem, UsageError
from device_agents.ownership.worktrees import git, worktree

_MODELS = ("*.pte", "*.bpte")


@contextmanager
def checked_out(ref: str, named: Path, scratch: Path) -> Iterator[Path]:
    """Yields the branch's counterpart of the folder that holds `named`, with submodules and Git LFS files."""
    if not named.is_file():
        raise UsageError(f"{named} does not exist", "Export it or check it out before this step.")
    place = named.absolute().parent
    with ExitStack() as stack:
        try:
            shallow = git(place, "rev-parse", "--is-shallow-repository") == "true"
            git(place, "fetch", "--no-tags", *(["--depth=1"] if shallow else []), "--", "origin", ref)
            commit = git(place, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
            folder = stack.enter_context(worktree(place, commit, scratch))
        except Problem as problem:
            remedy = "Check `base-ref` and the checkout, or pass `base-model` instead."
            raise UsageError(problem.message, remedy) from problem
        yield folder


def top_of(folder: Path, named: Path) -> Path:
    """The top of the base's checkout. `folder` is what `checked_out` gave for `named`."""
    depth = git(named.absolute().parent, "rev-parse", "--show-prefix").count("/")
    return [folder, *folder.parents][depth]


def base_model(model: Path, folder: Path, ref: str) -> Path:
    """The same file on the base, or else the one model that has gone since, as a renamed one has."""
    if (folder / model.name).is_file():
        return folder / model.name
    top, workspace = top_of(folder, model), Path(git(model.absolute().parent, "rev-parse", "--show-toplevel"))
    names = git(top, "ls-files", "-z", "--", *_MODELS).split("\0")
    gone = [name for name in names if name and not (workspace / name).exists()]
    if len(gone) != 1:
        raise UsageError(
            f"{ref} has no {model}, so it cannot be compared"
            + (f"; {len(gone)} of its models have gone, such as {gone[0]}" if gone else ""),
            "Name its predecessor with `base-model`, or list it in a suite, which may gain models.",
        )
    return top / gone[0]
