"""Ready `.pte` files on the Hugging Face Hub, through its own client and in that client's cache."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from device_agents.errors import Problem, UsageError
from device_agents.host.redaction import output_without_secrets
from orchestrator.catalogue.text import nearest

MODEL_SUFFIXES = (".pte", ".bpte")
_PATIENCE_SECONDS = 10
_MOST_LISTED = 30
_FILE = re.compile(r"hf:\s*(.+\.b?pte)(?:@([\w./-]+))?\s*", re.IGNORECASE)
_REPOSITORY = re.compile(r"[\w.-]+/[\w.-]+")
_COMMIT = re.compile("[0-9a-f]{40}")


def is_hub_file(text: str) -> bool:
    return bool(_FILE.fullmatch(text))


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str  # its path inside the repository
    revision: str | None = None

    @classmethod
    def parse(cls, text: str) -> "HubFile":
        match = _FILE.fullmatch(text)
        parts = match[1].split("/") if match else []
        repository = "/".join(parts[:2])
        if not match or len(parts) < 3 or not _REPOSITORY.fullmatch(repository) or {"", ".", ".."} & {*parts}:
            raise UsageError(
                f"{text} names no file on the Hugging Face Hub", "Write hf:OWNER/REPOSITORY/FILE.pte."
            )
        return cls(repository, "/".join(parts[2:]), match[2])

    def __str__(self) -> str:
        return f"hf:{self.repository}/{self.name}" + (f"@{self.revision}" if self.revision else "")

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def is_pinned(self) -> bool:
        return bool(_COMMIT.fullmatch(self.revision or ""))

    def pinned(self, downloaded: Path) -> "HubFile":
        """At the commit that it came from, which names the client's folder."""
        return replace(self, revision=downloaded.parents[len(self.path.parts) - 1].name)

    def downloaded(self) -> Path | None:
        """What the client's cache holds, without asking the Hub."""
        with _client(self):
            from huggingface_hub import try_to_load_from_cache

            found = try_to_load_from_cache(self.repository, self.name, revision=self.revision)
        return Path(found) if isinstance(found, str) else None

    def download(self) -> Path | None:
        """None if the repository has no such file. Offline, it is the one that was downloaded last."""
        with _client(self):
            from huggingface_hub import errors, hf_hub_download

            try:
                return Path(hf_hub_download(self.repository, self.name, revision=self.revision))
            except errors.EntryNotFoundError as error:
                if isinstance(error, errors.LocalEntryNotFoundError):  # the Hub did not answer
                    raise
        return None

    def absent(self) -> UsageError:
        models = models_among(files_of(self.repository, self.revision) or [])
        remedy = listing(self.repository, models, self.revision) if models else "Check the name."
        return UsageError(
            f"hf:{self.repository} has no file {self.name}", f"{nearest(self.name, models)} {remedy}".strip()
        )


def files_of(repository: str, revision: str | None) -> list[str] | None:
    """None where the Hub does not say."""
    try:
        from huggingface_hub import model_info

        found = model_info(repository, revision=revision, timeout=_PATIENCE_SECONDS)
    except Exception:  # offline mode, a refusal, a timeout: their types differ among its HTTP clients
        return None
    return None if found.siblings is None else [file.rfilename for file in found.siblings]


def models_among(names: list[str]) -> list[str]:
    return sorted(name for name in names if name.casefold().endswith(MODEL_SUFFIXES))


def listing(repository: str, models: list[str], revision: str | None) -> str:
    lines = [str(HubFile(repository, name, revision)) for name in models[:_MOST_LISTED]]
    lines += [f"and {len(models) - _MOST_LISTED} more"] * (len(models) > _MOST_LISTED)
    return "\n  ".join(["Name one of its files:", *lines])


def places_beside(model: Path, name: str) -> list[Path]:
    """Where a file that goes with `model` may be: beside it, or at the top of its repository on the Hub."""
    tops = (one for one in model.parents if one.parent.name == "snapshots" and _COMMIT.fullmatch(one.name))
    return list(dict.fromkeys(folder / name for folder in (model.parent, *tops)))


@contextmanager
def _client(file: HubFile) -> Iterator[None]:
    try:
        from huggingface_hub import errors
    except ImportError as error:
        from device_agents.host.installation import install_command

        remedy = f"Run: {install_command('hub')}"
        raise UsageError(f"{file} needs the hub extra, which this Python lacks", remedy) from error
    log_in = "log in with `hf auth login`, or set HF_TOKEN."
    try:
        yield
    except errors.GatedRepoError as error:
        raise UsageError(
            f"hf:{file.repository} is gated", f"Accept its terms on the Hub, and {log_in}"
        ) from error
    except errors.RepositoryNotFoundError as error:
        raise UsageError(
            f"The Hub shows no repository {file.repository}", f"Check the name. If it is private, {log_in}"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise UsageError(
            f"hf:{file.repository} has no revision {file.revision}", "Name a branch, a tag or a commit."
        ) from error
    except errors.HFValidationError as error:
        raise UsageError(f"{file.repository} is no repository's name", str(error)) from error
    except Exception as error:  # of the network or the disk
        cause = output_without_secrets(" ".join(str(error.__cause__ or error).split()))
        remedy = "Check the connection, HF_HUB_OFFLINE, and the free space under HF_HOME."
        raise Problem(f"Cannot download {file}: {cause}", remedy) from error
