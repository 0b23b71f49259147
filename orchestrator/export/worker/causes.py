"""Finds what to tell the user in a chain of exceptions."""

import os
import site
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import device_agents
import orchestrator
from device_agents.contract import Json
from device_agents.errors import Problem
from device_agents.host.files import write_atomically
from device_agents.host.installation import install_command
from orchestrator.export.progress import STEP

_MAX_LINES = 6
_MAX_CHARACTERS = 900
_LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
        *orchestrator.__path__,
        *device_agents.__path__,
    )
)


def is_in_library(path: str) -> bool:
    return os.path.join(path, "").startswith(_LIBRARY_FOLDERS)


def is_users_file(path: str) -> bool:
    return not is_in_library(path) and os.path.isfile(path)


@contextmanager
def step(work: Path, doing: str) -> Iterator[None]:
    """Marks the log and the progress, and tells a failure which step it ended."""
    print(f"--- {doing}")
    write_atomically(work / STEP, doing)
    try:
        yield
    except Problem:
        raise
    except (Exception, SystemExit) as error:
        where = f"{doing} failed{_users_line(error)}"
        raise _refusal_of_the_hub(error, where) or Problem(f"{where}: {_cause(error)}") from error


def describe_failure(error: BaseException) -> Json:
    if isinstance(error, Problem):
        return {"error": error.message, "remedy": error.remedy}
    remedy = f"Check the export extra: {install_command('export')}"
    return {"error": _cause(error), "remedy": remedy}


def _refusal_of_the_hub(error: BaseException, where: str) -> Problem | None:
    """transformers wraps huggingface_hub's error, whose advice is for those who call it from Python."""
    refusal: Any = next((link for link in _chain(error) if type(link).__name__ == "GatedRepoError"), None)
    if refusal is None:
        return None
    page = str(refusal.response.url).partition("/resolve/")[0].replace("/api/models/", "/")
    page = page.partition("/revision/")[0]
    accept, log_in = f"Accept its licence at {page}", "log in with `hf auth login`, or set HF_TOKEN"
    if refusal.response.status_code == 401:
        return Problem(f"{where}: the model is gated, and you are not logged in", f"{accept}. Then {log_in}.")
    return Problem(
        f"{where}: the model is gated, and your account has no access to it",
        f"{accept}, and wait until its authors approve. For another account, {log_in}.",
    )


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while chain[-1].__cause__ is not None and chain[-1].__cause__ not in chain:
        chain.append(chain[-1].__cause__)
    return chain


def _cause(error: BaseException) -> str:
    """Libraries wrap an error in one that names only the pass, so the innermost is shown too."""
    outer, inner = _summary(error), _summary(_chain(error)[-1])
    return outer if inner == outer else f"{outer.splitlines()[0]}\nCaused by {inner}"


def _summary(error: BaseException) -> str:
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: " + "\n".join(lines[:_MAX_LINES])[:_MAX_CHARACTERS]


def _users_line(error: BaseException) -> str:
    frames = [frame for link in _chain(error) for frame in traceback.extract_tb(link.__traceback__)]
    own = [frame for frame in frames if is_users_file(frame.filename)]
    return f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
